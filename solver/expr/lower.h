/* From a graph to a tape. */
#pragma once

#include "base/rows.h"
#include "expr/graph.h"

/* A kernel that computes `outputs` from the graph's first `inputs` inputs. */
Kernel graph_lower(const Graph *graph, int inputs, const Node *outputs, int count);
