/* Values over time, and how they are held between the times at which they are given. */
#pragma once

#include "base/error.h"
#include "expr/graph.h"
#include "expr/interval.h"

/* Each is the degree of its polynomial. */
typedef enum { HOLD_ZERO, HOLD_LINEAR, HOLD_QUADRATIC, HOLD_COUNT } Hold;
extern const char *const HOLD_NAMES[HOLD_COUNT];

/* One value for the whole run; or one per step, and optionally one more for the end; or values at times of
 * its own, which rise. Before the first of those and after the last, it is constant. */
typedef struct {
    const double *values;
    int count;
    const double *times; /* or NULL */
    Hold hold;           /* between them: zero or linear */
    bool guessed;        /* it is a design parameter that nothing has fixed, so this is only its guess */
} Signal;

typedef LIST(double) Times;
void times_sort(Times times);

typedef struct {
    double value, slope; /* at its start */
} Line;

static inline double signal_at(Signal signal, int step) {
    return signal.values[step < signal.count ? step : signal.count - 1];
}

/* For a signal with times. At a knot, this is the value just after it. */
double signal_value(Signal signal, double time);
/* Over a time that has no knot within it, other than a rounding error from either end. */
Line signal_line(Signal signal, double start, double duration);
/* The last knot at or before the time, to within rounding, or -1. */
int signal_knot_before(Signal signal, double time);

/* For any signal, at a time within a step. */
static inline double signal_sample(Signal signal, int step, double time) {
    return signal.times ? signal_value(signal, time) : signal_at(signal, step);
}

/* Whether a signal has a length that fits, or else times that rise. The error's path is its name. */
bool signal_check(Signal signal, int steps, const char *name, Error *error);
/* Its least and greatest values. */
Interval signal_range(Signal signal);
void signal_to_row(Signal signal, double *row, int lanes);

/* How many values describe a control: one per step, one per node, or one per node and midpoint. */
static inline int hold_points(Hold hold, int steps) {
    return hold == HOLD_ZERO ? steps : (int)hold * steps + 1;
}

/* A control, a `fraction` of the way through a step. A hold ignores the values that it does not have. */
Node hold_control(Graph *graph, Hold hold, Node start, Node middle, Node end, Node fraction);
