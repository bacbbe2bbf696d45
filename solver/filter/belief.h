/* A normal distribution over a process's unknowns, and the algebra on it. Matrices are square, by rows. */
#pragma once

#include "base/arena.h"

typedef struct {
    int count;
    double *mean, *covariance; /* the second follows the first in memory */
} Belief;

static inline int belief_numbers(int count) {
    return count * (count + 1);
}

static inline Belief belief_at(double *numbers, int count) {
    return (Belief){count, numbers, numbers + count};
}

static inline Belief belief_create(Arena *arena, int count) {
    return belief_at(NEW(arena, double, belief_numbers(count)), count);
}

static inline double belief_variance(Belief belief, int unknown) {
    return belief.covariance[unknown * belief.count + unknown];
}

void belief_copy(Belief to, Belief from);
bool belief_is_finite(Belief belief);
/* Makes an unknown independent of the others. */
void belief_reset(Belief belief, int unknown, double mean, double deviation);

/* One measurement, whose model is linearised at some point. */
typedef struct {
    const double *point, *jacobian;
    double residual; /* the measurement less the model's value there */
    double noise;    /* its standard deviation */
} Observation;

typedef struct {
    double value, deviation;
} Innovation;

/* Does nothing if the innovation is not finite. `scratch` has room for a vector. */
Innovation belief_observe(Belief belief, Observation observation, double *scratch);

/* product = a b */
void matrix_multiply(int count, const double *a, const double *b, double *product);
/* P = F P F' + kept P. `scratch` has room for a matrix. */
void covariance_transform(int count, const double *transition, double *covariance, double kept,
                          double *scratch);
/* The lower triangle L of P = L L', which may overwrite P. Where P is singular, a column of L is zero. */
void covariance_root(int count, const double *covariance, double *root);
