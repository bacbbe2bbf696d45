/* A system that has no equations: a model supplies its dynamics, and any outputs that have no expression. */
#pragma once

#include "model/model.h"

/* A network with the system's names and nothing else: no weights, scales or dead times. Its inputs are all
 * the system's, and its outputs the learned ones. If `order` is not 0, it has so many states of its own, x1
 * and so on, whose names avoid the system's others. */
Network black_box_shape(Arena *arena, const System *system, int order);

/* A compiled system again, for a network: with that one's states if they are not its own, and as
 * system_with_network() makes it. Records must be read afresh for it, unless only weights have changed. */
const System *black_box_system(Arena *arena, const System *system, const Network *network, Error *error);
