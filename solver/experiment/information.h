/* What a run of the plant would teach about a plan, by Bayesian experimental design.
 *
 * Models are drawn from a model's uncertainty, and taken as its axes: the plant is the model plus z_k times
 * the k-th draw's difference from it, with z standard normal. How their runs differ then gives the
 * Gauss-Newton information of a run's measurements, and the covariance of its outcome: its cost and its final
 * state. */
#pragma once

#include "base/dense_matrix.h"
#include "simulation/request.h"

enum { ENSEMBLE_DRAWS = 24 }; /* a run's information costs a simulation for each */

typedef struct {
    SimulateRequest runs[1 + ENSEMBLE_DRAWS]; /* the model's own comes first */
    double *noise;                            /* per channel: its deviation, infinite if it is not measured */
    double *units;                            /* of an outcome: per state, and then of the cost */
} Ensemble;

/* Both have a column per draw. */
typedef struct {
    DenseMatrix information; /* square */
    DenseMatrix outcome;     /* a row per unit */
} RunInformation;

/* For a settled request whose model is uncertain, and the path and cost that it gives. NULL if a draw does
 * not suit the system. */
const Ensemble *ensemble_create(Arena *arena, const SimulateRequest *request, const Trajectory *path,
                                double cost, uint64_t seed);

/* False if a run does not stay finite, or if the monitor says to stop. */
bool ensemble_predict(Arena *arena, const Ensemble *ensemble, Signal *controls, const Monitor *monitor,
                      RunInformation *expected);

/* The summed variances of some quantities under that precision of z. `goal` is the Gram matrix of their
 * derivatives in z. */
double posterior_variance(Arena *arena, DenseMatrix precision, DenseMatrix goal);
