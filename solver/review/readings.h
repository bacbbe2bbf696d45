/* What a fitted model says that the sensors read. */
#pragma once

#include "fit/flow.h"

/* At some rows of the flow's records, from their `states`. Both have one row after another, from the first of
 * those. */
void readings_at_rows(const Flow *flow, const double *parameters, Span rows, const double *states,
                      double *readings);

/* Along a path through the flow's records, laid out as the measurements of other records of the same log. NAN
 * in the rows that the flow does not have. */
double *readings_for(Arena *arena, const Records *records, const Flow *flow, const double *parameters,
                     const double *path);
