/* A copy of a graph in which the weight of each switch's upper side is a further input. */
#pragma once

#include "switches/blend.h"

typedef struct {
    Node gap, rate;
    Node negligible;   /* of the gap */
    Node below, above; /* how far the gap may go before the next stair takes over; NO_NODE if there is none */
    double width;
} Switch;

typedef struct {
    Graph *graph;
    /* Each has two inputs after the source's: its weight in `gap > 0`, and in `gap >= 0`. */
    LIST(Switch) switches;
    Node *copies; /* per node of the source that is needed */
} OpenGraph;

OpenGraph graph_open(const Graph *source, const Blend *blend, const Node *nodes, int count);
