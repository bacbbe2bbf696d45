/* The knot of an axis that is nearest to a point, as nodes of a graph. They have no derivatives. */
#pragma once

#include "expr/graph.h"
#include "table/axis.h"

typedef struct {
    Node at;           /* in the point's own period */
    Node below, above; /* half the cells on either side; past an end, half the one within */
} NearestKnot;

NearestKnot table_nearest_knot(Graph *graph, const Axis *axis, Node point);
