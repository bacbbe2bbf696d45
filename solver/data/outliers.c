#include "data/outliers.h"

#include <stdlib.h>
#include <string.h>

#include "base/rows.h"
#include "data/spikes.h"

/* Rows by which a spike may follow a lone pulse in the forcing, or most of its changes, and be their effect.
 */
enum { PULSE_LAG = 3, REPEATED_LAG = 20 };
enum { FEWEST_ERRORS = 30 }; /* fewer do not show how large a model's errors usually are */
/* Outliers are the exception. More than this share of a channel is its nature. */
static const double MOST_SHARE = 0.3;
/* Of a spike's height: an error of the model below the first explains it. A bend in the model's own course
 * above the second may be what made it. */
static const double EXPLAINED = 0.5, SHARP = 0.25;

typedef LIST(int) RowList;

/* The rows at which an item of the forcing jumps: its changes if they are few, and else its own spikes'
 * edges. */
static RowList find_jumps(Arena *arena, const Records *records, int index) {
    RowList jumps = {0};
    for (int row = 1; row < records->rows; row++)
        if (records_forcing(records, row)[index] != records_forcing(records, row - 1)[index])
            *PUSH(arena, jumps) = row;
    if (4 * jumps.count <= records->rows)
        return jumps;
    jumps.count = 0;
    const double *heights = spikes_find(arena, records, spikes_forcing(arena, records, index), ENDS_NEVER);
    for (int row = 1; heights && row < records->rows; row++)
        if ((heights[row] > 0) != (heights[row - 1] > 0))
            *PUSH(arena, jumps) = row;
    return jumps;
}

/* Of the burst that begins at a row; 0 if none does. */
static int burst_length(const Records *records, const double *heights, int row) {
    int end = row;
    while (end < records->rows && heights[end] > 0 && heights[row - 1] == 0)
        end++;
    return end - row;
}

/* Clears the bursts that the jumps account for. A lag may add a row to a pulse, or take one from it. A state
 * cannot answer in the same row: that is a row which the logger spoilt as a whole. */
static void excuse_effects(const Records *records, RowList jumps, bool is_state, double *heights) {
    for (int lag = is_state; lag <= REPEATED_LAG; lag++) {
        int followed = 0;
        for (int i = 0; i < jumps.count; i++)
            followed += burst_length(records, heights, jumps.items[i] + lag) > 0;
        const bool usual = followed >= 2 && 2 * followed >= jumps.count;
        for (int i = 0; i < jumps.count; i++) {
            const int row = jumps.items[i] + lag, length = burst_length(records, heights, row);
            const bool pulse = i + 1 < jumps.count && abs(jumps.items[i + 1] - jumps.items[i] - length) <= 1;
            if (length > 0 && (usual || (pulse && lag <= PULSE_LAG)))
                row_clear(heights + row, (size_t)length);
        }
    }
}

/* As when a logger writes its code for a missing value throughout a row. */
static bool repeats_forcing(const Records *records, int row, int channel) {
    for (int i = 0; i < records->forcing_count; i++)
        if (records_forcing(records, row)[i] == records_measured(records, row)[channel])
            return true;
    return false;
}

/* As spikes_find(), but without the effects of the forcing. */
static double *unforced_spikes(Arena *arena, const Records *records, int channel, RowSeries series,
                               SpikeEnds ends) {
    double *heights = spikes_find(arena, records, series, ends);
    if (!heights)
        return NULL;
    const ArenaMark mark = arena_mark(arena);
    const double *all = COPY(arena, double, heights, records->rows);
    for (int i = 0; i < records->forcing_count; i++)
        excuse_effects(records, find_jumps(arena, records, i),
                       records->channels[channel].state != NOT_A_STATE, heights);
    for (int row = 0; row < records->rows; row++)
        if (all[row] > 0 && repeats_forcing(records, row, channel))
            heights[row] = all[row];
    arena_rewind(arena, mark);
    int spikes = 0, values = 0;
    for (int row = 0; row < records->rows; row++) {
        spikes += heights[row] > 0;
        values += !isnan(series.values[(size_t)row * series.stride]);
    }
    return spikes <= MOST_SHARE * values ? heights : NULL;
}

/* A trajectory may begin where the system says, and leave there within a row. */
static const double *spare_declared_starts(const Records *records, int channel, double *heights) {
    const int state = records->channels[channel].state;
    for (int run = 0; heights && state != NOT_A_STATE && run < records->run_count; run++) {
        const int row = records->runs[run].first;
        if (fabs(records_measured(records, row)[channel] - records->system->spec.states[state].initial) <
            SHARP * heights[row])
            heights[row] = 0;
    }
    return heights;
}

static const double *suspects_in(Arena *arena, const Records *records, int channel) {
    const RowSeries series = spikes_channel(arena, records, channel);
    return spare_declared_starts(records, channel,
                                 unforced_spikes(arena, records, channel, series, ENDS_FAR_OUTSIDE));
}

LoggedCells outliers_suspect(Arena *arena, const Records *records) {
    Arena *scratch = arena_create_child(arena);
    LoggedCells cells = {0};
    for (int i = 0; i < records->channel_count; i++) {
        const double *heights = suspects_in(scratch, records, i);
        for (int row = 0; heights && row < records->rows; row++)
            if (heights[row] > 0)
                *PUSH(arena, cells) = (LoggedCell){records->numbers[row], i};
        arena_rewind(scratch, (ArenaMark){0});
    }
    return cells;
}

/* A trajectory needs one value at least. */
static void spare_whole_runs(const Records *records, double *heights) {
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        int row = run->first;
        while (row < run->end && heights[row] > 0)
            row++;
        if (row == run->end)
            row_clear(heights + run->first, (size_t)(run->end - run->first));
    }
}

LoggedCells outliers_suspect_forcing(Arena *arena, const Records *records) {
    Arena *scratch = arena_create_child(arena);
    LoggedCells cells = {0};
    for (int i = 0; i < records->forcing_count - records->system->delays.count; i++) {
        const RowSeries series = spikes_forcing(scratch, records, i);
        double *heights = spikes_find(scratch, records, series, ENDS_FAR_OUTSIDE);
        if (heights) {
            spikes_keep_far(records, series, heights);
            spare_whole_runs(records, heights);
        }
        for (int row = 0; heights && row < records->rows; row++)
            if (heights[row] > 0)
                *PUSH(arena, cells) = (LoggedCell){records->numbers[row], records->channel_count + i};
        arena_rewind(scratch, (ArenaMark){0});
    }
    return cells;
}

/* How far a series lies from the middle of its neighbours in a trajectory; at an end, the same of the next
 * row. */
static double bend(RowSeries series, Span run, int row) {
    if (run.end - run.first < 3)
        return 0;
    const double *at = series.values + (size_t)clamp_to_int(row, run.first + 1, run.end - 2) * series.stride;
    return fabs(*at - (at[-series.stride] + at[series.stride]) / 2);
}

/* The spikes in a channel's errors, apart from its suspects. */
static const double *error_spikes(Arena *arena, const Records *records, int channel, RowSeries measured,
                                  const double *errors, const double *suspects) {
    double *others = RESERVE(arena, double, records->rows), resolution = INFINITY, last = NAN;
    int count = 0;
    for (int row = 0; row < records->rows; row++) {
        others[row] = suspects && suspects[row] > 0 ? NAN : errors[row];
        if (isnan(others[row]))
            continue;
        const double value = measured.values[(size_t)row * measured.stride];
        resolution = value != last ? lesser(fabs(value - last), resolution) : resolution;
        last = value;
        count++;
    }
    const RowSeries series = {others, 1, measured.wraps, greater(measured.least, 3 * resolution)};
    return count >= FEWEST_ERRORS
               ? spare_declared_starts(records, channel,
                                       unforced_spikes(arena, records, channel, series, ENDS_THAT_LEAP))
               : NULL;
}

static void confirm_channel(Arena *arena, const Records *records, const double *predicted, int channel,
                            bool *out) {
    const RowSeries measured = spikes_channel(arena, records, channel);
    const RowSeries model = {predicted + channel, measured.stride, .wraps = measured.wraps};
    double *errors = RESERVE(arena, double, records->rows);
    for (size_t row = 0; row < (size_t)records->rows; row++)
        errors[row] =
            unwrapped(model.values[row * model.stride] - measured.values[row * model.stride], model.wraps);
    const double *suspects = suspects_in(arena, records, channel);
    const double *further = error_spikes(arena, records, channel, measured, errors, suspects);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++)
            out[row] = suspects && suspects[row] > 0
                           ? !(fabs(errors[row]) < EXPLAINED * suspects[row])
                           : further && bend(model, *run, row) < SHARP * further[row];
}

LoggedCells outliers_confirm(Arena *arena, const Records *records, const double *predicted) {
    Arena *scratch = arena_create_child(arena);
    LoggedCells cells = {0};
    for (int i = 0; i < records->channel_count; i++) {
        bool *out = RESERVE(scratch, bool, records->rows);
        confirm_channel(scratch, records, predicted, i, out);
        for (int row = 0; row < records->rows; row++)
            if (out[row])
                *PUSH(arena, cells) = (LoggedCell){records->numbers[row], i};
        arena_rewind(scratch, (ArenaMark){0});
    }
    return cells;
}

bool outliers_equal(LoggedCells a, LoggedCells b) {
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.items, b.items, (size_t)a.count * sizeof *a.items) == 0);
}

static int compare_numbers(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

OutlierRows outliers_rows(Arena *arena, LoggedCells cells) {
    OutlierRows rows = {RESERVE(arena, int, cells.count), 0};
    for (int i = 0; i < cells.count; i++)
        rows.numbers[i] = cells.items[i].number;
    qsort(rows.numbers, (size_t)cells.count, sizeof *rows.numbers, compare_numbers);
    for (int i = 0; i < cells.count; i++)
        if (i == 0 || rows.numbers[i] != rows.numbers[rows.count - 1])
            rows.numbers[rows.count++] = rows.numbers[i];
    return rows;
}
