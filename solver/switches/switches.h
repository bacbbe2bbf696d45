/* A switch is a node whose value jumps: a comparison, a floor, or the call of a held table. Its derivative is
 * zero, which tells Newton's method nothing, and a motion that is pushed onto it from both sides chatters.
 * Here each is replaced by a blend of its two sides. */
#pragma once

#include "switches/blend.h"

bool graph_is_switch(const Graph *graph, Node node);
bool graph_has_switches(const Graph *graph);
/* Per node, whether it is a switch that moves with any of the first `count` inputs or with `other`, which may
 * be -1. */
bool *graph_find_switches(Arena *arena, const Graph *graph, int count, int other);

/* Replaces nodes with their blended forms, in the same graph. */
void graph_blend(Graph *graph, const Blend *blend, Node *nodes, int count);
