#include "filter/fitted_noise.h"

#include "filter/belief.h"

double fitted_sensor_noise(const Model *model, const System *system, int channel) {
    const int output = channel - system->spec.state_count;
    const char *name = output < 0 ? system->spec.states[channel].name : system->spec.outputs[output].name;
    const int index =
        model ? names_find(NAMES(model->noise.measurement, model->noise.measurement_count), name) : -1;
    return index < 0 ? NAN : model->noise.measurement[index].value;
}

/* Through a root, so that it is positive semidefinite whatever the document held. */
static double *correlations_of(Arena *arena, NoiseLevels noise) {
    const int count = noise.process_count;
    double *root = NEW(arena, double, (size_t)count *count),
           *matrix = NEW(arena, double, (size_t)count *count);
    for (int i = 0; i < count; i++)
        matrix[i * count + i] = 1;
    if (noise.correlation) {
        covariance_root(count, noise.correlation, root);
        covariance_transform(count, root, matrix, 0, RESERVE(arena, double, (size_t)count *count));
    }
    return matrix;
}

double *fitted_process_covariance(Arena *arena, const Model *model, const System *system, int stride) {
    if (!model || model->noise.process_count == 0)
        return NULL;
    const NamedValue *levels = model->noise.process;
    const int count = model->noise.process_count;
    double *covariance = NEW(arena, double, (size_t)stride *stride);
    const ArenaMark mark = arena_mark(arena);
    const double *correlations = correlations_of(arena, model->noise);
    int *states = RESERVE(arena, int, count);
    for (int i = 0; i < count; i++)
        states[i] = names_find(system_states(system), levels[i].name);
    for (int i = 0; i < count; i++)
        for (int j = 0; states[i] >= 0 && j < count; j++)
            if (states[j] >= 0)
                covariance[states[i] * stride + states[j]] =
                    levels[i].value * levels[j].value * correlations[i * count + j];
    arena_rewind(arena, mark);
    return covariance;
}

double fitted_state_scale(const Model *model, const System *system, int state) {
    const Network *network = model_network(model);
    if (!network || network->output_count == 0 || !network->data_min)
        return 0;
    const int index =
        names_find(NAMES(network->states, network->state_count), system->spec.states[state].name);
    return index < 0 ? 0 : (network->data_max[index] - network->data_min[index]) / 2;
}
