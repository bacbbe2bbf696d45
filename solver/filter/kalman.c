#include "filter/kalman.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "filter/drift.h"

static const double INSIDE_FRACTION = 1e-8; /* well below TRUSTED_FRACTION, and above rounding */
/* Far beyond any noise, even when the defaults are ten times too small. */
static const double OUTLIER_DEVIATIONS = 30;
static const double TOLD_OUTLIER_DEVIATIONS = 10; /* likewise, when the sensors' noise is given */
/* The deviations beyond a bound that prove it broken, and the most that count from one step, short of an
 * outlier. Noise of any size then needs 15 steps in a row on the wrong side, which even on the bound has a
 * chance of 1 in 30,000. */
static const double PROOF = 30, MOST_EVIDENCE = 2;
/* A jump recurs if it is within so many steps of the last: enough for hidden states to settle in between. The
 * deviations then grow by a factor, up to a multiple of the usual that rounding can bear. */
enum { RECURRENCE_STEPS = 8 };
static const double DOUBT_GROWTH = 10, MOST_DOUBT = 1e3;
enum { LONGEST_GAP = 1000 }; /* periods; after a longer one, nothing is known */

static int knowledge_numbers(const Kalman *filter) {
    return belief_numbers(filter->process->unknowns) + kalman_states(filter);
}

static Knowledge knowledge_at(const Kalman *filter, double *numbers) {
    const int count = filter->process->unknowns;
    return (Knowledge){belief_at(numbers, count), numbers + belief_numbers(count)};
}

static void copy_knowledge(const Kalman *filter, Knowledge to, Knowledge from) {
    row_copy(to.belief.mean, from.belief.mean, knowledge_numbers(filter));
}

double kalman_first_mean(const Kalman *filter, int unknown, double time) {
    const int setting = process_estimated_setting(filter->process, unknown);
    return setting < 0 ? filter->first[unknown] : forecast_at(filter->process->forecast, setting, time);
}

Kalman kalman_allocate(Arena *arena, const ProcessModel *process, const double *first, const double *scales) {
    const int n = process->system->spec.state_count, count = process->unknowns,
              channels = n + process->system->spec.output_count;
    Kalman filter = {.process = process,
                     .channels = channels,
                     .told = NEW(arena, bool, channels),
                     .noise = NEW(arena, double, channels),
                     .scales = COPY(arena, double, scales, channels),
                     .guessed = NEW(arena, bool, n),
                     .drifted = NEW(arena, double, count *count),
                     .scratch = NEW(arena, double, (channels + 3) * (count + 1)),
                     .matrices = RESERVE(arena, double, (DRIFT_MATRICES * (size_t)count * count)),
                     .projection = projection_create(arena, count)};
    double **vectors[] = {&filter.first, &filter.first_deviation, &filter.lost_deviation, &filter.lower,
                          &filter.upper};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = NEW(arena, double, count);
    filter.now = knowledge_at(&filter, NEW(arena, double, knowledge_numbers(&filter)));
    filter.prior = knowledge_at(&filter, NEW(arena, double, knowledge_numbers(&filter)));
    row_copy(filter.first, first, n);
    for (int i = 0; i < n; i++)
        filter.guessed[i] = isnan(process->scenario->initial[i]);
    return filter;
}

static void begin_again(Kalman *filter, const double *deviations, double time) {
    for (int i = 0; i < filter->process->unknowns; i++)
        belief_reset(filter->now.belief, i, kalman_first_mean(filter, i, time), deviations[i]);
    row_clear(filter->now.evidence, kalman_states(filter));
    copy_knowledge(filter, filter->prior, filter->now);
    filter->rejected = true; /* whatever comes first is believed */
    filter->fresh = true;
    filter->recurrence_steps = 0;
}

void kalman_reset(Kalman *filter, double time) {
    begin_again(filter, filter->first_deviation, time);
}

bool kalman_reset_setting(Kalman *filter, int setting, double time) {
    const ProcessModel *process = filter->process;
    for (int i = kalman_states(filter); i < process->unknowns; i++)
        if (process_estimated_setting(process, i) == setting) {
            const double value = forecast_at(process->forecast, setting, time);
            belief_reset(filter->now.belief, i, value, filter->first_deviation[i]);
            belief_reset(filter->prior.belief, i, value, filter->first_deviation[i]);
            return true;
        }
    return false;
}

bool kalman_predict(Kalman *filter, double from, double to, Passage *passage) {
    const ProcessModel *process = filter->process;
    const Belief belief = filter->now.belief;
    const int size = belief.count * belief.count;
    const bool in_reach = to - from <= LONGEST_GAP * process->period;
    if (in_reach) {
        process_advance(process, belief.mean, from, to, filter->matrices, passage);
        covariance_transform(belief.count, filter->matrices, belief.covariance, 0, filter->matrices + size);
        drift_covariance(process, filter->drift, belief.mean, (Interval){from, to}, filter->drifted,
                         filter->matrices);
        cblas_daxpy(size, 1, filter->drifted, 1, belief.covariance, 1);
    }
    if (!in_reach || !belief_is_finite(belief)) {
        begin_again(filter, filter->lost_deviation, to);
        return false;
    }
    copy_knowledge(filter, filter->prior, filter->now);
    filter->fresh = false;
    return true;
}

void kalman_take_back(Kalman *filter) {
    copy_knowledge(filter, filter->now, filter->prior);
}

/* Of the values that a state's measurement may stand for, the nearest to the belief. */
static double nearest_turn(const Kalman *filter, int state, double measured) {
    const double mean = filter->now.belief.mean[state];
    const double error = measured - mean;
    return measured - (error - unwrapped(error, system_wraps(filter->process->system, state)));
}

/* Before the first measurement of a state that wraps, the belief moves by whole turns: to the measurement as
 * it is if nobody said where the state starts, and to within the bounds if that would be far outside them. */
static void choose_first_turns(const Kalman *filter, const double *measurements, double time) {
    for (int i = 0; i < kalman_states(filter); i++) {
        const double turn = system_wraps(filter->process->system, i);
        if (turn == 0 || isnan(measurements[i]))
            continue;
        const Interval bounds = process_bounds(filter->process, i, time);
        const double nearest = nearest_turn(filter, i, measurements[i]),
                     margin = OUTLIER_DEVIATIONS * filter->noise[i];
        double chosen = filter->guessed[i] ? measurements[i] : nearest;
        const double gap = clamp(chosen, bounds.min - margin, bounds.max + margin) - chosen;
        const double moved = chosen + copysign(turn * ceil(fabs(gap) / turn), gap);
        if (moved >= bounds.min - margin && moved <= bounds.max + margin)
            chosen = moved;
        filter->prior.belief.mean[i] = filter->now.belief.mean[i] += chosen - nearest;
    }
}

/* Channel by channel, with every output linearised where the belief was before. False if one is implausible.
 */
static bool update_all(const Kalman *filter, const double *measurements, bool trusted, double time) {
    const ProcessModel *process = filter->process;
    const Belief belief = filter->now.belief;
    const int n = kalman_states(filter), count = belief.count, channels = trusted ? n : filter->channels;
    double *before = filter->scratch + count, *expected = before + count, *jacobian = expected + channels;
    row_copy(before, belief.mean, count);
    row_copy(expected, before, n);
    row_clear(jacobian, (size_t)n * count);
    for (int i = 0; i < n; i++)
        jacobian[i * count + i] = 1;
    if (channels > n)
        process_sense(process, before, time, expected + n, jacobian + n * count);

    bool plausible = true;
    for (int c = 0; c < channels; c++) {
        if (isnan(measurements[c]))
            continue;
        const Observation observation = {
            before, jacobian + c * count,
            unwrapped(measurements[c] - expected[c], system_wraps(process->system, c)),
            trusted ? TRUSTED_FRACTION * filter->scales[c] : filter->noise[c]};
        const Innovation innovation = belief_observe(belief, observation, filter->scratch);
        plausible &=
            !(fabs(innovation.value) > greater(OUTLIER_DEVIATIONS * innovation.deviation, filter->scales[c]));
    }
    return plausible && belief_is_finite(belief);
}

/* The states start afresh, and the disturbances are not blamed. But a plant that seems to jump again and
 * again has a hidden state or a disturbance far beyond what was expected, so each time more is doubted. */
static void follow_jump(Kalman *filter, const double *measurements) {
    const Belief belief = filter->now.belief;
    const int n = kalman_states(filter);
    const bool recurs = filter->recurrence_steps > 0;
    filter->doubt = recurs ? lesser(DOUBT_GROWTH * filter->doubt, MOST_DOUBT) : 1;
    filter->recurrence_steps = filter->fresh ? 0 : RECURRENCE_STEPS;
    for (int i = 0; i < n; i++)
        belief_reset(belief, i, given_or(nearest_turn(filter, i, measurements[i]), filter->first[i]),
                     filter->doubt * filter->lost_deviation[i]);
    for (int i = n; recurs && i < belief.count; i++) { /* by its drift, so that a constant stays known */
        const double deviation = filter->doubt * sqrt(filter->drift[i * belief.count + i] *
                                                      filter->process->scenario->horizon.min);
        if (square(deviation) > belief_variance(belief, i))
            belief_reset(belief, i, belief.mean[i], deviation);
    }
}

/* An implausible measurement is passed over once. If the next is implausible too, the plant really has
 * jumped. */
static KalmanUpdate update(Kalman *filter, const double *measurements, bool trusted, double time) {
    const bool was_rejected = filter->rejected;
    filter->recurrence_steps -= filter->recurrence_steps > 0;
    filter->rejected = !update_all(filter, measurements, trusted, time);
    if (!filter->rejected)
        return UPDATE_TAKEN;
    kalman_take_back(filter);
    if (!was_rejected && !trusted)
        return UPDATE_PASSED_OVER;
    follow_jump(filter, measurements);
    update_all(filter, measurements, trusted, time);
    if (!belief_is_finite(filter->now.belief))
        begin_again(filter, filter->lost_deviation, time);
    return UPDATE_RESTARTED;
}

/* A bound may be a limit that the plant can break, and then the controller must know. Noise is on the wrong
 * side only now and then, so the steps in a row add up. A broken bound is trusted again only slowly, or a
 * plant that rides it would overshoot again and again. Returns whether the belief should keep to the bounds.
 */
static bool weigh_evidence(const Kalman *filter, int state, Interval bounds, double outlier) {
    const Belief belief = filter->now.belief;
    const double mean = belief.mean[state], excess = fabs(mean - clamp(mean, bounds.min, bounds.max));
    const double deviations =
        excess / greater(sqrt(belief_variance(belief, state)), TRUSTED_FRACTION * filter->scales[state]);
    double *evidence = &filter->now.evidence[state];
    const bool was_broken = *evidence >= PROOF;
    if (excess == 0)
        *evidence = *evidence - MOST_EVIDENCE >= PROOF ? *evidence - MOST_EVIDENCE : 0;
    else
        *evidence += deviations >= outlier ? PROOF : lesser(deviations, MOST_EVIDENCE);
    if (*evidence >= PROOF)
        *evidence = was_broken ? lesser(*evidence, 2 * PROOF) : 2 * PROOF;
    return *evidence < PROOF;
}

/* To just inside a state's bounds, since on one the model may have no derivative, as sqrt() has none at 0. */
static void project(const Kalman *filter) {
    const int count = filter->process->unknowns;
    double *lower = filter->scratch, *upper = lower + count;
    for (int i = 0; i < count; i++) {
        const double scale = i < kalman_states(filter) ? filter->scales[i] : 0;
        const double margin = lesser(INSIDE_FRACTION * scale, (filter->upper[i] - filter->lower[i]) / 4);
        lower[i] = filter->lower[i] + margin;
        upper[i] = filter->upper[i] - margin;
    }
    belief_project(filter->now.belief, lower, upper, &filter->projection);
}

/* Returns false if a state has just been found to be beyond a bound. */
static bool keep_to_bounds(const Kalman *filter, bool states_too, double outlier, double time) {
    bool kept = true;
    for (int i = 0; i < filter->process->unknowns; i++) {
        Interval bounds = process_bounds(filter->process, i, time);
        if (i < kalman_states(filter) && !(states_too && weigh_evidence(filter, i, bounds, outlier))) {
            bounds = (Interval){-INFINITY, INFINITY};
            kept &= filter->prior.evidence[i] >= PROOF;
        }
        filter->lower[i] = bounds.min;
        filter->upper[i] = bounds.max;
    }
    project(filter);
    return kept;
}

KalmanUpdate kalman_measure(Kalman *filter, const double *measurements, double time) {
    if (measurements && filter->fresh)
        choose_first_turns(filter, measurements, time);
    const KalmanUpdate outcome =
        measurements ? update(filter, measurements, false, time) : UPDATE_PASSED_OVER;
    bool told = true;
    for (int c = 0; measurements && c < filter->channels; c++)
        told &= filter->told[c] || isnan(measurements[c]);
    return keep_to_bounds(filter, true, told ? TOLD_OUTLIER_DEVIATIONS : OUTLIER_DEVIATIONS, time)
               ? outcome
               : UPDATE_RESTARTED;
}

void kalman_take_state(Kalman *filter, const double *state, double time) {
    const int n = kalman_states(filter);
    const bool disturbed = filter->process->unknowns > n;
    if (filter->fresh)
        choose_first_turns(filter, state, time);
    if (disturbed)
        update(filter, state, true, time);
    for (int i = 0; i < n; i++)
        belief_reset(filter->now.belief, i, nearest_turn(filter, i, state[i]),
                     TRUSTED_FRACTION * filter->scales[i]);
    if (disturbed)
        keep_to_bounds(filter, false, INFINITY, time);
    filter->rejected |= !disturbed;
}

enum { SAVED_SCALARS = 4 };

int kalman_saved_count(const Kalman *filter) {
    return SAVED_SCALARS + 2 * knowledge_numbers(filter);
}

static Knowledge saved_knowledge(const Kalman *filter, const double *numbers, int index) {
    return knowledge_at(filter, (double *)numbers + SAVED_SCALARS + index * knowledge_numbers(filter));
}

void kalman_save(const Kalman *filter, double *numbers) {
    numbers[0] = filter->rejected;
    numbers[1] = filter->fresh;
    numbers[2] = filter->recurrence_steps;
    numbers[3] = filter->doubt;
    copy_knowledge(filter, saved_knowledge(filter, numbers, 0), filter->now);
    copy_knowledge(filter, saved_knowledge(filter, numbers, 1), filter->prior);
}

bool kalman_can_restore(const Kalman *filter, const double *numbers) {
    bool finite = true;
    for (int i = 0; i < kalman_saved_count(filter); i++)
        finite &= isfinite(numbers[i]) != 0;
    return finite;
}

void kalman_restore(Kalman *filter, const double *numbers) {
    filter->rejected = numbers[0] != 0;
    filter->fresh = numbers[1] != 0;
    filter->recurrence_steps = clamp_to_int(numbers[2], 0, RECURRENCE_STEPS);
    filter->doubt = clamp(numbers[3], 1, MOST_DOUBT);
    copy_knowledge(filter, filter->now, saved_knowledge(filter, numbers, 0));
    copy_knowledge(filter, filter->prior, saved_knowledge(filter, numbers, 1));
}
