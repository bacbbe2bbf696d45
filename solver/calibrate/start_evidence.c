/* Each trajectory is judged on its first window. All its starts are freed, and then fixed again one by one,
 * the cheapest first; what that adds to the squared errors is the evidence. That is backward elimination, by
 * the sweep operator (Goodnight, 1979).
 *
 * The parameters adapt to each trajectory meanwhile, so a start that only stands in for one of them is never
 * contradicted: a dose, say, where the subjects' volumes differ. */
#include "calibrate/start_evidence.h"

#include "base/numbers.h"
#include "fit/schedule.h"
#include "fit/start_test.h"

enum { MOST_ENTRIES = 1 << 19 };     /* of the trajectories' matrices at one time: 4 MB */
enum { FEWEST_BATCHES = 8 };         /* with fewer, their variance is too uncertain */
static const double SINGULAR = 1e-9; /* of a pivot over its diagonal: the others explain that unknown */
/* A parameter may differ between trajectories by so many times the fraction of the data that the fit misses,
 * and at most by its own size; or by a tenth of that while a false start may be what is missed. Round
 * choices. */
static const double VARIATION = 10, LENIENT_VARIATION = 0.1;
static const double LEAST_NOISE = 1e-5; /* of the spread: less may be the integration's error */

/* J'J of one window, bordered by J'r. The unknowns are the parameters, and the starts less their declared
 * values.
 */
typedef struct {
    int size; /* of the unknowns */
    double *matrix;
    double *diagonal; /* before any sweep */
    bool *swept;
} Quadratic;

static double *entry(const Quadratic *quadratic, int row, int column) {
    return quadratic->matrix + (size_t)row * (quadratic->size + 1) + column;
}

/* What the squared errors change by if an unknown is freed, or fixed at zero again. */
static double change_by(const Quadratic *quadratic, int i) {
    return square(*entry(quadratic, i, quadratic->size)) / fabs(*entry(quadratic, i, i));
}

/* Frees or fixes an unknown. */
static void sweep(const Quadratic *quadratic, int k) {
    const int width = quadratic->size + 1;
    double *row = entry(quadratic, k, 0);
    const double pivot = row[k], sign = quadratic->swept[k] ? -1 : 1;
    for (int i = 0; i < width; i++) {
        double *other = entry(quadratic, i, 0);
        const double factor = other[k] / pivot;
        for (int j = 0; i != k && j < width; j++)
            other[j] -= factor * row[j];
        other[k] = i != k ? sign * factor : pivot;
    }
    for (int j = 0; j < width; j++)
        row[j] *= sign / pivot;
    row[k] = -1 / pivot;
    quadratic->swept[k] = !quadratic->swept[k];
}

/* Frees an unknown unless the free ones explain it, and returns what that gains. */
static double set_free(const Quadratic *quadratic, int i) {
    if (!(*entry(quadratic, i, i) > SINGULAR * quadratic->diagonal[i]))
        return 0;
    const double gain = change_by(quadratic, i);
    sweep(quadratic, i);
    return gain;
}

/* Makes the unknown `to` move the unknown `from` too, by a slope. */
static void couple(const Quadratic *quadratic, int from, int to, double slope) {
    for (int j = 0; j <= quadratic->size; j++)
        *entry(quadratic, to, j) += slope * *entry(quadratic, from, j);
    for (int j = 0; j <= quadratic->size; j++)
        *entry(quadratic, j, to) += slope * *entry(quadratic, j, from);
}

typedef struct {
    const Fitter *fitter;
    const Estimate *estimate;
    const bool *known;
    double variation; /* of a parameter, over its size */
    Quadratic quadratic;
    double *slopes;
    double *costs; /* per trajectory and state: of fixing it */
    double gain;   /* of freeing all that are known, */
    int freed;     /* and how many those are */
} StartTest;

static void measure_from_declared(const StartTest *test, int run) {
    const Flow *flow = test->fitter->flow;
    const Quadratic *quadratic = &test->quadratic;
    const int size = quadratic->size;
    const double *states = test->estimate->path + (size_t)flow->records->runs[run].first * flow->states;
    const double *declared = known_starts_declared(flow->starts, run, test->estimate->parameters, states);
    known_starts_slopes(flow->starts, run, test->slopes);
    for (int i = 0; i < flow->states; i++) {
        if (isnan(declared[i]))
            continue;
        couple(quadratic, flow->parameters + i, size, declared[i] - states[i]);
        for (int j = 0; j < size; j++)
            if (test->slopes[i * size + j] != 0)
                couple(quadratic, flow->parameters + i, j, test->slopes[i * size + j]);
    }
}

/* All but the declared starts, and the parameters that are at a bound. */
static void free_the_rest(const StartTest *test) {
    const Fitter *fitter = test->fitter;
    const Quadratic *quadratic = &test->quadratic;
    const int parameters = fitter->flow->parameters;
    const double *values = test->estimate->parameters;
    for (int i = 0; i < quadratic->size; i++) {
        if (i < parameters && values[i] != 0)
            *entry(quadratic, i, i) += square(test->estimate->loss / (test->variation * values[i]));
        quadratic->diagonal[i] = *entry(quadratic, i, i);
        quadratic->swept[i] = false;
    }
    for (int i = 0; i < quadratic->size; i++)
        if (i < parameters ? values[i] > fitter->lower[i] && values[i] < fitter->upper[i]
                           : !start_is_declared(&fitter->flow->records->system->spec.states[i - parameters]))
            set_free(quadratic, i);
}

static void judge_trajectory(StartTest *test, int run) {
    const Flow *flow = test->fitter->flow;
    const Variable *states = flow->records->system->spec.states;
    const Quadratic *quadratic = &test->quadratic;
    const int n = flow->states, first = flow->parameters;
    const bool *known = test->known + (size_t)run * n;
    measure_from_declared(test, run);
    free_the_rest(test);
    for (int i = 0; i < n; i++)
        if (start_is_declared(&states[i]) && !known[i])
            set_free(quadratic, first + i);
    for (int i = 0; i < n; i++)
        if (known[i]) {
            test->gain += set_free(quadratic, first + i);
            test->freed += quadratic->swept[first + i];
        }
    for (double cost = 0;;) {
        int cheapest = -1;
        for (int i = first; i < first + n; i++)
            if (quadratic->swept[i] && start_is_declared(&states[i - first]) &&
                (cheapest < 0 || change_by(quadratic, i) < change_by(quadratic, cheapest)))
                cheapest = i;
        if (cheapest < 0)
            return;
        cost = greater(change_by(quadratic, cheapest), cost); /* elimination would stop at an earlier one */
        test->costs[(size_t)run * n + cheapest - first] = cost;
        sweep(quadratic, cheapest);
    }
}

/* Each window is a block that has the parameters too. */
static bool judge_openings(Arena *arena, StartTest *test, const Rollout *rollout) {
    const int size = test->quadratic.size, count = rollout->windows.count;
    const size_t all = (size_t)count * size;
    const BlockStructure apart = {0, count, size, rollout->structure.residuals,
                                  .block_ends = rollout->structure.block_ends};
    const NormalEquations *normal = fit_linearize(arena, test->estimate, rollout, apart);
    if (!normal)
        return false;
    double *unit = RESERVE(arena, double, all), *columns = RESERVE(arena, double, (all * size));
    for (int j = 0; j < size; j++) {
        for (size_t at = 0; at < all; at++)
            unit[at] = at % size == (size_t)j;
        normal_multiply(normal, unit, columns + j * all);
    }
    for (size_t window = 0; window < (size_t)count; window++) {
        if (monitor_stopped(rollout->monitor))
            return false;
        const double *gradient = normal_gradient(normal) + window * size;
        for (int j = 0; j < size; j++) {
            row_copy(entry(&test->quadratic, j, 0), columns + j * all + window * size, size);
            *entry(&test->quadratic, j, size) = *entry(&test->quadratic, size, j) = gradient[j];
        }
        judge_trajectory(test, records_run_of(rollout->flow->records, rollout->windows.items[window].first));
    }
    return true;
}

static bool judge_all(Arena *arena, StartTest *test, Windows windows) {
    Flow unfixed = *test->fitter->flow; /* the path has the known starts, and this their derivatives */
    unfixed.starts = NULL;
    const Records *records = unfixed.records;
    Span *openings = RESERVE(arena, Span, records->run_count);
    for (int i = windows.count - 1; i >= 0; i--)
        openings[records_run_of(records, windows.items[i].first)] = windows.items[i];
    const int most = max_int(LANE_BLOCK, MOST_ENTRIES / (test->quadratic.size * test->quadratic.size));
    const ArenaMark mark = arena_mark(arena);
    for (int first = 0; first < records->run_count; first += most) {
        const Windows some = {openings + first, min_int(most, records->run_count - first), false};
        const EstimateRun run = estimate_run(arena, &unfixed, test->estimate, some,
                                             test->estimate->integration, test->fitter->monitor);
        if (!run.finite || !judge_openings(arena, test, run.rollout))
            return false;
        arena_rewind(arena, mark);
    }
    return true;
}

/* By the method of batch means: the variance of sums of neighbouring errors, over what it would be if they
 * were independent, at the length of sum that makes it largest. */
static double variance_inflation(Arena *arena, const Rollout *rollout, const double *errors, double squares) {
    const BlockStructure structure = rollout->structure;
    const int channels = rollout->flow->records->channel_count;
    double *sums = NEW(arena, double, channels), most = 1;
    int *counts = NEW(arena, int, channels);
    for (int length = 2; length <= structure.residuals / FEWEST_BATCHES; length *= 2) {
        double total = 0;
        for (int window = 0, at = 0; window < structure.blocks; window++) {
            for (; at < structure.block_ends[window]; at++) {
                const int channel = rollout->channels[at];
                sums[channel] += errors[at];
                if (++counts[channel] == length) {
                    total += square(sums[channel]);
                    sums[channel] = counts[channel] = 0;
                }
            }
            for (int i = 0; i < channels; i++) {
                total += square(sums[i]);
                sums[i] = counts[i] = 0;
            }
        }
        most = greater(total / squares, most);
    }
    return most;
}

typedef struct {
    double squares, freedom, inflation;
} ErrorSummary;

static bool summarise_errors(Arena *arena, const StartTest *test, Windows windows, ErrorSummary *summary) {
    const Estimate *estimate = test->estimate;
    const EstimateRun run = estimate_run(arena, test->fitter->flow, estimate, windows, estimate->integration,
                                         test->fitter->monitor);
    if (!run.finite)
        return false;
    const int count = run.rollout->structure.residuals;
    double *errors = RESERVE(arena, double, count);
    fit_weights(estimate, run.rollout, 1, errors);
    for (int i = 0; i < count; i++)
        summary->squares += square(errors[i] *= run.rollout->errors[i]);
    summary->freedom = count - estimate_unknowns(run.rollout);
    summary->inflation = variance_inflation(arena, run.rollout, errors, summary->squares);
    return true;
}

/* Turns the costs into likelihood ratios, and takes the first rows' evidence where that is stronger. */
static void weigh_costs(Arena *arena, const StartTest *test, ErrorSummary errors) {
    const Flow *flow = test->fitter->flow;
    const Records *records = flow->records;
    const Estimate *estimate = test->estimate;
    const size_t n = (size_t)flow->states;
    const double freedom = greater(1, errors.freedom - test->freed);
    const double least = greater(errors.squares - test->gain, freedom * square(LEAST_NOISE));
    double *direct = RESERVE(arena, double, n), *noise = RESERVE(arena, double, records->channel_count);
    for (int i = 0; i < records->channel_count; i++)
        noise[i] = greater(estimate->noise[i], LEAST_NOISE);
    for (int run = 0; run < records->run_count; run++) {
        const double *states = estimate->path + records->runs[run].first * n;
        start_test_first_row(records, run,
                             known_starts_declared(flow->starts, run, estimate->parameters, states), noise,
                             direct);
        double *costs = test->costs + run * n;
        for (size_t i = 0; i < n; i++) /* a free start of no cost has a parameter that can take its place */
            costs[i] =
                greater(freedom / errors.inflation * log1p(costs[i] / least), costs[i] > 0 ? direct[i] : 0);
    }
}

double start_evidence(Arena *arena, const Fitter *fitter, const Estimate *estimate, const bool *known,
                      bool lenient, double *evidence) {
    const ArenaMark mark = arena_mark(arena);
    const Flow *flow = fitter->flow;
    const size_t size = (size_t)flow->parameters + flow->states;
    const Windows windows = schedule_windows(arena, flow->records, estimate->window);
    StartTest test = {fitter,
                      estimate,
                      known,
                      windows.count > 1 ? lesser(lenient ? LENIENT_VARIATION : 1, VARIATION * estimate->loss)
                                        : INFINITY,
                      {(int)size, NEW(arena, double, (size + 1) * (size + 1)), RESERVE(arena, double, size),
                       NEW(arena, bool, size)},
                      RESERVE(arena, double, (size * flow->states)),
                      .costs = evidence};
    row_clear(evidence, (size_t)flow->records->run_count * flow->states);
    ErrorSummary errors = {0};
    const bool judged = summarise_errors(arena, &test, windows, &errors) && judge_all(arena, &test, windows);
    if (lenient)
        errors.inflation = 1;
    if (judged)
        weigh_costs(arena, &test, errors);
    arena_rewind(arena, mark);
    return judged ? errors.inflation : NAN;
}
