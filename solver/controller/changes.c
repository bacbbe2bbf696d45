#include "controller/changes.h"

/* A forecast may have any length. */
bool controller_check_settings(const System *system, const Signal *settings, Error *error) {
    for (int i = 0; settings && i < system->setting_count; i++)
        if (!signal_check(settings[i], settings[i].count, system->settings[i].name, error))
            return error_in_field(error, i < system->spec.parameter_count ? "parameters" : "inputs");
    return true;
}

Signal controller_changed_bound(const ControllerChanges *changes, int variable, bool upper) {
    const Signal *series = upper ? changes->max_series : changes->min_series;
    const double *constants = upper ? changes->max : changes->min;
    if (series && series[variable].count > 0)
        return series[variable];
    return constants && !isnan(constants[variable]) ? (Signal){&constants[variable], .count = 1}
                                                    : (Signal){0};
}

static bool check_bounds(const Controller *controller, const ControllerChanges *changes, int variable,
                         double now, Error *error) {
    const Scenario *scenario = &controller->scenario;
    Signal sides[] = {controller_changed_bound(changes, variable, false),
                      controller_changed_bound(changes, variable, true)};
    if (sides[0].count + sides[1].count == 0)
        return true;
    double since[2];
    for (int side = 0; side < 2; side++) {
        const int index = forecast_bound(scenario->system, variable, side);
        if (!signal_check(sides[side], sides[side].count, system_variable(scenario->system, variable)->name,
                          error))
            return error_in_field(error, "bounds");
        since[side] = sides[side].count == 0  ? lesser(forecast_since(controller->forecast, index), now)
                      : sides[side].count > 1 ? given_at(changes->since, index, now)
                                              : now;
        if (sides[side].count == 0)
            sides[side] = forecast_signal(controller->forecast, index);
    }
    const Interval widest = {signal_range(sides[0]).min, signal_range(sides[1]).max};
    if (widest.min <= widest.max && !values_check_bounds(scenario->system, variable, widest, error))
        return false;
    return sides[0].count + sides[1].count == 2
               ? scenario_check_bounds(scenario->system, variable, *sides[0].values, *sides[1].values, error)
               : scenario_check_bound_series(scenario, variable, sides, since, now, error);
}

bool controller_check_changes(const Controller *controller, const ControllerChanges *changes, double now,
                              Error *error) {
    const System *system = controller->scenario.system;
    for (int i = 0; i < system->first_setting; i++)
        if (!check_bounds(controller, changes, i, now, error))
            return false;
    return controller_check_settings(system, changes->settings, error) &&
           arrivals_check_changes(&controller->arrivals, changes->settings, error);
}

static bool change(double *value, double next) {
    const bool same = *value == next || (isnan(*value) && isnan(next));
    *value = next;
    return !same;
}

/* Returns whether the program's limits need listing again. */
static bool change_bound(Controller *controller, const ControllerChanges *changes, int variable, bool upper) {
    const Scenario *scenario = &controller->scenario;
    const Signal bound = controller_changed_bound(changes, variable, upper);
    if (bound.count == 0)
        return false;
    const int index = forecast_bound(scenario->system, variable, upper);
    forecast_set(controller->forecast, index, bound,
                 bound.count > 1 ? given_at(changes->since, index, NAN) : NAN);
    const Interval range = signal_range(bound);
    return upper ? change(&scenario->max[variable], range.max) : change(&scenario->min[variable], range.min);
}

void controller_apply_changes(Controller *controller, const ControllerChanges *changes) {
    const Scenario *scenario = &controller->scenario;
    const System *system = scenario->system;
    for (int i = 0; changes->settings && i < system->setting_count; i++)
        if (changes->settings[i].count > 0) {
            const double now = given_or(controller->clock.time, 0),
                         before = forecast_at(controller->forecast, i, now);
            forecast_set(controller->forecast, i, changes->settings[i], given_at(changes->since, i, NAN));
            if (forecast_at(controller->forecast, i, now) !=
                before) /* a client may send it with every step */
                estimator_reset_setting(&controller->estimator, i, now);
        }
    bool changed = false;
    for (int i = 0; i < system->first_setting; i++) {
        changed |= change_bound(controller, changes, i, false);
        changed |= change_bound(controller, changes, i, true);
    }
    for (int i = 0; changes->final && i < system->spec.state_count; i++)
        changed |= change(&scenario->final[i],
                          isinf(changes->final[i]) ? NAN : given_at(changes->final, i, scenario->final[i]));
    controller->replanner.outdated |= changed;
}

bool controller_change(Controller *controller, const ControllerChanges *changes, Error *error) {
    if (!controller_check_changes(controller, changes, controller_next_time(controller), error))
        return false;
    controller_apply_changes(controller, changes);
    return true;
}
