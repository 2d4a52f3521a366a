/* Judges a few readings of a pump. A real program would take them from its sensors. */
#include <math.h>

#include "pump.h"

void print(const char *text);

static void judge(const char *title, float torque, float speed, float temperature, float grade)
{
    float x[PUMP_N_COLUMNS];
    x[PUMP_COLUMN_TORQUE] = torque;
    x[PUMP_COLUMN_SPEED] = speed;
    x[PUMP_COLUMN_TEMPERATURE] = temperature;
    x[PUMP_COLUMN_GRADE] = grade;

    print(title);
    print(pump_label(pump_predict(x)));
    switch (pump_status(x)) {
    case PUMP_STATUS_UNSURE: print(" (unsure)"); break;
    case PUMP_STATUS_UNFAMILIAR: print(" (unfamiliar)"); break;
    }
    print("\n");
}

int main(void)
{
    print(pump_self_test() ? "self-test: passed\n" : "self-test: FAILED\n");
    judge("normal load: ", 40.0f, 1500.0f, 60.0f, PUMP_GRADE_M);
    judge("high torque: ", 68.0f, 1400.0f, 60.0f, PUMP_GRADE_M);
    judge("hot and slow: ", 40.0f, 1330.0f, 74.0f, PUMP_GRADE_L);
    judge("no speed reading: ", 40.0f, NAN, 60.0f, PUMP_GRADE_H);
    judge("speed in the wrong unit: ", 40.0f, 25.0f, 60.0f, PUMP_GRADE_H);
    return 0;
}
