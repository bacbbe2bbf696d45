/* Choosing the integrator, and how finely to integrate, by comparing a run with one of twice the steps. */
#pragma once

#include "fit/fit.h"

typedef enum {
    SUBSTEPS_ENOUGH,
    SUBSTEPS_TOO_FEW, /* even with the most substeps allowed */
    SUBSTEPS_BLOW_UP, /* however fine it is; or the monitor said to stop */
} SubstepVerdict;

typedef struct {
    double fraction; /* the integration error allowed, over each channel's error of fit */
    int max_substeps;
} SubstepAccuracy;

/* Makes the estimate's integration finer until its error on these windows is small enough, or negligible.
 * With `auto`, it goes over to Radau IIA where that is cheaper. It is left alone if the model blows up. */
SubstepVerdict substeps_refine(Arena *arena, const Fitter *fitter, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate);
/* The same, but it may also become coarser, or go back to RK4: a poor guess often needs more than a fit. */
SubstepVerdict substeps_choose(Arena *arena, const Fitter *fitter, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate);

/* Radau IIA at its roughest. */
Integration substeps_first_radau(int max_substeps);
/* Whether it may be used, and fits in memory. */
bool substeps_may_use_radau(const Fitter *fitter);
