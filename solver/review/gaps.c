#include "review/gaps.h"

#include <stdlib.h>

#include "fit/free_run.h"
#include "review/readings.h"

/* A gap is so many times the interval that nine in ten are within, which rows at random times never are; and
 * so many times those beside it, which times that grow geometrically are not. */
static const double LONG = 10, ABRUPT = 5;
/* The run across a pause may have this many times the errors of a fitted start, as the parameters' own errors
 * have had long to act; or else this share of the spread. */
static const double WORSE = 2, SLIGHT = 0.01;
/* Intervals. The run across a longer gap takes only its end, since a model that has not settled by then
 * predicts nothing. */
static const double LONGEST_RUN = 1e5;
enum { SAMPLE = 2000, COMPARED_ROWS = 20, FEWEST_BEFORE = 8, FEWEST_AFTER = 3 };

static double interval_before(const Records *records, Span run, int row) {
    return row > run.first && row < run.end ? records->time[row] - records->time[row - 1] : 0;
}

static double usual_interval(const Records *records) {
    double sample[SAMPLE];
    int count = 0, seen = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first + 1; row < run->end; row++)
            if (interval_before(records, *run, row) > 0 && seen++ % (1 + records->rows / SAMPLE) == 0)
                sample[count++] = interval_before(records, *run, row);
    qsort(sample, (size_t)count, sizeof *sample, compare_doubles);
    return count > 0 ? sample[(int)(0.9 * (count - 1))] : INFINITY;
}

Gaps gaps_find(Arena *arena, const Records *records, bool enough_rows) {
    const int before = enough_rows ? FEWEST_BEFORE : 1, after = enough_rows ? FEWEST_AFTER : 1;
    const double usual = usual_interval(records);
    Gaps gaps = {0};
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int first = run->first, row = first + 1; row + after <= run->end; row++) {
            const double duration = interval_before(records, *run, row);
            const double beside =
                greater(interval_before(records, *run, row - 1), interval_before(records, *run, row + 1));
            if (duration >= LONG * usual && duration >= ABRUPT * beside && row - first >= before) {
                *PUSH(arena, gaps) = (Gap){records->numbers[row], duration, .intervals = duration / usual};
                first = row;
            }
        }
    return gaps;
}

void gaps_split(Arena *arena, Gaps gaps, Treatment *treatment) {
    treatment->restarts = RESERVE(arena, int, gaps.count);
    treatment->restart_count = 0;
    for (int i = 0; i < gaps.count; i++)
        if (!gaps.items[i].joined)
            treatment->restarts[treatment->restart_count++] = gaps.items[i].number;
}

/* The states at the rows after a gap, one row after another, in a run from the fitted ones before it. */
static double *run_across(Arena *arena, const Gap *gap, int before, Span after, const Flow *flow,
                          const Model *model, const double *path, const Monitor *monitor) {
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states, rows = 1 + (size_t)(after.end - after.first);
    Records part = *records;
    records_allocate(arena, &part, rows, 1);
    records_append(&part, records, before, true);
    for (int row = after.first; row < after.end; row++)
        records_append(&part, records, row, false);
    if (gap->intervals > LONGEST_RUN)
        part.time[0] = part.time[1] - ceil(gap->duration * LONGEST_RUN / gap->intervals);
    double *series = RESERVE(arena, double, (n * rows)), *states = RESERVE(arena, double, (n * rows));
    for (size_t i = 0; i < n; i++)
        series[i * rows] = path[before * n + i];
    free_run(arena, &part, model, monitor, series);
    for (size_t row = 1; row < rows; row++)
        for (size_t i = 0; i < n; i++)
            states[(row - 1) * n + i] = series[i * rows + row];
    return states;
}

static double mean_square(Arena *arena, const Flow *flow, const Estimate *estimate, Span rows,
                          const double *states, int channel) {
    const Records *records = flow->records;
    const Channel *of = &records->channels[channel];
    double *readings = RESERVE(arena, double, (size_t)(rows.end - rows.first) * records->channel_count);
    readings_at_rows(flow, estimate->parameters, rows, states, readings);
    double squares = 0, count = 0;
    for (int row = rows.first; row < rows.end; row++, readings += records->channel_count)
        if (!isnan(records_measured(records, row)[channel])) {
            squares += square(channel_error(of, readings[channel], records_measured(records, row)[channel]) /
                              of->spread);
            count++;
        }
    return squares / greater(count, 1);
}

static bool agrees(Arena *arena, const Flow *flow, const Estimate *estimate, Span rows,
                   const double *states) {
    const double *fitted = estimate->path + (size_t)rows.first * flow->states;
    for (int i = 0; i < flow->records->channel_count; i++) {
        const double usual =
            greater(mean_square(arena, flow, estimate, rows, fitted, i), square(estimate->noise[i]));
        if (!(mean_square(arena, flow, estimate, rows, states, i) <= square(WORSE) * usual + square(SLIGHT)))
            return false;
    }
    return true;
}

void gaps_judge(Arena *arena, Gaps gaps, const Flow *flow, const Model *model, const Estimate *estimate,
                const Monitor *monitor) {
    const Records *records = flow->records;
    Gap *gap = gaps.items; /* they are in the order of the runs */
    for (int run = 1; run < records->run_count && gap < gaps.items + gaps.count; run++) {
        Span after = records->runs[run];
        if (records->numbers[after.first] != gap->number)
            continue;
        if (after.first + 1 < after.end && records->numbers[after.first + 1] == gap->number)
            after.first++; /* past a row that was added for a declared start */
        after.end = min_int(after.end, after.first + COMPARED_ROWS);
        const ArenaMark mark = arena_mark(arena);
        const double *states = run_across(arena, gap, records->runs[run - 1].end - 1, after, flow, model,
                                          estimate->path, monitor);
        gap++->pause = agrees(arena, flow, estimate, after, states);
        arena_rewind(arena, mark);
    }
}
