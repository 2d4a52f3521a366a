/* Watches a fan. A real program would take each sample from its accelerometer. */
#include "fan.h"

void print(const char *text);

static const fan_sample_t samples[][FAN_N_CHANNELS] = {
#include "later.inc"
};

static fan_state_t state;

int main(void)
{
    print(fan_self_test(state.window) ? "self-test passed\n" : "SELF-TEST FAILED\n");
    for (size_t t = 0; t < sizeof samples / sizeof samples[0]; t++) {
        if (!fan_push(&state, samples[t])) continue;
        print(fan_label(state.answer));
        switch (fan_network_status(state.features)) {
        case FAN_STATUS_UNSURE: print(" (unsure)"); break;
        case FAN_STATUS_UNFAMILIAR: print(" (unfamiliar)"); break;
        }
        print("\n");
    }
    return 0;
}
