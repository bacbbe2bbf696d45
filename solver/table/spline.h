/* The coefficients of a cubic table. */
#pragma once

#include "table/table.h"

/* Replaces a table's values with its spline's coefficients, and its strides with theirs. */
void spline_fit(Arena *arena, LookupTable *table);
