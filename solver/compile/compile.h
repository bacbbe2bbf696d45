/* From a system as the user wrote it to one that can be used. */
#pragma once

#include "model/model.h"

/* Checks everything but the types of the fields. Errors' paths start inside the system ("/dynamics/v"). The
 * system keeps pointing at the spec's arrays and strings. */
System *system_compile(Arena *arena, const SystemSpec *spec, Error *error);

/* A compiled system again, with a network's dead times among its delays, and with that network's outputs, at
 * their present weights, in place of the learned ones. Those are NaN if it has no weights yet. The network
 * may be NULL, and must last. This is the system itself if nothing would change. */
const System *system_with_network(Arena *arena, const System *system, const Network *network, Error *error);
/* The same for any model, or NULL. Its functions take the place of the unknown ones, and its tables that of
 * the system's. The numbers of those that are `variable`, or that its parameters name, become the last
 * settings. */
const System *system_with_model(Arena *arena, const System *system, const Model *model, Error *error);
/* The same, but all its functions are variable, and in a network's outputs the weights are further settings.
 * So a plan has derivatives in them, and the system serves any model of that shape. */
const System *system_with_variable_weights(Arena *arena, const System *system, const Model *model,
                                           Error *error);
