#include "train/black_box.h"

#include "model/compile.h"

static const char **copy_names(Arena *arena, Names names) {
    const char **copy = NEW(arena, const char *, names.count);
    for (int i = 0; i < names.count; i++)
        copy[i] = names_at(names, i);
    return copy;
}

static bool is_taken(const System *system, const char *name) {
    return names_find(system_controls(system), name) >= 0 || names_find(system_settings(system), name) >= 0 ||
           names_find(system_outputs(system), name) >= 0;
}

/* x1, x2 and so on; or if any of those is taken, x_1, x_2. */
static const char **name_states(Arena *arena, const System *system, int order) {
    const char **names = NEW(arena, const char *, order), *prefix = "x";
    for (int i = 0; i < order; i++) {
        names[i] = arena_printf(arena, "%s%d", prefix, i + 1);
        if (is_taken(system, names[i])) {
            prefix = arena_printf(arena, "%s_", prefix);
            i = -1;
        }
    }
    return names;
}

Network black_box_shape(Arena *arena, const System *system, int order) {
    const SystemSpec *spec = &system->spec;
    Network network = {.states = order ? name_states(arena, system, order)
                                       : copy_names(arena, system_states(system)),
                       .controls = copy_names(arena, system_controls(system)),
                       .inputs = copy_names(arena, NAMES(spec->inputs, spec->input_count)),
                       .outputs = NEW(arena, const char *, spec->output_count),
                       .state_count = order ? order : spec->state_count,
                       .control_count = spec->control_count,
                       .input_count = spec->input_count};
    for (int i = 0; i < spec->output_count; i++)
        if (system_output_is_learned(system, i))
            network.outputs[network.output_count++] = spec->outputs[i].name;
    return network;
}

static bool has_same_states(const System *system, const Network *network) {
    bool same = network->state_count == system->spec.state_count;
    for (int i = 0; same && i < network->state_count; i++)
        same = names_find(system_states(system), network->states[i]) >= 0;
    return same;
}

const System *black_box_system(Arena *arena, const System *system, const Network *network, Error *error) {
    if (!has_same_states(system, network)) {
        SystemSpec spec = *system->written;
        spec.states = NEW(arena, Variable, network->state_count);
        spec.state_count = network->state_count;
        for (int i = 0; i < spec.state_count; i++)
            spec.states[i] = variable_named(network->states[i]);
        system = system_compile(arena, &spec, error);
    }
    return system ? system_with_network(arena, system, network, error) : NULL;
}
