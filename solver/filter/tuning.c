#include "filter/tuning.h"

#include "base/numbers.h"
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

/* An output that did not move in the nominal plan is as large as the states can make it. */
static void scale_resting_outputs(const Kalman *filter) {
    const ProcessModel *process = filter->process;
    const int n = kalman_states(filter), count = process->unknowns;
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
        point[i] = kalman_first_mean(filter, i, 0);
    process_advance(process, point, 0, time, transition, NULL);
    for (int i = 0; i < kalman_states(filter); i++) {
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
    const int symbol = process->disturbed[unknown - kalman_states(filter)];
    double size, most_drift = INFINITY;
    if (symbol < system->first_control) {
        size = filter->scales[symbol] / horizon;
    } else if (symbol < system->first_setting) {
        const double reach = (process->scenario->max[symbol] - process->scenario->min[symbol]) / 2;
        most_drift = matching_offset(filter, unknown, horizon);
        size = reach < NO_REAL_BOUND ? reach : most_drift;
    } else {
        size = fabs(kalman_first_mean(filter, unknown, 0));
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
    const int n = kalman_states(filter);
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
    const int n = kalman_states(filter);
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
    const int count = process->unknowns;
    Kalman filter = kalman_allocate(arena, process, first, scales);
    double *fitted = fitted_process_covariance(arena, process->scenario->model, process->system, count);
    filter.drift = fitted ? fitted : NEW(arena, double, count *count);
    scale_by_data(&filter);
    set_uncertainties(&filter, spec, fitted != NULL, horizon);
    kalman_reset(&filter, 0);
    scale_resting_outputs(&filter);
    set_sensor_noises(&filter, spec);
    return filter;
}
