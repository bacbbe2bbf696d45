/* First estimates from the data on an even grid: poles by PO-MOESP (Verhaegen, 1994), and dead times by
 * correlation. */
#pragma once

#include "base/dense_matrix.h"
#include "subspace/drive.h"
#include "subspace/modes.h"

/* The mean of each input and output in cells of equal length, with gaps filled in. */
typedef struct {
    const LinearLog *log;
    double spacing;    /* in intervals */
    DenseMatrix cells; /* the inputs, and then the outputs */
    Span *spans;       /* of cells that follow each other */
    int span_count;
} CellGrid;

CellGrid cell_grid_create(Arena *arena, const Drive *drive, double spacing);

/* The outputs over a horizon, as far as the past explains them: a row per direction, from the strongest. No
 * rows if the grid is too short. */
DenseMatrix moesp_directions(Arena *arena, const CellGrid *grid, int horizon);
/* The poles of a model on the first directions. None if there are too few. */
PoleList moesp_poles(Arena *arena, const CellGrid *grid, DenseMatrix directions, int order);

/* In intervals, up to `most`: just before the changes in the outputs first correlate strongly with an
 * input's. */
int cell_grid_lag(Arena *arena, const CellGrid *grid, int input, int most);
