/* The most probable weights of a packed network on one set of windows, each with a fitted start. */
#pragma once

#include "blackbox/packed.h"
#include "blackbox/step_log.h"
#include "fit/curve.h"
#include "fit/discount.h"

enum { MOST_CANDIDATE_SUBSTEPS = 64 };

/* A network, and how far its fit has got. */
typedef struct {
    PackedShape shape;
    double *weights;
    double *centre, *precision; /* of the prior, per weight */
    double *path, *outputs;     /* at every row of the log, where it has been run */
    double *noise;              /* per output: the root mean square of its errors */
    double loss;                /* their geometric mean */
    int substeps, window, iterations;
    bool converged;
    double work; /* so far, in multiplications */
} CandidateNetwork;

typedef struct {
    Windows windows;
    int iterations;
    double tolerance; /* a relative gain in the cost that is not worth a step */
    double strength;  /* of the prior on the weights; 0 holds them, so that only the starts are fitted */
} WindowStage;

/* False if a window blows up from the start that the path gives it, or if the monitor stops the first run.
 * Then only the path and the outputs change. */
bool window_fit(Arena *arena, const StepLog *log, WindowStage stage, const Monitor *monitor,
                CandidateNetwork *candidate);

/* Runs each window from the path at its first row, and writes the path and the outputs. */
bool window_run(Arena *arena, const StepLog *log, Windows windows, const Monitor *monitor,
                CandidateNetwork *candidate);

/* The geometric mean over the outputs of their root mean square errors, which go to `errors` if not NULL. */
double window_loss(const StepLog *log, const double *outputs, Windows windows, double *errors);

/* With room for a path through `log`, which begins with the `rows` of its present one. */
CandidateNetwork candidate_with_room(Arena *arena, const CandidateNetwork *source, int rows,
                                     const StepLog *log);

/* One that shares nothing with the original, and whose path is only its state at a row. */
CandidateNetwork candidate_keep(Arena *arena, const CandidateNetwork *source, int row, const StepLog *log);

/* Shifts and scales the states that are not measured, so that along the path they have no mean and a variance
 * of 1 again. Its outputs stay the same. */
void candidate_standardize(const StepLog *log, CandidateNetwork *candidate);
