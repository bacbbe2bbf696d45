/* A rollout's windows may not overlap, so each of several rounds cuts the stretches up at other rows. */
#include "report/steps_ahead.h"

/* So many forecasts give their error to about 7%. The rows bound the work on long data to that of a free run.
 */
enum { FORECASTS = 100, MOST_ROUNDS = 16, MOST_ROWS = 16000 };
enum { HORIZONS_IN_A_STRETCH = 4 };

typedef struct {
    double squares, count;
} SquaredErrors;

static Windows cut(Arena *arena, Windows stretches, int length, int offset) {
    LIST(Span) spans = {0};
    for (const Span *span = stretches.items; span < stretches.items + stretches.count; span++)
        for (int first = span->first + offset; first + 1 < span->end; first += length)
            *PUSH(arena, spans) = (Span){first, min_int(span->end, first + length)};
    return (Windows){spans.items, spans.count, false};
}

static void add_square(SquaredErrors *sum, double error) {
    sum->squares += given_or(square(error), 0);
    sum->count += !isnan(error);
}

/* The sums are laid out as the result is, for the model and then for a standstill. */
static void add_errors(const Rollout *rollout, SquaredErrors *sums) {
    const Records *records = rollout->flow->records;
    for (int window = 0, at = 0; window < rollout->windows.count; window++)
        for (const int first = rollout->windows.items[window].first;
             at < rollout->structure.block_ends[window]; at++) {
            const int age = rollout->ages[at], i = rollout->channels[at];
            if (age == 0 || (age & (age - 1)))
                continue;
            SquaredErrors *sum = &sums[i * MOST_HORIZONS + ilogb(age)];
            const Channel *channel = &records->channels[i];
            add_square(sum, channel->spread * given_or(rollout->errors[at], INFINITY));
            add_square(sum + (size_t)records->channel_count * MOST_HORIZONS,
                       channel_error(channel, records_measured(records, first)[i],
                                     records_measured(records, first + age)[i]));
        }
}

StepsAhead steps_ahead_measure(Arena *arena, const Flow *flow, const Estimate *estimate,
                               const NoiseFit *noise, const Monitor *monitor) {
    const int rows = windows_rows(noise->stretches);
    int longest = 0;
    for (int i = 0; i < noise->stretches.count; i++)
        longest = max_int(longest, noise->stretches.items[i].end - noise->stretches.items[i].first);
    const int size = flow->records->channel_count * MOST_HORIZONS;
    const int count = 1 + clamp_to_int(log2((double)longest / HORIZONS_IN_A_STRETCH), 0, MOST_HORIZONS - 1);
    const int length = 1 + (1 << (count - 1));
    const int rounds =
        clamp_to_int(ceil(lesser(FORECASTS * length, MOST_ROWS) / rows), 1, min_int(length, MOST_ROUNDS));
    double *rmse = NEW(arena, double, 2 * size);
    SquaredErrors *sums = NEW(arena, SquaredErrors, 2 * size);
    Estimate from = *estimate;
    from.path = (double *)noise->path;
    bool complete = true;
    for (int round = 0; complete && round < rounds; round++) {
        const ArenaMark mark = arena_mark(arena);
        /* The first round does not open at a stretch's first row, where a filter knows nothing yet. */
        const Windows windows = cut(arena, noise->stretches, length, (2 * round + 1) * length / (2 * rounds));
        if (windows.count > 0) {
            const EstimateRun run = estimate_run(arena, flow, &from, windows, from.integration, monitor);
            if ((complete = run.complete))
                add_errors(run.rollout, sums);
        }
        arena_rewind(arena, mark);
    }
    for (int i = 0; i < 2 * size; i++)
        rmse[i] = sqrt(sums[i].squares / sums[i].count);
    return (StepsAhead){complete ? count : 0, rmse, rmse + size};
}
