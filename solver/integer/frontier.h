/* The partial plans of a beam search, one to a lane, and the choice of those that go on. */
#pragma once

#include <stdint.h>

#include "base/rows.h"

typedef struct {
    int count, capacity;
    int row_count;
    double **rows, **spare; /* whatever a plan carries with it */
    int *chosen;            /* lanes, with room for `capacity`; then as much again for scratch */

    double resolution; /* cells across the spread of a state; it is carried from stage to stage */
    uint64_t *keys;    /* per lane */
    double *ranks;     /* likewise */
    int *table;        /* open addressing, from a key to a place in `chosen` */
} Frontier;

Frontier frontier_create(Arena *arena, int rows, int capacity);

/* Replaces the plans by those in the first so many lanes of `chosen`, which may repeat. */
void frontier_gather(Frontier *frontier, int count);
/* Of the first `count` that are chosen, keeps at most `width` with the least scores. */
void frontier_keep_best(Frontier *frontier, int count, int width, const double *scores);

/* What tells plans apart. Those that are alike have much the same future, so only the best need go on. */
typedef struct {
    Rows states;
    const double *least_cells; /* per state */
    int state_count;
    Rows labels; /* whole numbers, which must be the same */
    int label_count;
} Likeness;

/* Of the first `count` that are chosen, keeps the best in each cell of a grid over the states, as dynamic
 * programming would, and then the best `width` of those. The grid is about as fine as leaves `cells`. */
void frontier_thin(Frontier *frontier, int count, int cells, int width, Likeness likeness,
                   const double *scores);
