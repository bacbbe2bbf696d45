/* A composition as it was recorded (compose.c), for differentiating (chain_rule.c). */
#pragma once

#include "expr/compose.h"
#include "expr/tape.h"

/* A call if it has a map, a sum if it has terms, else a constant. */
typedef struct {
    Wire result; /* the first, for a call */
    const Map *map;
    const Wire *arguments;
    const WeightedWire *terms;
    int term_count;
    double constant;
} Link;

struct Composer {
    Arena *arena;
    MapShape shape;
    LIST(Link) links;
    LIST(bool) varies; /* per wire */
    const Map *product;
    const Monitor *monitor; /* of its parts */
};

/* Emits every link on a tape and returns the wires' values. With no `calls`, the maps are only evaluated.
 * Otherwise they are differentiated, and `calls` holds, per link, the first result of that call: either the
 * caller has emitted it already, or it is VALUE_ZERO and is emitted here, without weights. */
Value *composer_emit_values(const Composer *composer, TapeBuilder *builder, Value *calls);
/* A call's arguments, with room after them for its weights. */
Value *composer_arguments(const Composer *composer, const Link *link, const Value *values);

/* Fills in the map's patterns and its `differentiate`. */
void composer_differentiate(const Composer *composer, const Wire *outputs, Map *map);
