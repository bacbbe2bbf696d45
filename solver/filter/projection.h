/* The most likely point of a belief within bounds. Unlike a clip, it also moves the unknowns that are
 * correlated with one that is held at its bound. */
#pragma once

#include "filter/belief.h"

typedef struct {
    int *sides; /* per unknown: -1 or 1 if it is held at its lower or upper bound, else 0 */
    int *held;  /* a list of those */
    double *origin, *multipliers, *root;
} Projection;

Projection projection_create(Arena *arena, int count);
/* Moves the mean, and leaves the covariance. */
void belief_project(Belief belief, const double *lower, const double *upper, const Projection *work);
