/* Where a scenario's phases lie on its grid. phases/join.h makes one.
 *
 * The scenario has a fixed horizon, on a clock that gives each phase its fixed or guessed duration. A free
 * duration is that times a *stretch*, which is a state, and multiplies the rates. Each phase ends with a
 * *junction*: a step of no length, at whose start the phase's terminal constraints hold, and over which the
 * states jump. The last phase has one only if it needs it. */
#pragma once

#include "base/numbers.h"
#include "model/signal.h"

/* Of one state or control. */
typedef struct {
    Interval own;
    Interval *phases; /* NULL if no phase bounds it. A side is NAN where the phase leaves it as it is */
} PhaseBounds;

typedef struct {
    int count;
    const double *starts;      /* on the clock, and then the end */
    const Interval *stretches; /* the range of each */
    const bool *own_steps;     /* whether each has said how many steps it takes */
    bool closed;               /* the last has a junction */
    bool refines;              /* a plan may choose the steps of the others */

    /* Later additions to the system have no entry. */
    const PhaseBounds *state_bounds, *control_bounds;
    int state_count, control_count;

    /* Each is -1 if it is not needed: two states, and the control that a junction moves into the first. */
    int stretch, real_time, next_stretch;
    /* Two settings, and their values at each node. After a last junction the phase is `count`. */
    int phase_setting, junction_setting;
    const double *phase, *junction;
} Timeline;

/* These four take NULL too. */
static inline bool timeline_is_junction(const Timeline *timeline, int step) {
    return timeline && step >= 0 && timeline->junction[step] != 0;
}

static inline bool timeline_stretches(const Timeline *timeline) {
    return timeline && timeline->stretch >= 0;
}

/* Of a state or, past the system's `states`, a control. NULL if no phase bounds it. */
static inline const PhaseBounds *timeline_bounds(const Timeline *timeline, int states, int variable) {
    const PhaseBounds *bounds = NULL;
    if (timeline && variable < timeline->state_count)
        bounds = &timeline->state_bounds[variable];
    else if (timeline && variable >= states && variable - states < timeline->control_count)
        bounds = &timeline->control_bounds[variable - states];
    return bounds && bounds->phases ? bounds : NULL;
}

/* Which of a control's hold_points() a plan reports at one. What a junction chooses means nothing, unless it
 * is the value at which a phase starts, so the last before it stands in. */
static inline int timeline_reported_point(const Timeline *timeline, Hold hold, int steps, int point) {
    const int degree = (int)hold, step = degree == 0 ? point : (point + degree - 1) / degree - 1;
    if (!timeline_is_junction(timeline, step) || (degree > 0 && point % degree == 0 && step + 1 < steps))
        return point;
    return degree == 0 ? point - 1 : degree * step;
}

static inline Interval phase_bounds_in(const PhaseBounds *bounds, int phase) {
    return (Interval){given_or(bounds->phases[phase].min, bounds->own.min),
                      given_or(bounds->phases[phase].max, bounds->own.max)};
}

/* A junction's nodes have the bounds of the steps on either side, so it must add none that is tighter. */
static inline Interval timeline_bounds_at(const Timeline *timeline, const PhaseBounds *bounds, int step) {
    const int phase = (int)timeline->phase[step];
    const Interval own = phase_bounds_in(bounds, phase);
    if (!timeline_is_junction(timeline, step))
        return own;
    const Interval next = phase_bounds_in(bounds, phase + 1);
    return (Interval){lesser(own.min, next.min), greater(own.max, next.max)};
}

/* Whether any phase holds the variable at one value. */
static inline bool timeline_fixes(const Timeline *timeline, const PhaseBounds *bounds) {
    for (int i = 0; bounds && i < timeline->count; i++)
        if (phase_bounds_in(bounds, i).min == phase_bounds_in(bounds, i).max)
            return true;
    return false;
}
