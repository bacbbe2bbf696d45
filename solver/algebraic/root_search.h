/* Finding a root from its guess. This defines which root is meant, since it remembers nothing.
 *
 * Damped Newton steps lead from the guess to a root without leaving the unknowns' ranges, and without
 * changing the sign of the Jacobian's determinant. Where the equations are undefined or singular at the
 * guess, or that sign is not the root's orientation, they start from a point nearby. If they find nothing,
 * they start again with neither restriction: a root out of range is a broken limit, which a plan can mend.
 * The last resort is to follow the root as the arguments move from the anchor, as circuit simulators step
 * their sources. */
#pragma once

#include "algebraic/equation_block.h"

/* A step this small beside its unknown ends an iteration, and is still taken, which squares the error. */
static const double ROOT_TOLERANCE = 1e-11;

/* Rows of roots. */
typedef struct {
    Rows values;
    Rows floors; /* per unknown, the step that rounding errors in the residuals can cause */
    double *orientations;
} FoundRoots;

/* A block's arguments: a constant each, or NAN for the next of the rows that a kernel is given. */
typedef struct {
    const double *constants;
    int rows;
    const Monitor *monitor; /* for the tapes */
} BlockArguments;

/* Begins a tape whose inputs are the unknowns and those rows. Returns the first `count` of the block's nodes.
 */
Value *block_begin_tape(Arena *arena, const EquationBlock *block, BlockArguments arguments, int count,
                        TapeBuilder **builder);

typedef struct RootSearch RootSearch;
RootSearch *root_search_create(Arena *arena, const EquationBlock *block, BlockArguments arguments);

/* For the `count` lanes that are listed. Returns whether it passed another branch on its way to a root. */
bool root_search_run(RootSearch *search, Rows arguments, const int *lanes, int count, FoundRoots found);
