/* Starts a program on QEMU's MPS2 AN386 board, whose memory at address 0 is all RAM. */
#include <stdint.h>
#include <unistd.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_NOW REGISTER(0xE000E018)

void _start(void);

static uint32_t started;

void start_counting(void)
{
    started = SYSTICK_NOW;
}

/* Under -icount shift=6 an instruction takes 64 ns, and the timer ticks every 40. */
unsigned long instructions(void)
{
    return ((started - SYSTICK_NOW) & 0xFFFFFF) * 40 / 64;
}

static void reset(void)
{
    CPACR |= 0xF << 20; /* turn the FPU on */
    SYSTICK_RELOAD = 0xFFFFFF;
    SYSTICK_CONTROL = 5; /* on the processor's clock, with no interrupt */
    _start();
}

static void fault(void)
{
    _exit(70);
}

__attribute__((section(".vectors"))) void (*const emulated_vectors[])(void) = {
    (void (*)(void))0x20400000, reset, fault, fault
};
