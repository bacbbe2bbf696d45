/* Symbolic differentiation. */
#pragma once

#include "expr/graph.h"

/* The derivatives of `output` in the first `count` inputs, as new nodes; NODE_ZERO where there is none. */
void graph_gradient(Graph *graph, Node output, int count, Node *gradient);
