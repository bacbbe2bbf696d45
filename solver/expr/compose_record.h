/* A composition as compose.c records it, for chain_rule.c to differentiate. */
#pragma once

#include "expr/map.h"

/* A quantity in the composition. The first wires are its inputs, in order. */
typedef int Wire;

/* coefficient * wire, where the coefficient must not depend on the variables. */
typedef struct {
    Wire coefficient, wire;
} WeightedWire;

/* A call if it has a map, a sum if it has terms, else a constant. */
typedef struct {
    Wire result; /* the first, for a call */
    int term_count;
    const WeightedWire *terms;
    double constant;
    const Map *map;
    const Wire *arguments;
    /* If set, it takes the place of the map's Jacobian: from the outputs' adjoints to the inputs'. */
    const Kernel *backward;
} Link;

typedef struct Composer {
    Arena *arena;
    MapShape shape;
    LIST(Link) links;
    LIST(bool) varies;   /* per wire */
    const Wire *outputs; /* once it is finished */
    const Map *product;
    const Monitor *monitor; /* of its parts */
    int points;             /* see composer_limit_points(); 0 for any number */
    bool reverse_only;      /* as any of its parts is */
} Composer;
