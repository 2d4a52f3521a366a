/* Starts a program on one of QEMU's Cortex-M boards. QEMU loads its data straight into RAM.
 * The build gives RAM_END, and TICK_PS: the picoseconds in a tick of the processor's clock. */
#include <stdint.h>
#include <unistd.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_NOW REGISTER(0xE000E018)

void _start(void);

static volatile uint32_t wraps;

void start_counting(void)
{
    wraps = 0;
    SYSTICK_NOW = 0; /* it starts again from the top */
}

/* Under -icount shift=6 an instruction takes 64 ns. */
unsigned long instructions(void)
{
    const uint32_t ticks = 0xFFFFFF - SYSTICK_NOW;
    return (unsigned long)((((uint64_t)wraps << 24) + ticks) * TICK_PS / 64000);
}

static void wrapped(void)
{
    wraps++;
}

static void reset(void)
{
#ifdef __ARM_FP
    CPACR |= 0xF << 20; /* turn the FPU on */
#endif
    SYSTICK_RELOAD = 0xFFFFFF;
    SYSTICK_CONTROL = 7; /* on the processor's clock, with an interrupt when it wraps */
    _start();
}

static void fault(void)
{
    _exit(70);
}

__attribute__((section(".vectors"))) void (*const emulated_vectors[16])(void) = {
    (void (*)(void))RAM_END, reset, fault, fault, [15] = wrapped
};
