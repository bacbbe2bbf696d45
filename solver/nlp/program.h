/* The stage-wise program: what every transcription makes and every solver takes.
 *
 *   minimise    the sum of all terms' costs
 *   subject to  x[k+1] = step(x[k], u[k])             for each stage k < N
 *               lower <= path(x[k], u[k]) <= upper    for each stage k < N
 *               lower <= end(x[N]) <= upper
 *               lower <= x[k], u[k] <= upper
 *
 * Equal bounds make an equality, or fix a variable. A stage with fewer controls than the others fixes the
 * spare ones. Of the states, only x[0] may be fixed; a final value is a constraint of the end.
 *
 * Vectors are flat, with a row per quantity and a lane per node:
 *
 *   variables    [ states | controls | the path's values | the end's values ]
 *   constraints  [ step(x, u) - x' | path(x, u) - its values | end(x) - its values ]
 *
 * so a constraint's bounds are bounds on a variable of its own, and all constraints are equalities. */
#pragma once

#include <math.h>

#include "expr/map.h"

/* A map applied at a range of nodes. Its inputs are a node's states and controls, then the program's data.
 * Its outputs are its constraints, then a cost. */
typedef struct {
    const Map *map; /* NULL for none */
    int first_node, nodes;
    int constraints;
    int offset, stride; /* where its constraints' rows lie in a vector of constraints */
} Term;

#define PENALTY_ELASTIC INFINITY

enum { TERM_STEP, TERM_PATH, TERM_END, TERM_COUNT };

/* Consecutive constraints of the path that have a range only at the first nodes, and but for which the
 * program falls into independent parts. Its Newton systems can then be solved part by part. */
typedef struct {
    int first, count, nodes;
} Ties;

typedef struct {
    int states, controls, stages;
    int quantities; /* controls that are this many apart are one quantity at different times, and are scaled
                       alike */
    int stride;     /* of a row: the nodes, rounded up to whole blocks */
    Term terms[TERM_COUNT];
    Rows data;
    Ties ties;

    int variable_count, constraint_count; /* the lengths of the vectors; spare lanes are fixed and unused */
    int first_value;                      /* the variable that holds the first path or end value */
    double *lower, *upper;
    /* NULL, or per constraint the penalty for missing it by one unit: 0 if it is hard, and PENALTY_ELASTIC
     * for one so high that it is missed only when it must be. */
    double *penalty;
    double *scale; /* each variable's order of magnitude; see scaling.h */
    /* NULL, or per state a lower limit on its scale. A guess says little about the scale of a state that a
     * controller has brought to zero, or that has only a few nodes. */
    const double *least_scales;
    const double *known_scales; /* NULL, or per state and control its first scale, if that is known, or 0 */
    const int *originals; /* NULL, or per state the one whose scale it has: another, if it is a frozen copy */
    const double *durations; /* of the stages, or NULL if they are alike */
    double *pushes;       /* per state, the largest that another variable adds to its step, when that was last
                             measured; 0 for controls */
    double *first_scales; /* per state and control, as first estimated; 0 until then */
} Program;

/* The maps have order 2. Every variable starts out free. */
Program *program_create(Arena *arena, int states, int stages, const Map *step, const Map *path,
                        const Map *end, Rows data);

/* The row of a state, or past those of a control, in a vector of variables. */
static inline double *program_row(const Program *program, const double *variables, int row) {
    return (double *)variables + (size_t)row * (size_t)program->stride;
}

/* How many nodes use that row. */
static inline int program_row_nodes(const Program *program, int row) {
    return program->stages + (row < program->states);
}

/* Where a term's constraint starts in a vector of constraints, */
static inline int term_row(const Term *term, int constraint) {
    return term->offset + constraint * term->stride;
}

/* and, for the path and the end, where its value starts in a vector of variables. */
static inline int program_value_row(const Program *program, const Term *term, int constraint) {
    return term_row(term, constraint) + program->controls * program->stride;
}
