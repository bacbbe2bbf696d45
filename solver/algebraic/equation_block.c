#include "algebraic/equation_block.h"

#include <math.h>

#include "expr/derive.h"

/* The diagonal pairs each equation with its unknown. It stays in the pattern even if it cancels out. */
void block_add_jacobian(Arena *arena, EquationBlock *block) {
    LIST(Node) nodes = {0};
    Node *gradient = RESERVE(arena, Node, block->size);
    for (int i = 0; i < block->size; i++)
        *PUSH(arena, nodes) = block->nodes[i];
    for (int row = 0; row < block->size; row++) {
        graph_gradient(block->graph, block->nodes[row], block->size, gradient);
        for (int column = 0; column < block->size; column++)
            if (gradient[column] != NODE_ZERO || row == column) {
                *PUSH(arena, block->pattern) = (Entry){row, column, NAN};
                *PUSH(arena, nodes) = gradient[column];
            }
    }
    block->nodes = nodes.items;
    block->jacobian = linear_system_create(arena, block->size, block->pattern);
}
