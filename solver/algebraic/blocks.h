/* Which equations determine which unknowns, and in what order: the block triangular form (Duff and Reid,
 * 1978). */
#pragma once

#include "base/arena.h"

typedef struct {
    int count;
    int *
        starts; /* block b has the places from starts[b] up to starts[b + 1], and needs only earlier blocks */
    int *unknowns, *equations; /* per place */
    int undetermined, surplus; /* an unknown and an equation that are left without each other; else both -1 */
} BlockOrder;

/* `involves[e * size + u]` is whether equation e has unknown u. There are no blocks if any is undetermined.
 */
BlockOrder blocks_find(Arena *arena, int size, const bool *involves);
