#include "imitate/coarse_records.h"

#include "data/moments.h"

/* A quarter of a plan's usual steps, but more where their means would lose this much of a series' variance.
 */
enum { FEWEST_STEPS = 25 };
static const double MOST_LOSS = 0.2;

/* Over one of so many equal parts of a run. */
static double mean_forcing(const Records *records, Span run, int item, int part, int parts) {
    const int steps = run.end - run.first - 1;
    const double from = (double)part * steps / parts, to = (double)(part + 1) * steps / parts;
    double sum = 0;
    for (int k = (int)from; k < to; k++)
        sum += (lesser(k + 1, to) - greater(k, from)) * records_forcing(records, run.first + k)[item];
    return sum / (to - from);
}

static bool keeps_variance(const Records *records, Span run, int parts) {
    const int steps = run.end - run.first - 1;
    for (int i = 0; i < records->forcing_count; i++) {
        const Moments all =
            moments_of(records_forcing(records, run.first) + i, steps, records->forcing_count);
        Moments means = {0};
        for (int k = 0; k < parts; k++)
            moments_add(&means, mean_forcing(records, run, i, k, parts));
        if (all.squares / steps - means.squares / parts > MOST_LOSS * square(moments_spread(all)))
            return false;
    }
    return true;
}

static void append_run(Records *coarse, const Records *records, Span run) {
    const int steps = run.end - run.first - 1;
    int parts = records->system->spec.discrete ? steps : FEWEST_STEPS;
    while (parts < steps && !keeps_variance(records, run, parts))
        parts *= 2;
    parts = min_int(parts, steps);
    const double *time = records->time + run.first;
    for (int k = 0; k <= parts; k++) {
        const double place = (double)k * steps / parts, fraction = place - floor(place);
        const int row = run.first + (int)place;
        const size_t at = (size_t)coarse->rows;
        records_append(coarse, records, row, k == 0);
        coarse->time[at] = time[0] + (time[steps] - time[0]) * k / parts;
        for (int i = 0; k < parts && i < records->forcing_count; i++)
            coarse->forcing[at * records->forcing_count + i] = mean_forcing(records, run, i, k, parts);
        double *measured = coarse->measured + at * records->channel_count;
        for (int i = 0; fraction > 0 && i < records->channel_count; i++)
            measured[i] += fraction * (records_measured(records, row + 1)[i] - measured[i]);
    }
}

Records *records_coarsened(Arena *arena, const Records *records) {
    Records *coarse = COPY(arena, Records, records, 1);
    records_allocate(arena, coarse, (size_t)records->rows, (size_t)records->run_count);
    for (int i = 0; i < records->run_count; i++)
        append_run(coarse, records, records->runs[i]);
    return coarse;
}
