#include "data/known_starts.h"

#include "base/rows.h"

/* Of a trajectory's own span. One that begins later than this is taken for a part of a longer run. */
static const double LONGEST_GAP = 0.5;

struct KnownStarts {
    const Records *records;
    const Map *map; /* with the inputs of the flow's sensor, and an output per state */
    Rows inputs, results;
    int states, parameters;
    bool *opens;   /* per row: it is a trajectory's first, at time 0 */
    bool *fitted;  /* per state: its start depends on a parameter */
    int *channels; /* per state, or -1 */
    double *sensitivity;
};

KnownStarts *known_starts_create(Arena *arena, const Records *records, const Binding *binding) {
    const System *system = records->system;
    if (!system->starts || binding->network || binding->shape.order == 0)
        return NULL;
    const int n = system->spec.state_count;
    const Map *map = binding_compile(binding, system->starts, n);
    KnownStarts *known = NEW(arena, KnownStarts, 1);
    *known = (KnownStarts){records,
                           map,
                           rows_create(arena, map->shape.inputs, LANE_BLOCK),
                           rows_create(arena, map_derivative_outputs(map), LANE_BLOCK),
                           n,
                           map->shape.variables - n,
                           NEW(arena, bool, records->rows),
                           NEW(arena, bool, n),
                           RESERVE(arena, int, n),
                           RESERVE(arena, double, (size_t)n * map->shape.variables)};
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        known->opens[run->first] = records->time[run->first] == 0;
    for (int i = 0; i < map->jacobian.count; i++)
        known->fitted[map->jacobian.items[i].row] = true;
    for (int i = 0; i < n; i++)
        known->channels[i] =
            names_find(NAMES(records->channels, records->channel_count), system->spec.states[i].name);
    return known;
}

static bool is_known(const KnownStarts *known, int row, int state) {
    const Variable *variable = &known->records->system->spec.states[state];
    const int channel = known->channels[state];
    return (variable->start || !isnan(variable->initial)) &&
           (known->fitted[state] || channel < 0 || isnan(records_measured(known->records, row)[channel]));
}

/* The time, which is the last input, stays 0. */
static void evaluate(const KnownStarts *known, int row) {
    const Records *records = known->records;
    for (int i = 0; i < records->forcing_count; i++)
        row_fill(known->inputs[known->map->shape.variables + i], LANE_BLOCK,
                 records_forcing(records, row)[i]);
    kernel_run(known->map->differentiate, known->inputs, known->results, LANE_BLOCK);
}

void known_starts_write(const KnownStarts *known, int row, const double *parameters, double *states) {
    if (!known->opens[row])
        return;
    for (int i = 0; i < known->parameters; i++)
        row_fill(known->inputs[known->states + i], LANE_BLOCK, parameters[i]);
    evaluate(known, row);
    const Variable *variables = known->records->system->spec.states;
    for (int i = 0; i < known->states; i++)
        if (is_known(known, row, i))
            states[i] = variables[i].start ? *known->results[i] : variables[i].initial;
}

const double *known_starts_sensitivity(const KnownStarts *known, int row, const double *usual) {
    if (!known->opens[row])
        return usual;
    const Map *map = known->map;
    const size_t width = (size_t)map->shape.variables;
    evaluate(known, row);
    row_copy(known->sensitivity, usual, known->states * width);
    for (int i = 0; i < known->states; i++)
        if (is_known(known, row, i))
            row_clear(known->sensitivity + i * width, width);
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        known->sensitivity[entry.row * width + entry.column - known->states] =
            *known->results[map->outputs + i];
    }
    return known->sensitivity;
}

static bool needs_start(Arena *arena, const Records *records, const int *fitted, int count) {
    const System *system = records->system;
    bool *symbols = NEW(arena, bool, system->symbol_count);
    for (int i = 0; i < count; i++)
        symbols[system->first_setting + fitted[i]] = true;
    const bool *depends = graph_dependents(arena, system->graph, symbols);
    for (int i = 0; i < system->spec.state_count; i++) {
        const Variable *state = &system->spec.states[i];
        if (state->start && (depends[system->starts[i]] ||
                             names_find(NAMES(records->hidden, records->hidden_count), state->name) >= 0))
            return true;
    }
    return false;
}

void known_starts_add_rows(Arena *arena, Records *records, const int *fitted, int count) {
    if (!records->system->starts || !needs_start(arena, records, fitted, count))
        return;
    const Records given = *records;
    records_allocate(arena, records, (size_t)given.rows + given.run_count, (size_t)given.run_count);
    for (const Span *run = given.runs; run < given.runs + given.run_count; run++) {
        const double first = given.time[run->first];
        const bool late = first > 0 && first <= LONGEST_GAP * (given.time[run->end - 1] - first);
        if (late) {
            const int row = records->rows;
            records_append(records, &given, run->first, true);
            records->time[row] = 0;
            row_fill(records->measured + (size_t)row * records->channel_count, records->channel_count, NAN);
        }
        for (int row = run->first; row < run->end; row++)
            records_append(records, &given, row, row == run->first && !late);
    }
}
