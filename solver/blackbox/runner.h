/* Runs a packed network through a window of a log, by RK4, with the derivatives of its outputs if asked.
 *
 * It is a twin of fit/rollout.h for networks alone. That spreads windows over lanes, which the few long
 * windows of a free run cannot fill; this spreads the units of a layer over them. On 4,096 rows, with 8 to 32
 * units and AVX-512, one free run took a fifth to a ninth of the time. A run and its derivatives together
 * were 1.2 to 2.1 times as fast in one window, and 1.1 to 1.4 times in 32 or more. */
#pragma once

#include "base/monitor.h"
#include "base/simd.h"
#include "blackbox/packed.h"
#include "blackbox/step_log.h"
#include "optimize/normal.h"

enum { RUNNER_STAGES = 4 };

typedef struct {
    const PackedShape *shape;
    const StepLog *log;
    int substeps; /* in each of the log's steps */
    const Monitor *monitor;
    int shared; /* how many weights it differentiates in: all, or none */

    /* Scratch. The first four are per stage. */
    double *features, *slopes; /* of the activations, laid out alike */
    double *deltas;            /* the adjoints of the units' arguments, laid out alike */
    double *adjoints;          /* of the readout's rows */
    double *weights;           /* a copy, which may be read past its end */
    double *state, *rates, *sum, *pulled, *transition;
    int stride;                  /* of a row of sensitivities: in the shared weights, then in the start */
    double *sensitivity, *spare; /* a row per state */
    double *row;
} Runner;

Runner runner_create(Arena *arena, const PackedShape *shape, const StepLog *log, int substeps,
                     bool in_weights, const Monitor *monitor);
void runner_set_weights(const Runner *runner, const double *weights);

typedef struct {
    /* Writes the states and the outputs at the window's rows, each at its row's place. False if the model
     * blows up, or if the monitor says to stop. */
    bool (*run)(const Runner *runner, Span window, const double *start, double *path, double *outputs);
    /* Adds the error of each measurement, times its output's gain, with its derivatives. False if stopped. */
    bool (*linearize)(Runner *runner, Span window, const double *start, const double *gains,
                      NormalPart *part);
} RunnerKernels;

SIMD_DECLARE(const RunnerKernels, runner_kernels);
