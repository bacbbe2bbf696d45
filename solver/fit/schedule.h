/* Continuation in the length of the windows.
 *
 * On short windows even a poor model stays near the data, but noise biases the fit. So each fit starts
 * the next, until the windows are whole trajectories, or as long as the system can be predicted for. */
#pragma once

#include "fit/fit.h"
#include "fit/substeps.h"

enum { ONE_STEP = 1 }; /* as a length: anchored windows, or the shortest others if the data has none */

typedef struct {
    int shortest, longest;                             /* measured rows in a window */
    int first_iterations, iterations, last_iterations; /* limits for the first, later and final fits */
    double tolerance;                                  /* of the last fit, in log-likelihood */
    SubstepAccuracy accuracy;
    /* Whether to stay with single steps if they show no noise. They fit best then, and soonest. */
    bool stop_if_noiseless;
    double progress[2];
} Schedule;

/* False if the estimate blows up even on the shortest windows, or if the monitor stops it before they run. */
bool schedule_run(Arena *arena, Fitter *fitter, Schedule schedule, Estimate *estimate);

/* Holds the model as it is, and fits only the starts of windows of the estimate's length, on at most about
 * `rows` rows. The loss is infinite if the model blows up. */
void schedule_fit_starts(Arena *arena, const Flow *flow, int rows, int iterations, const Monitor *monitor,
                         Estimate *estimate);

/* Allocates as the largest fit of a schedule would. */
void schedule_dry_run(Arena *arena, const Flow *flow, Estimate *estimate);

/* The windows for a length. */
Windows schedule_windows(Arena *arena, const Records *records, int length);
/* Runs an estimate on the windows that it was last fitted to. */
EstimateRun schedule_rerun(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor);
