/* Wires maps together into a new map. Its derivatives follow from theirs, by chain_rule.h. */
#pragma once

#include "expr/compose_record.h"

Composer *composer_create(Arena *arena, MapShape shape);
/* Promises that derivatives will be read only from the first so many lanes. The others' may then be left
 * unwritten. */
void composer_limit_points(Composer *composer, int points);
/* A new array of the input wires, which the caller may change. */
Wire *composer_inputs(const Composer *composer);
Wire composer_constant(Composer *composer, double value);
Wire composer_sum(Composer *composer, const WeightedWire *terms, int count);
Wire composer_add(Composer *composer, Wire a, Wire b);
Wire composer_multiply(Composer *composer, Wire a, Wire b);

/* Returns the first of the map's consecutive outputs. The map has the composer's order, and only its
 * variables may be given wires that depend on the composer's. */
Wire composer_call(Composer *composer, const Map *map, const Wire *arguments);
/* Wires for nodes of a graph whose inputs are the composer's. */
void composer_express(Composer *composer, Graph *graph, const Node *nodes, int count, Wire *wires);
bool composer_varies(const Composer *composer, Wire wire);

Map *composer_finish(Composer *composer, const Wire *outputs, int count);
