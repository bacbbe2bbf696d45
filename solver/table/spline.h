/* The coefficients of a cubic table. */
#pragma once

#include "table/axis.h"

/* From the values at so many points, laid out as in a LookupTable. The axes' strides become the
 * coefficients'. */
const double *spline_fit(Arena *arena, Axis *axes, int dimensions, const double *values, int points);
