#include "report/free_fit.h"

#include "data/moments.h"
#include "noise/residuals.h"

enum { OPENINGS = 8, OPENING_ROWS = 1000 }; /* one block of lanes, and few enough steps for a moment */

enum { LONGEST_STRIDE = 16, FEWEST_PAIRS = 10 }; /* round choices */

typedef struct {
    Moments measured;
    double squares; /* of the errors */
} FitSums;

static void add_rows(const Records *records, const double *errors, int channel, Span span, FitSums *sums) {
    for (int row = span.first; row < span.end; row++) {
        const double error = errors[(size_t)row * records->channel_count + channel];
        if (isnan(error))
            continue;
        moments_add(&sums->measured,
                    records_measured(records, row)[channel] / records->channels[channel].spread);
        sums->squares += square(error);
    }
}

static double percent_of(FitSums sums) {
    return sums.measured.max > sums.measured.min ? 100 * (1 - sqrt(sums.squares / sums.measured.squares))
                                                 : NAN;
}

/* Of values, and of those some rows before. */
typedef struct {
    double now, before, products;
} LaggedSums;

static void add_pair(LaggedSums *sums, double now, double before) {
    *sums =
        (LaggedSums){sums->now + square(now), sums->before + square(before), sums->products + now * before};
}

static double unexplained(LaggedSums sums) {
    return sums.now - (sums.before > 0 ? square(sums.products) / sums.before : 0);
}

/* From every so many measurements. */
static double evidence_at(const Records *records, const double *errors, int channel, double mean,
                          int stride) {
    LaggedSums of_errors = {0}, of_values = {0};
    int pairs = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        double last_error = NAN, last_value = NAN;
        for (int row = run->first, seen = 0; row < run->end; row++) {
            const double error = errors[(size_t)row * records->channel_count + channel];
            if (isnan(error) || seen++ % stride != 0)
                continue;
            const double value =
                records_measured(records, row)[channel] / records->channels[channel].spread - mean;
            if (seen > 1) {
                add_pair(&of_errors, error, last_error);
                add_pair(&of_values, value, last_value);
                pairs++;
            }
            last_error = error;
            last_value = value;
        }
    }
    return pairs < FEWEST_PAIRS ? NAN : pairs * log(unexplained(of_values) / unexplained(of_errors));
}

/* White noise hides a slow autoregression from neighbouring rows, so rows further apart are tried too. */
static double evidence_of(const Records *records, const double *errors, int channel, double mean) {
    double most = evidence_at(records, errors, channel, mean, 1);
    for (int stride = 4; stride <= LONGEST_STRIDE; stride *= 4)
        most = fmax(most, evidence_at(records, errors, channel, mean, stride));
    return most;
}

FreeFit free_fit_measure(Arena *arena, const Records *records, const double *errors) {
    const int channels = records->channel_count, listed = min_int(records->run_count, MOST_LISTED_RECORDS);
    const FreeFit fit = {NEW(arena, NamedValue, channels),
                         NEW(arena, NamedValue, channels),
                         channels,
                         NEW(arena, double, (channels * listed)),
                         listed,
                         records->rows,
                         NEW(arena, double, channels)};
    for (int i = 0; i < channels; i++) {
        const Channel *channel = &records->channels[i];
        FitSums all = {0};
        add_rows(records, errors, i, (Span){0, records->rows}, &all);
        fit.rmse[i] = (NamedValue){channel->name, channel->spread * sqrt(all.squares / all.measured.count)};
        fit.percent[i] = (NamedValue){channel->name, percent_of(all)};
        fit.evidence[i] = evidence_of(records, errors, i, all.measured.mean);
        for (int run = 0; run < listed; run++) {
            FitSums own = {0};
            add_rows(records, errors, i, records->runs[run], &own);
            fit.by_record[i * listed + run] = percent_of(own);
        }
    }
    return fit;
}

/* Returns the rows that were run: none if the monitor stopped it. */
static int run_windows(Arena *arena, const Flow *flow, const Estimate *estimate, Windows windows,
                       const Monitor *monitor, double *errors) {
    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run = estimate_run(arena, flow, estimate, windows, estimate->integration, monitor);
    if (run.complete)
        residuals_take(run.rollout, errors);
    arena_rewind(arena, mark);
    return run.complete ? windows_rows(windows) : 0;
}

FreeFit free_fit_run(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor) {
    const Records *records = flow->records;
    double *errors = residuals_create(arena, records);
    int rows = 0;
    if (monitor && monitor->deadline > 0 && records->rows > OPENING_ROWS) {
        Windows openings = windows_thin(arena, windows_whole(records), OPENINGS);
        openings.items = COPY(arena, Span, openings.items, openings.count);
        for (Span *span = openings.items; span < openings.items + openings.count; span++)
            span->end = min_int(span->end, span->first + OPENING_ROWS);
        rows = run_windows(arena, flow, estimate, openings, monitor, errors);
    }
    rows = max_int(rows, run_windows(arena, flow, estimate, windows_whole(records), monitor, errors));
    FreeFit fit = free_fit_measure(arena, records, errors);
    fit.rows = rows;
    return fit;
}
