#include "data/known_starts.h"

#include "base/rows.h"

/* Of a trajectory's own span. One that begins later than this is taken for a part of a longer run. */
static const double LONGEST_GAP = 0.5;

struct KnownStarts {
    const Records *records;
    const bool *known;
    const Map
        *map; /* with the inputs of the flow's sensor, and an output per state; NULL for numbers alone */
    Rows inputs, results;
    int states, parameters;
    double *declared;
    double *slopes; /* per trajectory, the entries of the map's Jacobian */
    double *sensitivity;
};

static const bool *unmeasured_at_zero(Arena *arena, const Records *records) {
    const SystemSpec *spec = &records->system->spec;
    const size_t n = (size_t)spec->state_count;
    bool *known = NEW(arena, bool, (n * records->run_count));
    for (int run = 0; run < records->run_count; run++) {
        const int row = records->runs[run].first;
        for (size_t i = 0; records->time[row] == 0 && i < n; i++)
            known[run * n + i] = start_is_declared(&spec->states[i]);
        for (int i = 0; i < records->channel_count; i++)
            if (records->channels[i].state != NOT_A_STATE && !isnan(records_measured(records, row)[i]))
                known[run * n + records->channels[i].state] = false;
    }
    return known;
}

KnownStarts *known_starts_create(Arena *arena, const Records *records, const Binding *binding,
                                 const bool *known) {
    const System *system = records->system;
    if (binding->shape.order == 0 || (!known && (!system->starts || binding->network)))
        return NULL;
    const int n = system->spec.state_count;
    KnownStarts starts = {records,
                          known ? known : unmeasured_at_zero(arena, records),
                          .states = n,
                          .parameters = binding->shape.variables - n,
                          .declared = RESERVE(arena, double, n),
                          .sensitivity = RESERVE(arena, double, (size_t)n * binding->shape.variables)};
    if (system->starts) {
        const Map *map = starts.map = binding_compile(binding, system->starts, n);
        starts.inputs = rows_create(arena, map->shape.inputs, LANE_BLOCK);
        starts.results = rows_create(arena, map_derivative_outputs(map), LANE_BLOCK);
        starts.slopes = NEW(arena, double, (size_t)records->run_count * map->jacobian.count);
    }
    return COPY(arena, KnownStarts, &starts, 1);
}

/* The time, which is the last input, stays 0. */
static void evaluate(const KnownStarts *known, int run, const double *parameters, const double *states) {
    const Records *records = known->records;
    const Map *map = known->map;
    for (int i = 0; i < map->shape.variables; i++)
        row_fill(known->inputs[i], LANE_BLOCK, i < known->states ? states[i] : parameters[i - known->states]);
    for (int i = 0; i < records->forcing_count; i++)
        row_fill(known->inputs[map->shape.variables + i], LANE_BLOCK,
                 records_forcing(records, records->runs[run].first)[i]);
    kernel_run(map->differentiate, known->inputs, known->results, LANE_BLOCK);
    for (int i = 0; i < map->jacobian.count; i++)
        known->slopes[(size_t)run * map->jacobian.count + i] = *known->results[map->outputs + i];
}

const double *known_starts_declared(const KnownStarts *known, int run, const double *parameters,
                                    const double *states) {
    const Variable *variables = known->records->system->spec.states;
    if (known->map)
        evaluate(known, run, parameters, states);
    for (int i = 0; i < known->states; i++)
        known->declared[i] = variables[i].start ? *known->results[i] : variables[i].initial;
    return known->declared;
}

/* Of the states that are marked; of all, if that is NULL. */
static void write_slopes(const KnownStarts *known, int run, const bool *marks, double *slopes) {
    const size_t width = (size_t)known->states + known->parameters;
    for (int i = 0; i < known->states; i++)
        if (!marks || marks[i])
            row_clear(slopes + i * width, width);
    for (int i = 0; known->map && i < known->map->jacobian.count; i++) {
        const Entry entry = known->map->jacobian.items[i];
        const int column =
            entry.column < known->states ? known->parameters + entry.column : entry.column - known->states;
        if (!marks || marks[entry.row])
            slopes[entry.row * width + column] = known->slopes[(size_t)run * known->map->jacobian.count + i];
    }
}

void known_starts_slopes(const KnownStarts *known, int run, double *slopes) {
    write_slopes(known, run, NULL, slopes);
}

int known_starts_count(const KnownStarts *known, int row) {
    const int run = records_run_of(known->records, row);
    int count = 0;
    for (int i = 0; row == known->records->runs[run].first && i < known->states; i++)
        count += known->known[(size_t)run * known->states + i];
    return count;
}

void known_starts_write(const KnownStarts *known, int row, const double *parameters, double *states) {
    const int run = records_run_of(known->records, row);
    if (row != known->records->runs[run].first)
        return;
    const double *declared = known_starts_declared(known, run, parameters, states);
    for (int i = 0; i < known->states; i++)
        if (known->known[(size_t)run * known->states + i])
            states[i] = declared[i];
}

const double *known_starts_sensitivity(const KnownStarts *known, int row, const double *usual) {
    const int run = records_run_of(known->records, row);
    const size_t n = (size_t)known->states;
    if (row != known->records->runs[run].first)
        return usual;
    row_copy(known->sensitivity, usual, n * (n + known->parameters));
    write_slopes(known, run, known->known + run * n, known->sensitivity);
    return known->sensitivity;
}

static bool is_late(const Records *records, Span run) {
    const double first = records->time[run.first];
    return first > 0 && first <= LONGEST_GAP * (records->time[run.end - 1] - first);
}

bool known_starts_add_rows(Arena *arena, Records *records) {
    const Records given = *records;
    int late = 0;
    for (int run = 0; run < given.run_count; run++)
        late += is_late(&given, given.runs[run]);
    if (late == 0)
        return false;
    records_allocate(arena, records, (size_t)given.rows + late, (size_t)given.run_count);
    for (const Span *run = given.runs; run < given.runs + given.run_count; run++) {
        const bool added = is_late(&given, *run);
        if (added) {
            const int row = records->rows;
            records_append(records, &given, run->first, true);
            records->time[row] = 0;
            row_fill(records->measured + (size_t)row * records->channel_count, records->channel_count, NAN);
        }
        for (int row = run->first; row < run->end; row++)
            records_append(records, &given, row, row == run->first && !added);
    }
    return true;
}
