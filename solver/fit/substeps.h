/* Choosing how finely to integrate, by comparing a run with one of twice the steps. */
#pragma once

#include "data/windows.h"
#include "fit/estimate.h"

typedef enum {
    SUBSTEPS_ENOUGH,
    SUBSTEPS_TOO_FEW, /* even with the most substeps allowed */
    SUBSTEPS_BLOW_UP, /* however fine it is; or the monitor said to stop */
} SubstepVerdict;

typedef struct {
    double fraction; /* the integration error allowed, over each channel's error of fit */
    int max_substeps;
} SubstepAccuracy;

/* Doubles the estimate's substeps until the integration's error on these windows is small enough, or
 * negligible. They are left alone if the model blows up. */
SubstepVerdict substeps_refine(Arena *arena, const Flow *flow, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate, const Monitor *monitor);

/* The same for a free run of whole trajectories, judged by its states alone and not by any measurement. */
void substeps_refine_run(Arena *arena, const Flow *flow, Estimate *estimate, const Monitor *monitor);
