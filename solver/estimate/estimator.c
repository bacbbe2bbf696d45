#include "estimate/estimator.h"

#include "base/numbers.h"
#include "estimate/moving_horizon.h"
#include "filter/tuning.h"
#include "model/binding.h"

const char *const ESTIMATOR_KIND_NAMES[ESTIMATOR_KIND_COUNT] = {"kalman", "moving_horizon"};

enum { DEFAULT_WINDOW = 10 };

/* 0 for the filter alone. */
static int window_length(const EstimatorSpec *spec) {
    return spec->kind != ESTIMATOR_MOVING_HORIZON ? 0 : spec->window > 0 ? spec->window : DEFAULT_WINDOW;
}

static const char *symbol_name(const System *system, int symbol) {
    return symbol < system->first_setting ? system_variable(system, symbol)->name
                                          : system->settings[symbol - system->first_setting].name;
}

static bool check_symbol(const System *system, const EstimatorSpec *spec, int symbol, Error *error) {
    const char *name = symbol_name(system, symbol);
    const bool estimated = spec->disturbances && spec->disturbances[symbol] != 0;
    if (!estimated && !isnan(given_at(spec->initial_uncertainty, symbol, NAN)))
        return error_invalid(error, "initial_uncertainty",
                             "'%s' is not estimated; name it among the disturbances too", name);
    if (estimated && symbol < system->first_setting && system_variable(system, symbol)->value_count > 0)
        return error_invalid(error, "disturbances",
                             "'%s' takes only a few values, so it can have no offset; estimate an input or a "
                             "parameter that acts with it",
                             name);
    return true;
}

bool estimator_check_spec(const System *system, const EstimatorSpec *spec, Error *error) {
    bool valid = spec->window == 0 || spec->kind == ESTIMATOR_MOVING_HORIZON ||
                 error_invalid(error, "window", "only the kind moving_horizon has a window");
    for (int i = system->first_control; valid && i < system->time_symbol; i++)
        valid = check_symbol(system, spec, i, error);
    return valid || error_in_field(error, "estimator");
}

double *estimator_default_disturbances(Arena *arena, const System *system) {
    int outputs = 0;
    for (int i = 0; i < system->spec.output_count; i++)
        outputs += system_output_is_learned(system, i);
    if (outputs == 0)
        return NULL;
    double *drifts = NEW(arena, double, system->time_symbol);
    for (int i = 0; i < system->spec.control_count && outputs > 0; i++)
        if (system->spec.controls[i].value_count == 0) {
            drifts[system->first_control + i] = NAN;
            outputs--;
        }
    return drifts;
}

double estimator_most_bytes(const Scenario *scenario, const EstimatorSpec *spec) {
    const System *system = scenario->system;
    const int unknowns = system->spec.state_count + process_disturbance_count(system, spec->disturbances);
    const int length = window_length(spec);
    return (spec->disturbances ? binding_most_bytes(system, scenario->model, unknowns, INTEGRATOR_MOST_CALLS)
                               : 0) +
           (length > 0 ? moving_horizon_most_bytes(system, unknowns, length) : 0);
}

Estimator estimator_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                           const double *first, const double *scales, double horizon,
                           const Monitor *monitor) {
    Estimator estimator = {kalman_create(arena, process, spec, first, scales, horizon),
                           .estimate = COPY(arena, double, first, process->system->spec.state_count)};
    if (window_length(spec) > 0)
        estimator.horizon = moving_horizon_create(arena, &estimator.filter, window_length(spec), monitor);
    return estimator;
}

static void forget_window(const Estimator *estimator) {
    if (estimator->horizon)
        moving_horizon_forget(estimator->horizon);
}

void estimator_reset(Estimator *estimator, double time) {
    kalman_reset(&estimator->filter, time);
    forget_window(estimator);
}

void estimator_reset_setting(Estimator *estimator, int setting, double time) {
    if (kalman_reset_setting(&estimator->filter, setting, time))
        forget_window(estimator);
}

bool estimator_always_predicts(const Estimator *estimator) {
    const ProcessModel *process = estimator->filter.process;
    bool wraps = false;
    for (int i = 0; i < process->system->spec.state_count; i++)
        wraps |= system_wraps(process->system, i) > 0;
    return wraps || process->unknowns > process->system->spec.state_count;
}

void estimator_predict(Estimator *estimator, double from, double to) {
    if (from == to)
        kalman_take_back(&estimator->filter);
    else if (estimator->horizon)
        moving_horizon_predict(estimator->horizon, &estimator->filter, from, to);
    else
        kalman_predict(&estimator->filter, from, to, NULL);
}

void estimator_measure(Estimator *estimator, const double *measurements, double time) {
    const ProcessModel *process = estimator->filter.process;
    if (estimator->horizon)
        moving_horizon_measure(estimator->horizon, &estimator->filter, measurements, time);
    else
        kalman_measure(&estimator->filter, measurements, time);
    for (int i = 0; i < process->system->spec.state_count; i++) {
        const Interval bounds = process_bounds(process, i, time);
        estimator->estimate[i] = clamp(estimator_mean(estimator)[i], bounds.min, bounds.max);
    }
}

void estimator_take_state(Estimator *estimator, const double *state, double time) {
    kalman_take_state(&estimator->filter, state, time);
    forget_window(estimator);
}

int estimator_saved_count(const Estimator *estimator) {
    return kalman_saved_count(&estimator->filter) +
           (estimator->horizon ? window_saved_count(&estimator->horizon->window) : 0);
}

void estimator_save(const Estimator *estimator, double *numbers) {
    kalman_save(&estimator->filter, numbers);
    if (estimator->horizon)
        window_save(&estimator->horizon->window, numbers + kalman_saved_count(&estimator->filter));
}

bool estimator_restore(Estimator *estimator, const double *numbers, int count) {
    if (count != estimator_saved_count(estimator) || !kalman_can_restore(&estimator->filter, numbers))
        return false;
    if (estimator->horizon &&
        !window_restore(&estimator->horizon->window, numbers + kalman_saved_count(&estimator->filter)))
        return false;
    kalman_restore(&estimator->filter, numbers);
    return true;
}
