#include "simulation/wiring.h"

const char *wiring_channel_name(const System *system, int channel) {
    const int n = system->spec.state_count;
    return channel < n ? names_at(system_states(system), channel)
                       : names_at(system_outputs(system), channel - n);
}

/* The channel of `other` with the name of this one. */
static int counterpart(const System *system, int channel, const System *other) {
    const char *name = wiring_channel_name(system, channel);
    const int state = names_find(system_states(other), name),
              output = names_find(system_outputs(other), name);
    return state >= 0 ? state : output >= 0 ? other->spec.state_count + output : NOT_MEASURED;
}

/* How many of the controller's first so many channels the plant has too. */
static int count_shared(const System *controller, int channels, const System *plant) {
    int count = 0;
    for (int i = 0; i < channels; i++)
        count += counterpart(controller, i, plant) != NOT_MEASURED;
    return count;
}

static bool check_has_controls(const System *system, const char *role, const System *other,
                               const char *other_role, Error *error) {
    for (int i = 0; i < other->spec.control_count; i++)
        if (names_find(system_controls(system), other->spec.controls[i].name) < 0)
            return error_invalid(error, "system",
                                 "the %s lacks the %s's control '%s'; give both the same controls", role,
                                 other_role, other->spec.controls[i].name);
    return true;
}

bool wiring_check(const System *controller, const char *role, const System *plant, const bool *measured,
                  Error *error) {
    if (!check_has_controls(plant, "plant", controller, role, error) ||
        !check_has_controls(controller, role, plant, "plant", error))
        return false;
    if (!measured)
        return count_shared(controller, wiring_channel_count(controller), plant) > 0 ||
               error_invalid(error, "system",
                             "the plant shares no state or output with the %s, so nothing can be "
                             "measured; give one of them an output with a name from the other",
                             role);
    for (int i = 0; i < wiring_channel_count(plant); i++)
        if (measured[i] && counterpart(plant, i, controller) == NOT_MEASURED)
            return error_invalid(error, "measured",
                                 "the %s has no state or output '%s'; what is measured must be "
                                 "common to both",
                                 role, wiring_channel_name(plant, i));
    return true;
}

bool wiring_measures(const System *controller, const System *plant, const bool *measured, int channel) {
    if (measured)
        return measured[channel];
    const int n = controller->spec.state_count, own = counterpart(plant, channel, controller);
    return own != NOT_MEASURED && (own < n || count_shared(controller, n, plant) < n);
}

Wiring wiring_create(Arena *arena, const System *controller, const System *plant, const bool *measured) {
    const int channels = wiring_channel_count(controller);
    const Wiring wiring = {NEW(arena, int, plant->spec.control_count), NEW(arena, int, channels)};
    for (int i = 0; i < plant->spec.control_count; i++)
        wiring.controls[i] = names_find(system_controls(controller), plant->spec.controls[i].name);
    for (int i = 0; i < channels; i++) {
        const int sensor = counterpart(controller, i, plant);
        wiring.sensors[i] = sensor != NOT_MEASURED && wiring_measures(controller, plant, measured, sensor)
                                ? sensor
                                : NOT_MEASURED;
    }
    return wiring;
}
