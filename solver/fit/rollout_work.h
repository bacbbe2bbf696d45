/* The inside of a rollout, for the files that run and differentiate it. */
#pragma once

#include "base/numbers.h"
#include "base/parallel.h"
#include "fit/rollout_fields.h"
#include "fit/step_control.h"

/* What one thread works in. Sensitivities have a row per state, and a column per unknown of their window. */
typedef struct {
    Flow flow;
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    double *carried;                 /* the sensitivity at a tile's first point */
} RolloutSlot;

typedef struct RolloutWork {
    StepControl *control; /* NULL if the grid is fixed */
    WindowGrid grid;
    int *firsts;    /* per window, its first point; and then the end */
    double *states; /* per point */
    double *starts; /* per window, if the flow knows any */
    double *units;  /* per residual */

    /* Where dead times are learned, the grid is cut anew as they change. */
    Integration integration;
    Arena *recut;
    double *dead_times; /* for which it was cut */

    size_t width;         /* of a sensitivity */
    double *at_start;     /* that at a window's first point, */
    double *known_slopes; /* or one for each window, if the flow knows any starts */

    RolloutSlot slots[MOST_THREADS];
    int slot_count;
} RolloutWork;

static inline bool has_known_starts(const Rollout *rollout) {
    return rollout->flow->starts && !rollout->windows.anchored;
}

static inline double *states_at(const Rollout *rollout, int point) {
    return rollout->work->states + (size_t)point * rollout->flow->states;
}

/* Puts points in the flow's lanes, repeating the last to fill its block. Returns how many lanes that is. */
static inline int load_points(const Rollout *rollout, const Flow *flow, const int *points, int count) {
    const int lanes = round_up(count, LANE_BLOCK);
    for (int k = 0; k < lanes; k++) {
        const int at = points[min_int(k, count - 1)];
        flow_load(flow, k, rollout->work->grid.points[at], states_at(rollout, at));
    }
    return lanes;
}

static inline int first_residual(const Rollout *rollout, int window) {
    return window > 0 ? rollout->structure.block_ends[window - 1] : 0;
}
