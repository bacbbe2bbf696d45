/* From a graph to a tape. */
#pragma once

#include "expr/graph.h"
#include "expr/tape.h"

/* Per node, the kernel that a routine's call has made; empty at first. Tapes of one graph that share these
 * share what the kernels remember, such as a root. */
typedef LIST(Kernel) CallKernels;

/* A kernel that computes `outputs` from the graph's first `inputs` inputs. */
Kernel graph_lower(const Graph *graph, int inputs, const Node *outputs, int count, CallKernels *calls);
/* The same as part of a tape, with a value for each input. It only reads the graph. */
Value *graph_lower_onto(Arena *arena, const Graph *graph, TapeBuilder *builder, const Value *inputs,
                        const Node *outputs, int count, CallKernels *calls);
