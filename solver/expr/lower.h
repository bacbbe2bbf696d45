/* From a graph to a tape. */
#pragma once

#include "expr/graph.h"
#include "expr/tape.h"

/* A kernel that computes `outputs` from the graph's first `inputs` inputs. */
Kernel graph_lower(const Graph *graph, int inputs, const Node *outputs, int count);
/* The same as part of a tape, with a value for each input. It only reads the graph. */
Value *graph_lower_onto(Arena *arena, const Graph *graph, TapeBuilder *builder, const Value *inputs,
                        const Node *outputs, int count);
