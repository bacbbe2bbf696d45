/* Standard errors of fitted parameters. */
#pragma once

#include "fit/estimate.h"

/* Writes a standard error per parameter, allowing for the unknown start states. It is infinite for one that
 * the data cannot tell apart from the others, and NAN for all if the monitor stops the work. */
void uncertainty_assess(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                        double *standard_errors);
