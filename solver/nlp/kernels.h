/* The solvers' loops over whole vectors. */
#pragma once

#include "base/simd.h"

/* So much that the variable does not move. */
static const double FIXED_CURVATURE = 1e100;

/* Variables with their bounds and those bounds' multipliers. `count` is a multiple of LANE_BLOCK. */
typedef struct {
    int count;
    double *lower, *upper;         /* infinite where there is none, and for a fixed variable */
    double *scale, *inverse_scale; /* both 0 for a fixed variable */
    const double *origin;          /* where `w` began */
    double *damping;               /* the curvature that a damping of 1 adds */
    double *w;
    double *lower_dual, *upper_dual;
    double *lower_inverse, *upper_inverse; /* one over the distance to the bound; 0 where there is none */
    double *step, *lower_dual_step, *upper_dual_step;
    /* Mehrotra's second-order terms in each distance times multiplier. */
    double *lower_correction, *upper_correction;
} Barrier;

/* What a step aims at: for each bound, distance * multiplier = mu - fraction * correction. */
typedef struct {
    double mu, fraction;
} Centering;

/* Along a step, the sum of the distances times their multipliers changes by
 * primal * length + dual * dual_length + both * length * dual_length. */
typedef struct {
    double primal, dual, both;
} ProductChange;

typedef struct {
    double dual_error; /* the Lagrangian's largest derivative, times its variable's scale */
    double dual_sum;   /* of the bounds' multipliers, likewise */
    double least_product, most_product, product_sum; /* of a distance to a bound and its multiplier */
    double largest;                                  /* move from the origin, over its scale */
} BarrierMeasures;

typedef struct {
    double primal_rate, dual_rate; /* a step of 1/rate reaches a bound */
    double slope;                  /* of the barrier function along the step */
    double length;                 /* the largest change of a variable, over its scale */
} StepMeasures;

/* Of the magnitudes of weighted entries. The sum is NaN if any entry is. */
typedef struct {
    double sum, max;
} Norms;

typedef struct {
    BarrierMeasures (*measure)(const Barrier *barrier, const double *lagrangian_gradient);
    /* The barrier's curvature plus `damping` times its own; FIXED_CURVATURE for a fixed variable. */
    void (*curvature)(const Barrier *barrier, double damping, double *diagonal);
    /* The gradient of the Lagrangian with the barrier in place of the bounds' multipliers. */
    void (*residual)(const Barrier *barrier, const double *lagrangian_gradient, Centering centering,
                     double *residual);
    /* Derives the multipliers' steps from the variables'. */
    StepMeasures (*complete_step)(const Barrier *barrier, const double *cost_gradient, Centering centering);
    /* After Mehrotra's predictor, a step towards mu = 0: sets the corrections. */
    ProductChange (*predict)(const Barrier *barrier);
    /* How much the sum of the logs of the distances to the bounds grows from `w` to `trial`. */
    double (*log_gain)(const Barrier *barrier, const double *trial);
    /* After `w` has moved: steps the multipliers, and keeps each near mu over its new distance. */
    void (*accept)(const Barrier *barrier, double dual_step, double mu);

    /* For a warm start: moves variables off their bounds, and raises multipliers, until no product of the two
     * is below `mu`. A variable moves at most `fraction` of its scale inside. */
    void (*recenter)(const Barrier *barrier, double mu, double fraction);

    Norms (*norms)(const double *values, const double *weights, int count);
    /* result = a + factor * b, which may be in place */
    void (*combine)(double *result, const double *a, double factor, const double *b, int count);
    /* total += a * b, and total += a * b * c */
    void (*add_product)(double *total, const double *a, const double *b, int count);
    void (*add_triple)(double *total, const double *a, const double *b, const double *c, int count);
    /* total += factor * a / b */
    void (*add_quotient)(double *total, double factor, const double *a, const double *b, int count);
} NlpKernels;

SIMD_DECLARE(const NlpKernels, nlp_kernels);
