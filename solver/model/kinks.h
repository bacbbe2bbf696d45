/* Two ways to be rid of the kinks of abs, min and max, on which Newton's method cannot settle. */
#pragma once

#include "model/scenario.h"

/* Whether any abs, min or max depends on a state or a control. */
bool system_has_kinks(const System *system);

/* `sizes` has an entry per node of the system's graph. Raises each kink's to how far a point, which has a
 * value per symbol, is from it. */
void system_measure_kinks(Arena *arena, const System *system, const double *point, double *sizes);

/* A copy in which |a| is sqrt(a^2 + width^2), and min and max likewise; with no `sizes`, a plain copy. Each
 * width is `share` of its size, or of 1 if that is 0. */
System *system_smoothed(Arena *arena, const System *system, const double *sizes, double share);

/* The scenario's system, with the convex kinks that are terms of its costs turned into soft constraints: w|a|
 * is the price of missing w a == 0. That is exact for the terminal cost. It is for the running cost where the
 * term is constant over a step, which takes `held` controls and a fixed horizon. */
const System *system_lift_kinks(Arena *arena, const Scenario *scenario, bool held);
