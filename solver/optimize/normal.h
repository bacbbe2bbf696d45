/* The normal equations of a least-squares problem, gathered row by row of its Jacobian J.
 *
 * The unknowns are some shared ones, which any residual may depend on, and then blocks, each of which only
 * its own residuals depend on. A Schur complement eliminates the blocks, in linear time and memory. */
#pragma once

#include "base/arena.h"
#include "base/monitor.h"
#include "optimize/block_structure.h"

static const double NORMAL_HELD = 1e150; /* added to the diagonal, this fixes an unknown */

typedef struct NormalEquations NormalEquations;

/* J itself is kept if it has at most `max_kept` entries. */
NormalEquations *normal_create(Arena *arena, BlockStructure structure, size_t max_kept);

/* Clear, then add every residual in order. Each call returns a zeroed row for the caller to fill: the
 * derivatives in the shared unknowns, then in the residual's block. If `single`, the shared part of J'J is
 * formed in single precision, which takes half the time. */
void normal_clear(NormalEquations *normal, bool single);
double *normal_add_row(NormalEquations *normal, double residual);
void normal_finish(NormalEquations *normal);

/* Instead of normal_add_row(): `fill` adds the residuals of some blocks to their part, in order. Parts are
 * filled side by side, in slots as for parallel_for(). False if any call returns that. */
typedef struct NormalPart NormalPart;
typedef bool PartFiller(void *context, NormalPart *part, int first_block, int end_block, int slot);
bool normal_fill_parts(NormalEquations *normal, int slots, PartFiller *fill, void *context);
double *normal_part_add_row(NormalPart *part, double residual);

const double *normal_residuals(const NormalEquations *normal);
/* J'r */
const double *normal_gradient(const NormalEquations *normal);
/* Of J'J. */
void normal_diagonal(const NormalEquations *normal, double *diagonal);
/* product = J'J vector */
void normal_multiply(const NormalEquations *normal, const double *vector, double *product);
bool normal_keeps_jacobian(const NormalEquations *normal);
/* If J is kept: weights -= J step, unless that is NULL; and then product = J' weights. */
void normal_pull_back(const NormalEquations *normal, double *weights, const double *step, double *product);

/* Factors J'J + diag(extra). False if that is not positive definite, or if the monitor says to stop. */
bool normal_factor(NormalEquations *normal, const double *extra, const Monitor *monitor);
/* Multiplies by the inverse of what was factored, in place. */
void normal_solve(NormalEquations *normal, double *vector);
/* Turns independent standard normal numbers for the shared unknowns into a draw of those, whose covariance is
 * their part of that inverse. The blocks' unknowns are set to their means, given that draw. */
void normal_draw(NormalEquations *normal, double *vector);
