/* A function with exact first and second derivatives, for a batch of points.
 *
 * Dynamics, constraints, costs, networks and whole integration steps are all maps, so that any of them can
 * stand in for another. */
#pragma once

#include "base/monitor.h"
#include "base/rows.h"
#include "expr/graph.h"

typedef struct {
    int row, column;
    double constant; /* its value, if that is the same at every point; else NAN */
} Entry;

/* The entries of a matrix that are not always zero, by row and then by column. */
typedef LIST(Entry) Pattern;

typedef struct {
    int inputs;
    int variables; /* derivatives are taken in the first so many inputs */
    int order;     /* of the highest derivative wanted: 0, 1 or 2 */
} MapShape;

/* Parameters that a map keeps to itself, being too many for variables. Only a Pullback differentiates in
 * them. */
typedef struct {
    const struct WeightRules *rules; /* NULL if there are none; see pullback.h */
    const void *owner;               /* maps with the same owner have the same weights */
    int first, count;                /* their place among all of a model's weights */
} MapWeights;

typedef struct {
    MapShape shape;
    int outputs;
    Pattern jacobian;
    Pattern hessian; /* the lower triangle, for the weighted sum of the outputs */
    /* inputs -> outputs */
    Kernel evaluate;
    /* inputs, and at order 2 a weight per output -> outputs, the Jacobian's entries, the Hessian's */
    Kernel differentiate;
    /* The same, but it leaves the Hessian's rows alone. Only a map whose Hessian is costly has one. */
    Kernel linearize;
    /* May be NULL. Soon after it says to stop, the map does no more work and gives NaN. So does any that is
     * made of this one, so a long batch ends promptly. */
    const Monitor *monitor;
    const struct Composer *composition; /* NULL unless a Composer made it */
    MapWeights weights;
    bool reverse_only; /* see map_reverse_only() */
    bool may_jump;     /* its equations have switches */
} Map;

/* The map that computes nodes of a graph. It lives in the graph's arena. */
Map *map_from_graph(Graph *graph, MapShape shape, const Node *outputs, int count);

/* For a map made by hand: gives it every entry that its shape allows. */
void map_make_dense(Arena *arena, Map *map);

/* A copy for compositions that only a Pullback will differentiate. Any that calls it gets no patterns and no
 * `differentiate`, which cost the square of the variables, and passes that on to its own callers. */
const Map *map_reverse_only(Arena *arena, const Map *map);

/* A map of order 1, passed off as one of order 2 whose Hessian is that of `cost`, weighted as the last output
 * is: the Gauss-Newton approximation. `cost` has one output, and the same inputs or the first so many. */
const Map *map_with_curvature(Arena *arena, const Map *map, const Map *cost);

/* The cheapest kernel that gives the Jacobian. */
static inline Kernel map_linearizer(const Map *map) {
    return map->linearize.run ? map->linearize : map->differentiate;
}

/* How many rows `differentiate` reads and writes. */
static inline int map_derivative_inputs(const Map *map) {
    return map->shape.inputs + (map->shape.order == 2 ? map->outputs : 0);
}

static inline int map_derivative_outputs(const Map *map) {
    return map->outputs + map->jacobian.count + map->hessian.count;
}
