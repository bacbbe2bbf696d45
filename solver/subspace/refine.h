/* Least squares on a modal model's free runs, by variable projection (Golub and Pereyra, 1973): damped steps
 * move the poles and shapes, and all that is linear is solved for exactly after each. */
#pragma once

#include "subspace/modal_run.h"

typedef struct {
    int iterations;   /* at most; with none, only what is linear is fitted */
    double tolerance; /* on the share of the cost that a step gains */
} RefineLimits;

typedef struct {
    int iterations, passes;
    bool converged;
} RefineOutcome;

/* Allocates as a refinement would. */
void modal_refine_dry_run(Arena *arena, ModalRun *run);
/* `weights` are per output. The model never gets worse, and its linear part is fitted even if the monitor has
 * stopped. */
RefineOutcome modal_refine(Arena *arena, ModalRun *run, const OutputWeight *weights, RefineLimits limits,
                           const Monitor *monitor);
