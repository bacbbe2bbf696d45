#include "filter/kalman.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "filter/drift.h"
#include "filter/fitted_noise.h"

/* The defaults, as fractions of a scale: a sensor's noise, and how far a state and a disturbance stray over
 * one horizon. They make the filter settle within a fraction of the horizon, in any units. */
static const double SENSOR_FRACTION = 3e-3, STATE_FRACTION = 0.03, DISTURBANCE_FRACTION = 0.3;
/* A log may be cleaner than the plant that is then controlled, and its errors say nothing of later changes.
 * So a fitted level never falls below this share of the default. */
static const double LEAST_OF_DEFAULT = 0.1;
/* Of the default drifts. With them in full, a heater with a dead time oscillates if its gain is 30% above its
 * model's; with this it settles in a few horizons, and its control is several times as quiet. */
static const double BLACK_BOX_SHARE = 0.1;
static const double TRUSTED_FRACTION = 1e-6; /* the noise of a state that is given */
static const double INSIDE_FRACTION = 1e-8;  /* well below that, and above rounding */
/* Far beyond any noise, even when the defaults are ten times too small. */
static const double OUTLIER_DEVIATIONS = 30;
static const double TOLD_OUTLIER_DEVIATIONS = 10; /* likewise, when the sensors' noise is given */
/* The deviations beyond a bound that prove it broken, and the most that count from one step, short of an
 * outlier. Noise of any size then needs 15 steps in a row on the wrong side, which even on the bound has a
 * chance of 1 in 30,000. */
static const double PROOF = 30, MOST_EVIDENCE = 2;
/* A jump recurs if it is within so many steps of the last: enough for hidden states to settle in between. The
 * deviations then grow by a factor, up to a multiple of the usual that rounding can bear. */
enum { WARY_STEPS = 8 };
static const double DOUBT_GROWTH = 10, MOST_DOUBT = 1e3;
enum { LONGEST_GAP = 1000 }; /* periods; after a longer one, nothing is known */

static int state_count(const Kalman *filter) {
    return filter->process->system->spec.state_count;
}

static int knowledge_numbers(const Kalman *filter) {
    return belief_numbers(filter->process->unknowns) + state_count(filter);
}

static Knowledge knowledge_at(const Kalman *filter, double *numbers) {
    const int count = filter->process->unknowns;
    return (Knowledge){belief_at(numbers, count), numbers + belief_numbers(count)};
}

static void copy_knowledge(const Kalman *filter, Knowledge to, Knowledge from) {
    row_copy(to.belief.mean, from.belief.mean, knowledge_numbers(filter));
}

static double first_mean(const Kalman *filter, int unknown, double time) {
    const int setting = process_estimated_setting(filter->process, unknown);
    return setting < 0 ? filter->first[unknown] : forecast_at(filter->process->forecast, setting, time);
}

/* An output that did not move in the nominal plan is as large as the states can make it. */
static void scale_resting_outputs(const Kalman *filter) {
    const ProcessModel *process = filter->process;
    const int n = state_count(filter), count = process->unknowns;
    double *values = filter->scratch, *jacobian = values + filter->channels;
    if (filter->channels > n)
        process_sense(process, filter->now.belief.mean, 0, values, jacobian);
    for (int c = n; c < filter->channels; c++) {
        double change = 0;
        for (int j = 0; j < n; j++)
            change += fabs(jacobian[(c - n) * count + j]) * filter->scales[j];
        if (filter->scales[c] == 0)
            filter->scales[c] = change > 0 && isfinite(change) ? change : 1;
    }
}

/* The offset to a control that moves even the slowest state that it reaches as fast as that state's own
 * disturbance would, over the time in which the filter settles. If it drifted further, the filter would be
 * quicker than for any state, and the loop would oscillate on a plant with a small lag that the model lacks.
 * INFINITY if it moves none. */
static double matching_offset(const Kalman *filter, int unknown, double horizon) {
    const ProcessModel *process = filter->process;
    const double time =
        process->period * ceil(STATE_FRACTION / DISTURBANCE_FRACTION * horizon / process->period);
    double *point = filter->scratch, *transition = filter->matrices, offset = 0;
    for (int i = 0; i < process->unknowns; i++)
        point[i] = first_mean(filter, i, 0);
    process_advance(process, point, 0, time, transition, NULL);
    for (int i = 0; i < state_count(filter); i++) {
        const double response = fabs(transition[i * process->unknowns + unknown]);
        if (response > 0)
            offset = greater(filter->scales[i] * time / horizon / response, offset);
    }
    return offset > 0 ? offset : INFINITY;
}

typedef struct {
    double size, drift; /* over one horizon */
} Expectation;

/* Of a disturbance, unless the spec says otherwise. */
static Expectation expectation(const Kalman *filter, int unknown, double horizon) {
    const ProcessModel *process = filter->process;
    const System *system = process->system;
    const int symbol = process->disturbed[unknown - state_count(filter)];
    double size, most_drift = INFINITY;
    if (symbol < system->first_control) {
        size = filter->scales[symbol] / horizon;
    } else if (symbol < system->first_setting) {
        const double reach = (process->scenario->max[symbol] - process->scenario->min[symbol]) / 2;
        most_drift = matching_offset(filter, unknown, horizon);
        size = reach < NO_REAL_BOUND ? reach : most_drift;
    } else {
        size = fabs(first_mean(filter, unknown, 0));
    }
    size = size > 0 && size < NO_REAL_BOUND ? size : 1;
    return (Expectation){DISTURBANCE_FRACTION * size, DISTURBANCE_FRACTION * lesser(size, most_drift)};
}

/* Makes an unknown's drift independent of the others'. */
static void separate_drift(const Kalman *filter, int unknown) {
    const int count = filter->process->unknowns;
    for (int j = 0; j < count; j++)
        filter->drift[unknown * count + j] = filter->drift[j * count + unknown] = 0;
}

/* The filter has any drift that a fit found. With no disturbance to take up the plant's differences from the
 * model, the states' own drift must, so the default then adds to that in full. */
static void set_uncertainties(const Kalman *filter, const EstimatorSpec *spec, bool fitted, double horizon) {
    const ProcessModel *process = filter->process;
    const int n = state_count(filter);
    const bool disturbed = process->unknowns > n;
    const double share = disturbed && process->system->network ? BLACK_BOX_SHARE : 1,
                 state_share = disturbed && fitted ? LEAST_OF_DEFAULT : share;
    for (int i = 0; i < process->unknowns; i++) {
        const int symbol = i < n ? i : process->disturbed[i - n];
        const Expectation expected =
            i < n ? (Expectation){filter->scales[i], STATE_FRACTION * filter->scales[i]}
                  : expectation(filter, i, horizon);
        const double told = given_at(i < n ? spec->process_noise : spec->disturbances, symbol, NAN);
        const double drift = given_or(told, (i < n ? state_share : share) * expected.drift / sqrt(horizon));
        const double usual = i < n ? expected.size : greater(drift * sqrt(horizon), expected.size);
        const bool offsets_rate = i >= n && symbol < n; /* the name's uncertainty is then the state's own */
        if (!isnan(told))
            separate_drift(filter, i);
        filter->drift[i * process->unknowns + i] += square(drift);
        filter->first_deviation[i] =
            offsets_rate ? usual : given_at(spec->initial_uncertainty, symbol, usual);
        filter->lost_deviation[i] = greater(filter->first_deviation[i], usual);
    }
}

/* A black box's trial plan may hardly move, but its data tells how far its states go. */
static void scale_by_data(const Kalman *filter) {
    const ProcessModel *process = filter->process;
    const int n = state_count(filter);
    bool scaled = false;
    for (int i = 0; i < n; i++) {
        const double scale = fitted_state_scale(process->scenario->model, process->system, i);
        scaled |= scale > 0;
        filter->scales[i] = scale > 0 ? scale : filter->scales[i];
    }
    for (int c = n; scaled && c < filter->channels; c++)
        filter->scales[c] = 0; /* for scale_resting_outputs() */
}

static void set_sensor_noises(const Kalman *filter, const EstimatorSpec *spec) {
    const ProcessModel *process = filter->process;
    for (int c = 0; c < filter->channels; c++) {
        const double told = given_at(spec->measurement_noise, c, NAN),
                     usual = SENSOR_FRACTION * filter->scales[c],
                     fitted = fitted_sensor_noise(process->scenario->model, process->system, c);
        filter->told[c] = !isnan(told);
        filter->noise[c] =
            greater(given_or(told, isnan(fitted) ? usual : greater(fitted, LEAST_OF_DEFAULT * usual)),
                    TRUSTED_FRACTION * filter->scales[c]);
    }
}

Kalman kalman_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                     const double *first, const double *scales, double horizon) {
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
    double *fitted = fitted_process_covariance(arena, process->scenario->model, process->system, count);
    filter.drift = fitted ? fitted : NEW(arena, double, count *count);
    scale_by_data(&filter);
    set_uncertainties(&filter, spec, fitted != NULL, horizon);
    kalman_reset(&filter, 0);
    scale_resting_outputs(&filter);
    set_sensor_noises(&filter, spec);
    return filter;
}

static void begin_again(Kalman *filter, const double *deviations, double time) {
    for (int i = 0; i < filter->process->unknowns; i++)
        belief_reset(filter->now.belief, i, first_mean(filter, i, time), deviations[i]);
    row_clear(filter->now.evidence, state_count(filter));
    copy_knowledge(filter, filter->prior, filter->now);
    filter->rejected = true; /* whatever comes first is believed */
    filter->fresh = true;
    filter->wary_steps = 0;
}

void kalman_reset(Kalman *filter, double time) {
    begin_again(filter, filter->first_deviation, time);
}

bool kalman_reset_setting(Kalman *filter, int setting, double time) {
    const ProcessModel *process = filter->process;
    for (int i = state_count(filter); i < process->unknowns; i++)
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
    for (int i = 0; i < state_count(filter); i++) {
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
    const int n = state_count(filter), count = belief.count, channels = trusted ? n : filter->channels;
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
    const int n = state_count(filter);
    const bool recurs = filter->wary_steps > 0;
    filter->doubt = recurs ? lesser(DOUBT_GROWTH * filter->doubt, MOST_DOUBT) : 1;
    filter->wary_steps = filter->fresh ? 0 : WARY_STEPS;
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
    filter->wary_steps -= filter->wary_steps > 0;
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
        const double scale = i < state_count(filter) ? filter->scales[i] : 0;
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
        if (i < state_count(filter) && !(states_too && weigh_evidence(filter, i, bounds, outlier))) {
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
    const int n = state_count(filter);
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
    numbers[2] = filter->wary_steps;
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
    filter->wary_steps = clamp_to_int(numbers[2], 0, WARY_STEPS);
    filter->doubt = clamp(numbers[3], 1, MOST_DOUBT);
    copy_knowledge(filter, filter->now, saved_knowledge(filter, numbers, 0));
    copy_knowledge(filter, filter->prior, saved_knowledge(filter, numbers, 1));
}
