/* Telling switches at which expressions jump, as 0.5*sign(v) does, from those at which they only bend, as
 * if(v > 0, a*v, b*v) does. */
#pragma once

#include "base/random.h"
#include "expr/graph.h"

/* Draws two values for each of a graph's inputs. Those that are not to move are the same in both. */
typedef void SegmentSampler(const void *context, Random *random, double *from, double *to);

/* False only if the nodes were seen to be continuous, at several random points of each chosen switch that
 * they use. */
bool graph_may_jump(Arena *arena, const Graph *graph, int inputs, const bool *chosen, const Node *nodes,
                    int count, SegmentSampler *sample, const void *context);
