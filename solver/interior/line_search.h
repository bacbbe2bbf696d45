/* The filter line search of the interior-point method. */
#pragma once

#include "interior/step.h"

/* Takes a step, and finds the derivatives at its end. False if no length is acceptable. */
bool interior_search_line(Interior *interior, Centering centering);

FilterEntry interior_filter_entry(const Interior *interior, double cost, double log_sum, Norms violation);
bool interior_filter_accepts(const Interior *interior, FilterEntry entry);
/* Bars a return to the present point. */
void interior_filter_add(Interior *interior);
