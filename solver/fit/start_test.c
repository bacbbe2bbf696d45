#include "fit/start_test.h"

#include "base/numbers.h"

static const double ONE_IN_1000 = 10.8; /* chi-squared with one degree of freedom exceeds it so rarely */
/* Once one of a trajectory's starts is contradicted, the others lose the benefit of the doubt: two standard
 * deviations of independent errors do. */
static const double SUSPECT = 4;
/* Starts that scatter about the declared one by as much as they are uncertain double their mean evidence; the
 * margin is three standard deviations. */
static const double SCATTERED = 2, MARGIN = 3;
static const double NOISE_BEYOND_BOUNDS = 0.5; /* of a channel's spread: more than this is no noise */

/* About Bonferroni's, so that one fit in a thousand loses any true start. */
double start_test_threshold(const Records *records) {
    return ONE_IN_1000 + 2 * log((double)records->run_count * records->system->spec.state_count);
}

void start_test_first_row(const Records *records, int run, const double *declared, const double *noise,
                          double *evidence) {
    const double *measured = records_measured(records, records->runs[run].first);
    row_fill(evidence, records->system->spec.state_count, 0);
    for (int i = 0; i < records->channel_count; i++) {
        const Channel *of = &records->channels[i];
        if (of->state != NOT_A_STATE)
            evidence[of->state] =
                given_or(square((measured[i] - declared[of->state]) / (noise[i] * of->spread)), 0);
    }
}

/* A state's starts that pass one by one may fail together. Where it is measured, those that failed count
 * against the rest too. A hidden one's do not, since the rest may be all that tells its scale. */
static bool fail_together(const Records *records, size_t state, const double *evidence, double threshold,
                          const bool *known) {
    const size_t n = (size_t)records->system->spec.state_count;
    const bool measured = names_find(NAMES(records->hidden, records->hidden_count),
                                     records->system->spec.states[state].name) < 0;
    double sum = 0, count = 0;
    for (size_t at = state; at < n * records->run_count; at += n)
        if (known[at] || (measured && evidence[at] > SUSPECT)) {
            sum += lesser(evidence[at], threshold);
            count++;
        }
    return sum > greater(threshold, SCATTERED * (count + MARGIN * sqrt(2 * count)));
}

void start_test_decide(const Records *records, const double *evidence, double threshold, double inflation,
                       bool *known) {
    const size_t n = (size_t)records->system->spec.state_count, size = n * records->run_count;
    for (size_t first = 0; first < size; first += n) {
        bool suspect = false;
        for (size_t at = first; at < first + n; at++)
            suspect |= known[at] && evidence[at] > threshold;
        for (size_t at = first; suspect && at < first + n; at++)
            known[at] &= inflation * evidence[at] <= SUSPECT;
    }
    for (size_t state = 0; state < n; state++)
        if (fail_together(records, state, evidence, threshold, known))
            for (size_t at = state; at < size; at += n)
                known[at] = false;
}

void start_test_network(const Records *records, const double *noise, double *evidence, bool *known) {
    const SystemSpec *spec = &records->system->spec;
    const size_t n = (size_t)spec->state_count;
    double earliest = INFINITY; /* a trajectory that begins later is the rest of one that was cut */
    for (int run = 0; run < records->run_count; run++)
        earliest = lesser(earliest, records->time[records->runs[run].first]);
    double *declared = evidence + n * records->run_count;
    for (size_t i = 0; i < n; i++)
        declared[i] = spec->states[i].initial;
    for (int run = 0; run < records->run_count; run++) {
        const int row = records->runs[run].first;
        const bool opens = records->start != START_FREE && records->time[row] == earliest;
        for (size_t i = 0; i < n; i++)
            known[run * n + i] = opens && records->start == START_INITIAL && !isnan(declared[i]);
        for (int i = 0; opens && i < records->channel_count; i++) {
            const int state = records->channels[i].state;
            if (state != NOT_A_STATE && !isnan(records_measured(records, row)[i] - declared[state]))
                known[run * n + state] = true;
        }
        start_test_first_row(records, run, declared, noise, evidence + run * n);
        if (!opens)
            row_clear(evidence + run * n, n);
    }
    if (records->start == START_AUTO)
        start_test_decide(records, evidence, start_test_threshold(records), 1, known);
}

Interval start_bounds(const Records *records, const Estimate *estimate, int state) {
    const Variable *variable = &records->system->spec.states[state];
    const Interval open = {-INFINITY, INFINITY};
    const Interval bounds = variable->penalty > 0 ? open : (Interval){variable->min, variable->max};
    const double deviations = sqrt(start_test_threshold(records));
    for (int i = 0; i < records->channel_count; i++)
        for (int run = 0; records->channels[i].state == state && run < records->run_count; run++) {
            const double first = records_measured(records, records->runs[run].first)[i];
            const double noise = isfinite(estimate->loss) ? deviations * estimate->noise[i] : INFINITY;
            const double margin = lesser(NOISE_BEYOND_BOUNDS, noise) * records->channels[i].spread;
            if (first < bounds.min - margin || first > bounds.max + margin)
                return open;
        }
    return bounds;
}
