/* Trials: the runs to try on a plant next, given a plan. The first is the plan itself. The others are
 * perturbations of several sizes: small ones make a model precise along the plan, and wide ones show whether
 * there is a better plan. Each is the one of some random candidates that teaches the most; see information.h.
 */
#pragma once

#include "experiment/excite.h"
#include "planner/result.h"

typedef struct {
    int count;
    double spread; /* of the widest, as a fraction of each control's range */
    int earlier;   /* perturbations in earlier rounds, after whose sizes these go on */
    uint64_t seed;
} TrialRequest;

/* It keeps each trial's seed, and not its controls. */
typedef struct TrialSet TrialSet;

/* The candidates are not compared if the plan's model has no uncertainty, nor once the monitor says to stop.
 */
const TrialSet *trials_choose(Arena *arena, const PlanRequest *request, const Plan *plan, TrialRequest wanted,
                              const Monitor *monitor);

/* Laid out as the plan's. */
double *trials_controls(Arena *arena, const TrialSet *set, int trial);

/* What choosing so many takes, beside a simulation. */
double trials_most_bytes(const Scenario *scenario, int steps, int count);
