/* Equations g(z, p) = 0 that must be solved together for the unknowns z. */
#pragma once

#include "algebraic/linear_system.h"
#include "expr/interval.h"

/* What chooses among an unknown's roots. */
typedef struct {
    double guess; /* strictly within the range */
    Interval range;
} AlgebraicUnknown;

typedef struct {
    Graph *graph; /* its inputs are the unknowns, then the arguments p */
    int size, arguments;
    const AlgebraicUnknown *unknowns;
    /* The residuals; the Jacobian's entries; and in a Root, bounds on the residuals' rounding errors, in
     * units of DBL_EPSILON. */
    Node *nodes;
    Pattern pattern; /* of the Jacobian in z */
    const LinearSystem *jacobian;
    /* The sign of its determinant, which no solution of index 1 changes as it moves; 0 if that is not known.
     */
    double orientation;
    /* Unknowns and arguments: a root at the system's start, or failing that, the guesses and zeros. */
    const double *anchor;
} EquationBlock;

/* Adds the Jacobian to a block that has its residuals. `jacobian` is NULL if that is too large. */
void block_add_jacobian(Arena *arena, EquationBlock *block);
