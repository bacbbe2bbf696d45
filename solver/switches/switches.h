/* A switch is a node whose value jumps: a comparison, a floor, or the call of a held table. Its derivative is
 * zero, which tells Newton's method nothing, and a motion that is pushed onto it from both sides chatters.
 * Here each is replaced by a blend of its two sides. */
#pragma once

#include "expr/graph.h"

bool graph_is_switch(const Graph *graph, Node node);
bool graph_has_switches(const Graph *graph);
/* Per node, whether it is a switch that moves with any of the first `count` inputs or with `other`, which may
 * be -1. */
bool *graph_find_switches(Arena *arena, const Graph *graph, int count, int other);

/* A switch's gap g is zero where it jumps, and changes at the rate r0 below that and r1 above. The weight of
 * the upper side rises from 0 at g = -time |r0| to 1 at g = time |r1|. So a crossing takes about twice
 * `time`. And where both sides push towards the switch, the gap decays with that time constant while the
 * weight tends to |r0| / (|r0| + |r1|), which is Filippov's sliding motion. */
typedef struct {
    int inputs;         /* of the graph */
    const bool *chosen; /* per node */
    /* The rates of the first inputs, and the input that is the time. With rates, switches that they do not
     * move are left alone. */
    const Node *rates;
    int states, clock;
    Node time;
    /* Of the weight's corners, as a fraction of the distance between them. With 0, only sliding is blended,
     * and a crossing stays a jump. */
    double roundness;
    const double *widths; /* NULL, or per node: the least half width of its blend; for stairs, in stairs */
    /* 0, or the first of further inputs that say per state how little is nothing. A gap within that is zero.
     */
    int negligible;
} Blend;

/* Replaces nodes with their blended forms, in the same graph. */
void graph_blend(Graph *graph, const Blend *blend, Node *nodes, int count);
