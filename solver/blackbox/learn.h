/* A network for a log, from linear models of it: chosen on held-back data, and then fitted to all of it. */
#pragma once

#include "blackbox/selection.h"
#include "blackbox/summary.h"

typedef struct {
    CandidateNetwork candidate; /* with a path through the whole log */
    const StateSpace *start;
    BlackBoxSummary summary;
    int iterations, held_rows;
    int window;     /* the most rows that it was fitted to run freely for */
    bool cut_short; /* by the monitor */
} BlackBox;

/* Its work is set by the time that the monitor allows, roughly, and not by the clock. So it gives the same
 * result each time, unless the machine is too slow for that work. */
BlackBox black_box_learn(Arena *arena, const BlackBoxProblem *problem, LossCurve *curve,
                         const Monitor *monitor);
