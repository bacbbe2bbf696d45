#include "noise/residuals.h"

#include "data/logged_delays.h"

/* The chance that white noise fails any test of one kind. */
static const double FALSE_ALARMS = 0.01;
/* A test's p-value that condemns a fit. At the report's own level, one right model in fifty would be called
 * poor. */
static const double BEYOND_DOUBT = 1e-4;
/* Values in one test, and in all. So many find a share of 0.2%, and take about 0.1 s. */
enum { MOST_VALUES = 10000, MOST_IN_ALL = 400000, LEAST_VALUES = 200 };
enum { PIECES = 4 }; /* of a sample, at least; so that it does not all come from one place */
/* Of the mean square of an input's changes. A model's own errors follow the past of an input, so if that is
 * smooth they foretell a little of its future too. */
static const double LEAST_FEEDBACK = 0.05;

double *residuals_create(Arena *arena, const Records *records) {
    const size_t count = (size_t)records->rows * records->channel_count;
    double *residuals = RESERVE(arena, double, count);
    for (size_t i = 0; i < count; i++)
        residuals[i] = NAN;
    return residuals;
}

void residuals_take(const Rollout *rollout, double *residuals) {
    const size_t channels = (size_t)rollout->flow->records->channel_count;
    for (int window = 0, at = 0; window < rollout->windows.count; window++)
        for (; at < rollout->structure.block_ends[window]; at++) {
            const int row = rollout->windows.items[window].first + rollout->ages[at];
            residuals[row * channels + rollout->channels[at]] = given_or(rollout->errors[at], INFINITY);
        }
}

Windows residuals_sample(Arena *arena, Windows windows, int rows) {
    const double total = windows_rows(windows);
    if (total <= rows)
        return windows;
    LIST(Span) pieces = {0};
    for (const Span *span = windows.items; span < windows.items + windows.count; span++) {
        const long length = span->end - span->first, count = 1 + length * PIECES / (rows + PIECES);
        for (long i = 0; i < count; i++)
            *PUSH(arena, pieces) = (Span){span->first + (int)(i * length / count),
                                          span->first + (int)((i + 1) * length / count)};
    }
    return windows_thin(arena, (Windows){pieces.items, pieces.count, windows.anchored},
                        max_int(1, (int)(pieces.count * (rows / total))));
}

/* A channel's residuals without their gaps, and the row of each. */
static TestedSeries gather(Arena *arena, const Records *records, const double *residuals, int channel,
                           int most, int *rows) {
    double *values = RESERVE(arena, double, most);
    int *ages = RESERVE(arena, int, most), count = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first, age = 0; row < run->end && count < most; row++) {
            const double value = residuals[(size_t)row * records->channel_count + channel];
            if (!isfinite(value))
                continue;
            values[count] = value;
            rows[count] = row;
            ages[count++] = age++;
        }
    return (TestedSeries){values, ages, count, false};
}

static int values_per_test(const Records *records, int tests) {
    return min_int(records->rows, clamp_to_int((double)MOST_IN_ALL / tests, LEAST_VALUES, MOST_VALUES));
}

/* As one of so many tests, by Bonferroni's rule. */
static ResidualTest judge(Dependence dependence, int tests) {
    return (ResidualTest){dependence, dependence.p_value * tests < FALSE_ALARMS};
}

bool residuals_are_white(Arena *arena, const Records *records, const double *residuals) {
    const int channels = records->channel_count, most = values_per_test(records, channels);
    bool white = true;
    for (int i = 0; white && i < channels; i++) {
        const ArenaMark mark = arena_mark(arena);
        const TestedSeries series = gather(arena, records, residuals, i, most, RESERVE(arena, int, most));
        white = !judge(dependence_on_own_past(arena, series), channels).correlated;
        arena_rewind(arena, mark);
    }
    return white;
}

static bool follows(Arena *arena, TestedSeries input, const double *residuals, int first_lag, int tests) {
    const ResidualTest test = judge(dependence_on_other(arena, input, residuals, first_lag), tests);
    double changes = 0;
    for (int k = 1; k < input.count; k++)
        changes += input.ages[k] > 0 ? square(input.values[k] - input.values[k - 1]) : 0;
    return test.correlated && test.dependence.variance * input.count > LEAST_FEEDBACK * changes;
}

static void test_channel(Arena *arena, const Records *records, const double *residuals, int channel,
                         const Monitor *monitor, ResidualTests *tests) {
    const int pairs = tests->channels * tests->inputs;
    const int most = values_per_test(records, tests->channels + 2 * pairs);
    int *rows = RESERVE(arena, int, most);
    const TestedSeries series = gather(arena, records, residuals, channel, most, rows);
    tests->own_past[channel] = judge(dependence_on_own_past(arena, series), tests->channels);
    double *values = RESERVE(arena, double, most);
    if (monitor_stopped(monitor)) /* a dry run has no residuals */
        dependence_dry_run(arena, most);
    const TestedSeries input = {values, series.ages, series.count, true};
    for (int i = 0; i < tests->inputs; i++) {
        ResidualTest *test = &tests->on_input[channel * tests->inputs + i];
        *test = (ResidualTest){{NAN, NAN, NAN}, false};
        if (monitor_stopped(monitor))
            continue;
        for (int k = 0; k < series.count; k++)
            values[k] = records_forcing(records, rows[k])[i];
        *test = judge(dependence_on_other(arena, series, values, 1), pairs);
        if (follows(arena, input, series.values, 0, pairs)) {
            tests->fed_back[i] = true;
            tests->fed_back_later |= follows(arena, input, series.values, 1, pairs);
        }
    }
}

ResidualTests residuals_test(Arena *arena, const Records *records, const double *residuals,
                             const Monitor *monitor) {
    const int channels = records->channel_count;
    const int inputs = records->delays ? records->delays->first_forcing : records->forcing_count;
    ResidualTests tests = {.channels = channels,
                           .inputs = inputs,
                           .own_past = NEW(arena, ResidualTest, channels),
                           .on_input = NEW(arena, ResidualTest, (channels * inputs)),
                           .fed_back = NEW(arena, bool, inputs)};
    for (int i = 0; i < channels; i++) {
        const ArenaMark mark = arena_mark(arena);
        test_channel(arena, records, residuals, i, monitor, &tests);
        arena_rewind(arena, mark);
    }
    return tests;
}

static bool is_beyond_doubt(ResidualTest test, double least_share) {
    return test.correlated && test.dependence.p_value < BEYOND_DOUBT && test.dependence.share > least_share;
}

int residuals_strongest(const ResidualTest *tests, int count) {
    int found = -1;
    for (int i = 0; i < count; i++)
        if (tests[i].correlated && (found < 0 || tests[i].dependence.share > tests[found].dependence.share))
            found = i;
    return found;
}

int residuals_likeliest_input(const ResidualTests *tests, int channel) {
    return residuals_strongest(tests->on_input + (size_t)channel * tests->inputs, tests->inputs);
}

bool residuals_leave_noise(const ResidualTests *tests, int channel, double least_share) {
    bool found = is_beyond_doubt(tests->own_past[channel], least_share);
    for (int i = 0; i < tests->inputs; i++)
        found |= is_beyond_doubt(tests->on_input[channel * tests->inputs + i], least_share);
    return !found;
}

bool residuals_show_feedback(const ResidualTests *tests) {
    for (int i = 0; i < tests->inputs; i++)
        if (tests->fed_back[i])
            return true;
    return false;
}
