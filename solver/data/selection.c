#include "data/selection.h"

static const double MARGIN = 0.25; /* of the bounds' width: as far as a plan may leave its data's range */
static const double MIN_FRACTION = 0.05; /* if less than this would be left, the bounds are not the data's */

RowSelection records_select(Arena *arena, const Records *records, const bool *kept) {
    size_t count = 0;
    for (int row = 0; row < records->rows; row++)
        count += kept[row];
    RowSelection selection = {*records, RESERVE(arena, int, count)};
    Records *part = &selection.records;
    records_allocate(arena, part, count, count);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++) {
            if (!kept[row])
                continue;
            selection.origins[part->rows] = row;
            records_append(part, records, row, row == run->first || !kept[row - 1]);
        }
    return selection;
}

/* With the spreads of the selected rows, not those of the whole. */
static Records select_alone(Arena *arena, const Records *records, const bool *kept) {
    Records part = records_select(arena, records, kept).records;
    part.channels = COPY(arena, Channel, records->channels, records->channel_count);
    records_measure_spreads(&part);
    return part;
}

/* The run's first row, if it has no measurement. */
static int first_measured_row(const Records *records, Span run) {
    for (int row = run.first; row < run.end; row++)
        if (records_measured_count(records, row, false) > 0)
            return row;
    return run.first;
}

Records records_head(Arena *arena, const Records *records, int rows, bool waits) {
    bool *kept = RESERVE(arena, bool, records->rows);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        const int first = waits ? first_measured_row(records, *run) : run->first;
        for (int row = run->first; row < run->end; row++)
            kept[row] = row - first < rows;
    }
    return select_alone(arena, records, kept);
}

static bool is_near_bounds(const Records *records, int row) {
    for (int i = 0; i < records->channel_count; i++) {
        if (records->channels[i].state == NOT_A_STATE)
            continue;
        const Variable *state = &records->system->spec.states[records->channels[i].state];
        const double value = records_measured(records, row)[i], margin = MARGIN * (state->max - state->min);
        if (value < state->min - margin || value > state->max + margin)
            return false;
    }
    return true;
}

Records records_near_bounds(Arena *arena, const Records *records) {
    bool *kept = RESERVE(arena, bool, records->rows);
    int transitions = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++) {
            const bool follows = row > run->first && kept[row - 1];
            const bool unmeasured = row > run->first && records_measured_count(records, row, true) == 0;
            kept[row] = unmeasured ? follows : is_near_bounds(records, row);
            transitions += follows && kept[row] && !unmeasured;
        }
    return transitions > MIN_FRACTION * records->rows ? select_alone(arena, records, kept) : *records;
}
