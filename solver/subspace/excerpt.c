#include "subspace/excerpt.h"

#include <stdlib.h>

#include "data/logged_delays.h"
#include "data/moments.h"

enum {
    SAMPLES = 500,    /* that a median or a mean square is taken from */
    MAX_STRIDE = 256, /* which bounds the rows that an excerpt covers */
    PARTS = 4,        /* of a long trajectory; more would each be too short for its slow modes */
};
/* Thinning may add this share of an output's variance to the mean square of its changes. A sine then keeps
 * 28 samples in a period. */
static const double SMOOTH = 0.05;

/* The mean of the intervals that are near the median, so that rounded time stamps do not bias it. */
static double typical_interval(const Records *records) {
    double sampled[SAMPLES];
    int count = 0, seen = 0;
    const int stride = (1 + records->rows / SAMPLES) | 1;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first + 1; row < run->end && count < SAMPLES; row++)
            if (records->time[row] > records->time[row - 1] && seen++ % stride == 0)
                sampled[count++] = records->time[row] - records->time[row - 1];
    if (count == 0)
        return 1;
    qsort(sampled, (size_t)count, sizeof *sampled, compare_doubles);
    const double median = sampled[count / 2];
    double sum = 0;
    int near = 0;
    for (int row = 1; row < records->rows; row++) {
        const double excess = records->time[row] - records->time[row - 1] - median;
        if (fabs(excess) <= 0.01 * median) {
            sum += excess;
            near++;
        }
    }
    return median + sum / near;
}

static void measure_columns(Arena *arena, const double *values, int rows, int stride, int columns,
                            double **offsets, double **scales) {
    *offsets = NEW(arena, double, columns);
    *scales = NEW(arena, double, columns);
    for (int i = 0; i < columns; i++) {
        const Moments moments = moments_of(values + i, rows, stride);
        (*offsets)[i] = moments.mean;
        (*scales)[i] = moments_spread(moments);
    }
}

LinearLog linear_log_create(Arena *arena, const Records *records) {
    LinearLog log = {.records = records,
                     .inputs = records->delays ? records->delays->first_forcing : records->forcing_count,
                     .outputs = records->channel_count,
                     .discrete = records->system->spec.discrete};
    log.interval = log.discrete ? 1 : typical_interval(records);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        log.longest =
            greater(log.longest, (records->time[run->end - 1] - records->time[run->first]) / log.interval);
    measure_columns(arena, records->forcing, records->rows, records->forcing_count, log.inputs,
                    &log.input_offset, &log.input_scale);
    measure_columns(arena, records->measured, records->rows, log.outputs, log.outputs, &log.output_offset,
                    &log.output_scale);
    return log;
}

Excerpt excerpt_whole(Arena *arena, const LinearLog *log) {
    const Records *records = log->records;
    Stretch *stretches = NEW(arena, Stretch, records->run_count);
    for (int i = 0; i < records->run_count; i++)
        stretches[i] = (Stretch){records->runs[i].first, records->runs[i].end, records->runs[i].first};
    return (Excerpt){log, stretches, records->run_count, 1, records->rows};
}

/* The mean square of an output's changes over so many rows; 0 if it is never measured so far apart. */
static double variogram(const LinearLog *log, int output, int lag) {
    const int rows = log->records->rows, stride = (1 + rows / SAMPLES) | 1;
    Moments squares = {0};
    for (int row = lag; row < rows; row += stride)
        moments_add(&squares,
                    square(linear_log_output(log, row, output) - linear_log_output(log, row - lag, output)));
    return squares.mean;
}

/* The changes from one row to the next are put down to noise, up to a point. */
static bool is_smooth(const LinearLog *log, int stride) {
    for (int i = 0; i < log->outputs; i++)
        if (variogram(log, i, stride) > SMOOTH + lesser(variogram(log, i, 1), 0.5))
            return false;
    return true;
}

static int choose_stride(const LinearLog *log, int most_rows) {
    const int wanted = min_int(MAX_STRIDE, (log->records->rows - 1) / most_rows + 1);
    int stride = 1;
    while (stride < wanted && is_smooth(log, min_int(wanted, 2 * stride)))
        stride = min_int(wanted, 2 * stride);
    return stride;
}

Excerpt excerpt_choose(Arena *arena, const LinearLog *log, int most_rows, bool may_thin) {
    const Records *records = log->records;
    const int stride = may_thin && !log->discrete ? choose_stride(log, most_rows) : 1;
    const double share = (double)most_rows * stride / records->rows;
    if (share >= 1) {
        Excerpt whole = excerpt_whole(arena, log);
        whole.stride = stride;
        return whole;
    }
    const int longest = max_int(2, most_rows * stride / PARTS);
    LIST(Stretch) chosen = {0};
    int rows = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        const int length = run->end - run->first, parts = (length - 1) / longest + 1;
        for (long k = 0; k < parts; k++) {
            const Stretch part = {run->first + (int)(k * length / parts),
                                  run->first + (int)((k + 1) * length / parts), run->first};
            if (rows > share * part.first)
                continue;
            *PUSH(arena, chosen) = part;
            rows += part.end - part.first;
        }
    }
    return (Excerpt){log, chosen.items, chosen.count, stride, rows};
}
