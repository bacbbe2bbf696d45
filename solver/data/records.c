#include "data/records.h"

#include "base/rows.h"
#include "data/moments.h"
#include "model/events.h"

void records_allocate(Arena *arena, Records *records, size_t rows, size_t runs) {
    records->rows = records->run_count = 0;
    records->runs = RESERVE(arena, Span, runs);
    records->time = RESERVE(arena, double, rows);
    records->numbers = RESERVE(arena, int, rows);
    records->origins = records->system->delays.count > 0 ? RESERVE(arena, int, rows) : NULL;
    records->forcing = RESERVE(arena, double, (rows * records->forcing_count));
    records->measured = RESERVE(arena, double, (rows * records->channel_count));
}

void records_append(Records *to, const Records *from, int row, bool starts_run) {
    const size_t at = (size_t)to->rows++;
    if (starts_run)
        to->runs[to->run_count++].first = (int)at;
    to->runs[to->run_count - 1].end = to->rows;
    to->time[at] = from->time[row];
    to->numbers[at] = from->numbers[row];
    if (from->origins)
        to->origins[at] = from->origins[row];
    row_copy(to->forcing + at * to->forcing_count, records_forcing(from, row), to->forcing_count);
    row_copy(to->measured + at * to->channel_count, records_measured(from, row), to->channel_count);
}

void records_measure_spreads(Records *records) {
    for (int i = 0; i < records->channel_count; i++)
        records->channels[i].spread =
            moments_spread(moments_of(records->measured + i, records->rows, records->channel_count));
}

Times records_events(Arena *arena, const Records *records, const double *settings) {
    System system = *records->system; /* of which only the dynamics are integrated */
    system.running_cost = NODE_ZERO;
    system.spec.constraint_count = 0;
    Scenario scenario = scenario_create(arena, &system, settings);
    scenario.horizon = (Horizon){0};
    Arena *scratch = arena_create_child(arena);
    Times all = {0};
    Interval listed = {0, 0}; /* runs mostly cover the same times */
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        const Interval span = {records->time[run->first], records->time[run->end - 1]};
        if (span.min == span.max || (span.min >= listed.min && span.max <= listed.max))
            continue;
        Times events = {0};
        scenario.steps = run->end - run->first - 1;
        events_list(scratch, &scenario, span.min, span.max, &events);
        for (int i = 0; i < events.count; i++)
            *PUSH(arena, all) = events.items[i];
        arena_rewind(scratch, (ArenaMark){0});
        listed = span;
    }
    times_sort(all);
    return all;
}

const char *records_forcing_name(const Records *records, int index) {
    const System *system = records->system;
    const int symbol = records->forcing_symbols[index];
    return symbol < system->first_setting ? system->spec.controls[symbol - system->first_control].name
                                          : system->settings[symbol - system->first_setting].name;
}

int *records_rows_by_number(Arena *arena, const Records *records) {
    int highest = 0;
    for (int row = 0; row < records->rows; row++)
        highest = max_int(highest, records->numbers[row]);
    int *rows = RESERVE(arena, int, highest + 1);
    for (int number = 0; number <= highest; number++)
        rows[number] = -1;
    for (int row = 0; row < records->rows; row++)
        rows[records->numbers[row]] = row;
    return rows;
}

int records_measured_count(const Records *records, int row, bool states_only) {
    int count = 0;
    for (int i = 0; i < records->channel_count; i++)
        count += !isnan(records_measured(records, row)[i]) &&
                 !(states_only && records->channels[i].state == NOT_A_STATE);
    return count;
}

int records_run_of(const Records *records, int row) {
    int low = 0;
    for (int high = records->run_count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (row < records->runs[middle].end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int records_constant_states(const Records *records) {
    int count = 0;
    for (int i = 0; i < records->system->spec.state_count; i++)
        count += records->system->spec.states[i].constant;
    return count;
}
