/* From the texts of constraints to their values and ranges. */
#pragma once

#include "model/system.h"
#include "parse/parse.h"

/* "a <= x <= b" is one constraint if a and b are numbers. Otherwise its halves are two, and `count` grows.
 * `penalties` may be NULL. A `terminal` one may not use controls. Errors' paths start at the item. */
bool relations_parse(const System *system, const Scope *scope, const char **texts, const double *penalties,
                     int *count, bool terminal, Constraint **parsed, Error *error);
