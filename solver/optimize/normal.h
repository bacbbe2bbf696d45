/* The normal equations of a least-squares problem, gathered row by row of its Jacobian J.
 *
 * The unknowns are some shared ones, which any residual may depend on, and then blocks, each of which only
 * its own residuals depend on. Blocks are eliminated by Schur complement, so time and memory are linear in
 * their number. */
#pragma once

#include "base/arena.h"
#include "base/monitor.h"

typedef struct {
    int shared, blocks, block_size;
    int residuals;
    const int *block_ends; /* per block, one past its last residual; each starts where the one before ends */
} Structure;

typedef struct Normal Normal;

static inline int structure_unknowns(Structure structure) {
    return structure.shared + structure.blocks * structure.block_size;
}

/* J itself is kept if it has at most `most_kept` entries. */
Normal *normal_create(Arena *arena, Structure structure, size_t most_kept);

/* Clear, then add every residual in order. Each call returns a zeroed row for the caller to fill: the
 * derivatives in the shared unknowns, then in the residual's block. If `rough`, the shared part of J'J is
 * formed in single precision, which takes half the time. */
void normal_clear(Normal *normal, bool rough);
double *normal_add_row(Normal *normal, double residual);
void normal_finish(Normal *normal);

const double *normal_residuals(const Normal *normal);
/* J'r */
const double *normal_gradient(const Normal *normal);
/* Of J'J. */
void normal_diagonal(const Normal *normal, double *diagonal);
/* product = J'J vector */
void normal_multiply(const Normal *normal, const double *vector, double *product);
bool normal_keeps_jacobian(const Normal *normal);
/* product = J' weights, if J is kept. */
void normal_pull_back(const Normal *normal, const double *weights, double *product);

/* Factors J'J + diag(extra). False if that is not positive definite, or if the monitor says to stop. */
bool normal_factor(Normal *normal, const double *extra, const Monitor *monitor);
/* Multiplies by the inverse of what was factored, in place. */
void normal_solve(Normal *normal, double *vector);
