/* The chain rule of chain_rule.h as matrix products, one point at a time, for compositions whose derivatives
 * are large and dense. A tape would need a term for every multiplication. */
#pragma once

#include "expr/compose_record.h"

/* Fills in the map's patterns and derivatives, if the products cost less than `share` times what the tape
 * would. Otherwise it returns false, and has allocated nothing. */
bool chain_by_matrices(Map *map, double share);
