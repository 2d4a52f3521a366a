/* Start-up and a serial port for QEMU's MPS2 AN386 board. On a real chip, the vendor's code does this. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_DIVIDER REGISTER(0x40004010)
#define AIRCR REGISTER(0xE000ED0C)
#define CPACR REGISTER(0xE000ED88)

extern uint32_t data_image[], data_start[], data_end[], bss_end[], stack_top[]; /* from board.ld */
int main(void);

void print(const char *text)
{
    for (; *text; text++) {
        while (UART_STATE & 1) {} /* the buffer is full */
        UART_DATA = (uint8_t)*text;
    }
}

void reset(void)
{
    const uint32_t *from = data_image;
    for (uint32_t *to = data_start; to < bss_end; to++) *to = to < data_end ? *from++ : 0;
    CPACR |= 0xF << 20; /* turn the FPU on */
    __asm__ volatile("dsb; isb");
    UART_DIVIDER = 217; /* 115,200 baud */
    UART_CONTROL = 1;   /* transmit */
    main();
    AIRCR = 0x05FA0004; /* a reset, which ends QEMU under -no-reboot */
    for (;;) {}
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
