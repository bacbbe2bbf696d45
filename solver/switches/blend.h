/* How the two sides of a switch are blended. */
#pragma once

#include "expr/graph.h"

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
