/* How a controller, or a learner, is connected to a plant that is another system: by the names that they
 * share. A system's channels are its states, then its outputs. */
#pragma once

#include "model/scenario.h"

enum { NOT_MEASURED = -1 };

typedef struct {
    int *controls; /* per control of the plant: the controller's */
    int *sensors;  /* per channel of the controller: the plant's, or NOT_MEASURED */
} Wiring;

static inline int wiring_channel_count(const System *system) {
    return system->spec.state_count + system->spec.output_count;
}

const char *wiring_channel_name(const System *system, int channel);

static inline const double *wiring_channel_values(const System *system, const Trajectory *path, int channel) {
    const int output = channel - system->spec.state_count;
    return output < 0 ? path->states + (size_t)channel * path->nodes
                      : path->outputs + (size_t)output * path->nodes;
}

/* `measured` is per channel of the plant. NULL stands for the controller's states if the plant has them all,
 * and else for every channel that they share. Errors' paths are the plant's, and they call the controller by
 * its `role`. */
bool wiring_check(const System *controller, const char *role, const System *plant, const bool *measured,
                  Error *error);
/* Whether that channel of the plant reaches the controller. */
bool wiring_measures(const System *controller, const System *plant, const bool *measured, int channel);
/* Of systems that passed the check. */
Wiring wiring_create(Arena *arena, const System *controller, const System *plant, const bool *measured);
