/* What the search for events needs to know of a table. */
#pragma once

#include "expr/interval.h"
#include "table/lookup.h"

/* Bounds on its values over a box. They are infinite if that holds many knots. */
Interval table_enclose(const Lookup *lookup, const Interval *box);

/* Whether integrating across a knot, in steps of `reach` along the axis, might miss something. Not so for
 * most knots of a fine table of a smooth function. `height` is table_height(). */
bool table_is_abrupt(const LookupTable *table, int axis, int knot, double reach, double height);
/* The range of its values at the knots. */
double table_height(const LookupTable *table);
