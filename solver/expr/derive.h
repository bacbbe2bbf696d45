/* Symbolic differentiation. */
#pragma once

#include "expr/graph.h"

/* The derivatives of `output` in the first `count` inputs, as new nodes; NODE_ZERO where there is none. */
void graph_gradient(Graph *graph, Node output, int count, Node *gradient);
/* The derivative of y = op(a, b) in a, or in b. It is no routine's result. */
Node graph_partial(Graph *graph, Node y, bool in_a);
