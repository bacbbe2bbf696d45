/* A Gaussian prior on the shared unknowns of a least-squares problem, in which they may correlate. */
#pragma once

#include "optimize/normal.h"

typedef struct {
    int count;
    double *mean;
    double *precision; /* square, and zero in the rows of unknowns that it says nothing of */
    double determined; /* how many of the unknowns it settles, rather than the data */
} GaussianPrior;

/* The prior may be NULL in each of these. */

static inline bool prior_covers(const GaussianPrior *prior, int unknown) {
    return prior && unknown < prior->count && prior->precision[(size_t)unknown * (prior->count + 1)] > 0;
}

/* Its negative logarithm, less a constant. */
double prior_cost(const GaussianPrior *prior, const double *x);

/* Adds the gradient and Hessian of that at x, times a weight, to equations that are finished. */
void prior_add(const GaussianPrior *prior, double weight, const double *x, NormalEquations *normal);
