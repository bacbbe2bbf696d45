/* A system that has no equations: a model supplies its dynamics, and any outputs that have no expression. */
#pragma once

#include "data/moments.h"
#include "data/records.h"

typedef struct {
    Names controls, measured, inputs;
} LogRoles;

/* The system of a log alone. Its one state stands in for those that the model will have. */
const System *black_box_of_log(Arena *arena, LogRoles roles, bool discrete, Error *error);

/* A network with the system's names and nothing else: no weights, scales or dead times. Its inputs are all
 * the system's, and its outputs the learned ones. If `order` is not 0, it has so many states of its own. */
Network black_box_shape(Arena *arena, const System *system, int order);

/* A compiled system again, for a network: with that one's states if they are not its own, and as
 * system_with_network() makes it. Records must be read afresh for it, unless only weights have changed. */
const System *black_box_system(Arena *arena, const System *system, const Network *network, Error *error);

/* A horizon for plans with a network that was fitted to these records: about the time in which it settles. */
double black_box_horizon(Arena *arena, const Network *network, const Records *records);

/* Sets a network's data_min and data_max: to cover the values of each input, and the range of an earlier
 * network of the same shape, if that is not NULL. */
void black_box_set_range(Arena *arena, const Moments *inputs, const Network *earlier, Network *network);
/* The same from records, and the states that were fitted at each row. */
void black_box_remember_range(Arena *arena, const Records *records, const double *path,
                              const Network *earlier, Network *network);

/* False if the system's plans would refuse a dead time, so that a model is better off without. */
bool black_box_may_delay(const System *system);
