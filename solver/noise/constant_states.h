/* A linearised model's constant states, which are the parameters that differ between trajectories. The filter
 * estimates them about fixed values, one set for each stretch: its own early estimates are wild.
 *
 * A `path` has the states at each node. */
#pragma once

#include "noise/linearized.h"

/* Linearises each stretch about the values at its last node. */
void constants_adopt(const Linearized *model, const double *path);
/* Writes, at each stretch's last node, the values that are this share of the way there from those in use, and
 * within bounds. Returns the largest move, over its state's scale. */
double constants_approach(const Linearized *model, const double *scales, double share, double *path);
/* Writes the values of each stretch's last node at all the others. */
void constants_spread(const Linearized *model, double *path);
/* A copy of the states' scales, in which a constant one's follows the values in use. */
const double *constants_scales(Arena *arena, const Linearized *model, const double *scales);
