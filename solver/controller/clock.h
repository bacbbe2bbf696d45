/* A controller's clock: how much time has really passed between steps, whatever their times say. */
#pragma once

#include <stdbool.h>

typedef struct {
    double period; /* of the plan's first step */
    double time;   /* of the latest step; NAN before the first */
    double began;  /* the time of the run's first step */
    double pace;   /* the latest time that passed between steps, but at most a period */
    double left;   /* the time from which the latest step went back; NAN if it did not */
    bool told;     /* some step has given a time */
    bool first;    /* the latest step is the run's first, or repeats it */
} StepClock;

typedef enum {
    TICK_LATER,
    TICK_REPEAT,  /* it takes the place of the last step */
    TICK_NEW_RUN, /* the very first step, or one that goes back to the time of that */
    TICK_RESUME,  /* the clock is back where it would have been, so the last step's time was wrong */
    TICK_SET,     /* the first time to be given is far from those that were counted */
} TickKind;

typedef struct {
    TickKind kind;
    double before; /* the last step's time, on this step's clock; NAN if there was none */
    double shift;  /* what puts all that is remembered on this step's clock */
} Tick;

StepClock step_clock_create(double period);
/* `told` is false for a time that was only counted. */
Tick step_clock_tick(StepClock *clock, double time, bool told);
