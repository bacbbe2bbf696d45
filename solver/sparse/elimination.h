/* The pattern of a sparse LU factorisation, found once for all the matrices that share it.
 *
 * The pivots are on the diagonal, in an order that makes little fill, so the same steps serve every lane.
 * That suits a matrix such as I - h J, whose diagonal dominates as h shrinks. */
#pragma once

#include "base/arena.h"

/* Rows and columns are numbered as they are eliminated. The pattern is symmetric, and has the fill. */
typedef struct {
    int size, count; /* unknowns, and entries */
    int *order;      /* per pivot, its unknown */
    int *pivots;     /* per unknown, its pivot */
    int *starts;     /* row k has the entries from starts[k] up to starts[k + 1] */
    int *diagonals;  /* per row: L's entries come before this one, and U's after */
    int *columns;    /* per entry; they rise along a row */
    double work;     /* the multiplications in one factorisation */
} Elimination;

typedef struct EliminationGraph EliminationGraph;

/* Begin, mark each entry off the diagonal that is not always zero, and finish. */
EliminationGraph *elimination_begin(Arena *arena, int size);
void elimination_mark(EliminationGraph *graph, int row, int column);
Elimination elimination_finish(EliminationGraph *graph);

/* Where an entry of the matrix is kept. It is on the diagonal, or was marked. */
int elimination_entry(const Elimination *elimination, int row, int column);
