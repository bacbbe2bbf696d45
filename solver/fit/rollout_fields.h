/* What a rollout shows to its users. rollout.h has its functions, and rollout_work.h its inside. */
#pragma once

#include "data/windows.h"
#include "fit/flow.h"
#include "optimize/normal.h"

typedef struct {
    BlockStructure structure;
    /* Per residual: the model less the measurement, scaled; its channel; and its row within its window. */
    double *errors;
    int *channels, *ages;

    const Flow *flow;
    Windows windows;
    Integrator integrator;
    const Monitor *monitor;
    struct RolloutWork *work;
} Rollout;
