/* Which unknowns of a least-squares problem each residual may depend on; see normal.h. */
#pragma once

#include <stdbool.h>

typedef struct {
    int shared, blocks, block_size;
    int residuals;
    const int *block_ends; /* per block, one past its last residual; each starts where the one before ends */
    /* The last `tied` unknowns of a block that `continues` are those of the next block too. Vectors hold a
     * copy in each block; the copies' gradients, diagonals and right-hand sides count as their sum. */
    int tied;
    const bool *continues; /* per block; may be NULL if none are tied */
    /* Into how many runs of blocks the work is worth cutting, for threads; 0 means 1. Sums are taken over
     * each part and then over the parts, so this sets their rounding, and the threads do not. */
    int parts;
} BlockStructure;

static inline int structure_unknowns(BlockStructure structure) {
    return structure.shared + structure.blocks * structure.block_size;
}

static inline bool structure_continues(BlockStructure structure, int block) {
    return structure.tied > 0 && block >= 0 && structure.continues[block];
}
