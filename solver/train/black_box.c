#include "train/black_box.h"

#include "base/blas.h"
#include "base/rows.h"
#include "compile/compile.h"
#include "data/windows.h"
#include "network/network_map.h"

/* A horizon spans at least so many of the log's intervals, and at most this share of its longest trajectory,
 * beyond which a slow mode is more drift than dynamics. */
static const double FEWEST_INTERVALS = 20, MOST_OF_RUN = 0.25;
static const double SETTLING_TIMES = 3; /* time constants, after which 5% of a step is left */
/* Of the fastest mode's time, so that Euler's step shifts no decay that matters. */
static const double SHORT_STEP = 1e-5;
/* The norm of the power 2^40 gives the spectral radius, by Gelfand's formula. */
enum { SQUARINGS = 40 };

static const char **copy_names(Arena *arena, Names names) {
    const char **copy = NEW(arena, const char *, names.count);
    for (int i = 0; i < names.count; i++)
        copy[i] = names_at(names, i);
    return copy;
}

static bool is_taken(const SystemSpec *spec, const char *name) {
    return names_find(NAMES(spec->controls, spec->control_count), name) >= 0 ||
           names_find(NAMES(spec->inputs, spec->input_count), name) >= 0 ||
           names_find(NAMES(spec->outputs, spec->output_count), name) >= 0;
}

/* x1, x2 and so on; or if the system has other things of such a name, x_1, x_2. */
static const char **state_names(Arena *arena, const SystemSpec *spec, int order) {
    const char **names = NEW(arena, const char *, order), *prefix = "x";
    for (int i = 0; i < order; i++) {
        names[i] = arena_printf(arena, "%s%d", prefix, i + 1);
        if (is_taken(spec, names[i])) {
            prefix = arena_printf(arena, "%s_", prefix);
            i = -1;
        }
    }
    return names;
}

const System *black_box_of_log(Arena *arena, LogRoles roles, bool discrete, Error *error) {
    SystemSpec spec = {.discrete = discrete,
                       .states = NEW(arena, Variable, 1),
                       .controls = NEW(arena, Variable, roles.controls.count),
                       .state_count = 1,
                       .control_count = roles.controls.count,
                       .inputs = NEW(arena, NamedValue, roles.inputs.count),
                       .input_count = roles.inputs.count,
                       .outputs = NEW(arena, NamedText, roles.measured.count),
                       .output_count = roles.measured.count,
                       .horizon = {NAN, NAN, NAN}};
    for (int i = 0; i < spec.control_count; i++)
        spec.controls[i] = variable_named(names_at(roles.controls, i));
    for (int i = 0; i < spec.input_count; i++)
        spec.inputs[i].name = names_at(roles.inputs, i);
    for (int i = 0; i < spec.output_count; i++)
        spec.outputs[i].name = names_at(roles.measured, i);
    spec.states[0] = variable_named(*state_names(arena, &spec, 1));
    spec.states[0].hidden = true;
    return system_compile(arena, &spec, error);
}

Network black_box_shape(Arena *arena, const System *system, int order) {
    const SystemSpec *spec = &system->spec;
    Network network = {.states =
                           order ? state_names(arena, spec, order) : copy_names(arena, system_states(system)),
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
        for (int i = 0; i < spec.state_count; i++) {
            spec.states[i] = variable_named(network->states[i]);
            spec.states[i].hidden = true;
        }
        system = system_compile(arena, &spec, error);
    }
    return system ? system_with_network(arena, system, network, error) : NULL;
}

/* It overwrites the matrix. */
static double log_spectral_radius(Arena *arena, double *matrix, int n) {
    double *squared = RESERVE(arena, double, (size_t)n *n), sum = 0;
    for (int k = 0; k < SQUARINGS; k++) {
        const double norm = cblas_dnrm2(n * n, matrix, 1);
        if (norm == 0)
            return -INFINITY;
        sum += ldexp(log(norm), -k);
        WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1 / square(norm),
                                     matrix, n, matrix, n, 0, squared, n));
        row_copy(matrix, squared, n * n);
    }
    return sum;
}

/* The slowest rate at which the network's linearisation at its operating point decays; 0 if it does not. */
static double slowest_decay(Arena *arena, const Network *network, bool discrete) {
    const int n = network->state_count, width = network_width(network);
    const Map *map = network_map(arena, network, n, 1);
    Rows point = rows_create(arena, width, LANE_BLOCK),
         results = rows_create(arena, map_derivative_outputs(map), LANE_BLOCK);
    for (int i = 0; i < width; i++)
        row_fill(point[i], LANE_BLOCK, given_at(network->input_offset, i, 0));
    kernel_run(map->differentiate, point, results, LANE_BLOCK);
    double *step = NEW(arena, double, (size_t)n *n);
    for (int i = 0; i < n * n; i++)
        step[i] = results[map->outputs + i][0];
    const double length = discrete ? 1 : SHORT_STEP / cblas_dnrm2(n * n, step, 1);
    for (int i = 0; !discrete && i < n * n; i++)
        step[i] = length * step[i] + (i % (n + 1) == 0);
    return greater(-log_spectral_radius(arena, step, n) / length, 0);
}

/* The median, which a pause does not move. */
static double usual_interval(Arena *arena, const Records *records) {
    Times intervals = {RESERVE(arena, double, records->rows), 0, records->rows};
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first + 1; row < run->end; row++)
            if (records->time[row] > records->time[row - 1])
                intervals.items[intervals.count++] = records->time[row] - records->time[row - 1];
    times_sort(intervals);
    return intervals.count ? intervals.items[intervals.count / 2] : 1;
}

double black_box_horizon(Arena *arena, const Network *network, const Records *records) {
    const double interval = usual_interval(arena, records), longest = interval * windows_longest_run(records);
    double dead_time = 0;
    for (int i = 0; i < network_width(network); i++)
        dead_time = greater(dead_time, network_dead_time(network, i));
    const double settling = SETTLING_TIMES / slowest_decay(arena, network, records->system->spec.discrete);
    const double horizon =
        dead_time + greater(lesser(settling, MOST_OF_RUN * longest), FEWEST_INTERVALS * interval);
    const double digits = 1 - floor(log10(horizon)); /* so that it has two */
    return digits > 0 ? ceil(horizon * pow(10, digits)) / pow(10, digits)
                      : ceil(horizon / pow(10, -digits)) * pow(10, -digits);
}

/* The values of one of the network's inputs: as measured, or else as fitted. */
static Moments describe_input(const Records *records, const double *path, int symbol) {
    const System *system = records->system;
    for (int i = 0; i < records->channel_count; i++)
        if (records->channels[i].state == symbol)
            return moments_of(records->measured + i, records->rows, records->channel_count);
    for (int i = 0; i < records->forcing_count; i++)
        if (records->forcing_symbols[i] == symbol)
            return moments_of(records->forcing + i, records->rows, records->forcing_count);
    const int n = system->spec.state_count;
    return symbol < n ? moments_of(path + symbol, records->rows, n)
                      : moments_of(&system->settings[symbol - system->first_setting].value, 1, 1);
}

void black_box_set_range(Arena *arena, const Moments *inputs, const Network *earlier, Network *network) {
    const int width = network_width(network);
    network->data_min = NEW(arena, double, width);
    network->data_max = NEW(arena, double, width);
    for (int i = 0; i < width; i++) {
        Moments values = inputs[i];
        if (earlier && earlier->data_min) {
            moments_add(&values, earlier->data_min[i]);
            moments_add(&values, earlier->data_max[i]);
        }
        network->data_min[i] = values.min;
        network->data_max[i] = values.max;
    }
}

void black_box_remember_range(Arena *arena, const Records *records, const double *path,
                              const Network *earlier, Network *network) {
    Moments *inputs = NEW(arena, Moments, network_width(network));
    for (int i = 0; i < network_width(network); i++)
        inputs[i] = describe_input(records, path, network_symbol(network, records->system, i));
    black_box_set_range(arena, inputs, earlier, network);
}

bool black_box_may_delay(const System *system) {
    const SystemSpec *spec = system->written;
    return spec->phase_count == 0 && !(spec->horizon.min < spec->horizon.max);
}
