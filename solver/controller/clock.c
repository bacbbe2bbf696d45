#include "controller/clock.h"

#include "base/numbers.h"

/* In periods. No filter predicts so far, and no plan reaches there, so a pause is not worth telling apart. */
static const double FAR = 1000;

StepClock step_clock_create(double period) {
    return (StepClock){period, .time = NAN, .began = NAN, .pace = period, .left = NAN};
}

/* Of a time that is not later than the last. To a clock that counts from far away, 0 is only a glitch. */
static bool starts_run(const StepClock *clock, double time, double slack) {
    return isnan(clock->began) || fabs(time - clock->began) < slack ||
           (time == 0 && clock->began > 0 && clock->began < FAR * clock->period);
}

/* Where the times cannot say how much has passed, the steps are taken to have kept their pace. */
static TickKind classify(const StepClock *clock, double time, bool told, double *elapsed) {
    const double gap = time - clock->time, slack = clock->pace / 2;
    *elapsed = clock->pace;
    if (gap <= 0 && gap >= -slack) {
        *elapsed = 0;
        return TICK_REPEAT;
    }
    if (!(gap > 0))
        return starts_run(clock, time, slack) ? TICK_NEW_RUN : TICK_LATER;
    if (told && !clock->told && gap > FAR * clock->period)
        return TICK_SET;
    if (time > clock->left && gap > clock->pace + slack) {
        *elapsed = greater(time - clock->left - clock->pace, clock->pace);
        return TICK_RESUME;
    }
    *elapsed = gap;
    return TICK_LATER;
}

Tick step_clock_tick(StepClock *clock, double time, bool told) {
    double elapsed;
    const TickKind kind = classify(clock, time, told, &elapsed);
    const double last = clock->time, before = isnan(last) || time - last == elapsed ? last : time - elapsed;
    const Tick tick = {kind, before, given_or(before - last, 0)};
    if (kind == TICK_NEW_RUN || kind == TICK_SET)
        clock->began = time;
    if (kind != TICK_REPEAT) {
        clock->pace = lesser(elapsed, clock->period);
        clock->left = time < last ? last : NAN;
        clock->first = kind == TICK_NEW_RUN;
    }
    clock->time = time;
    clock->told |= told;
    return tick;
}
