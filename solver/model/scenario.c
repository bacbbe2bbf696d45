#include "model/scenario.h"

#include <math.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/rows.h"

Scenario scenario_create(Arena *arena, const System *system, const double *settings) {
    const int n = system->spec.state_count;
    Scenario scenario = {.system = system,
                         .horizon = system->spec.horizon,
                         .initial = NEW(arena, double, n),
                         .final = NEW(arena, double, n),
                         .settings = NEW(arena, Signal, system->setting_count)};
    scenario.final_penalty = NEW(arena, double, n);
    scenario.min = NEW(arena, double, system->first_setting);
    scenario.max = NEW(arena, double, system->first_setting);
    scenario.applied = NEW(arena, double, system->spec.control_count);
    row_fill(scenario.applied, system->spec.control_count, NAN);
    for (int i = 0; i < system->first_setting; i++) {
        scenario.min[i] = system_variable(system, i)->min;
        scenario.max[i] = system_variable(system, i)->max;
    }
    for (int i = 0; i < n; i++) {
        scenario.final_penalty[i] = system->spec.states[i].final_penalty;
        scenario.initial[i] = system->spec.states[i].initial;
        scenario.final[i] = system->spec.states[i].final;
    }
    for (int i = 0; i < system->setting_count; i++)
        scenario.settings[i] = (Signal){&settings[i], .count = 1};
    return scenario;
}

bool scenario_init(Arena *arena, const System *system, const Model *model, Scenario *scenario, Error *error) {
    if (!model_check(model, system, error))
        return false;
    *scenario = scenario_create(arena, system, model_settings(arena, model, system));
    scenario->model = model;
    return true;
}

bool scenario_check_bounds(const System *system, int variable, double min, double max, Error *error) {
    if (min <= max && min < INFINITY && max > -INFINITY)
        return true;
    const char *name = system_variable(system, variable)->name;
    error_invalid(error, name, "the min of '%s' (%g) is above its max (%g)", name, min, max);
    return error_in_field(error, "bounds");
}

bool scenario_settle(Scenario *scenario, Error *error) {
    const System *system = scenario->system;
    if (isnan(scenario->horizon.min) && isnan(scenario->horizon.max))
        return error_invalid(error, "horizon", "the system has no horizon, so the request must give one");
    if (!system_check_horizon(&system->spec, scenario->horizon, error))
        return error_in_field(error, "horizon");
    if (scenario->steps == 0)
        scenario->steps = system->spec.discrete ? (int)scenario->horizon.min : SCENARIO_DEFAULT_STEPS;
    if (scenario->steps < 1 || scenario->steps > MAX_STEPS)
        return error_invalid(error, "steps", "steps must be from 1 to %d", MAX_STEPS);
    if (system->spec.discrete && scenario->steps != (int)scenario->horizon.min)
        return error_invalid(error, "steps",
                             "a discrete system's horizon (%g) is its number of steps; set that instead",
                             scenario->horizon.min);
    for (int i = 0; i < system->first_setting; i++)
        if (!scenario_check_bounds(system, i, scenario->min[i], scenario->max[i], error))
            return false;
    for (int i = 0; scenario->settings && i < system->setting_count; i++)
        if (!signal_check(scenario->settings[i], scenario->steps, system->settings[i].name, error))
            return error_in_field(error, "parameters");
    return true;
}

Scenario scenario_shortened(Arena *arena, const Scenario *scenario, int steps) {
    Scenario shortened = *scenario;
    shortened.steps = steps;
    if (scenario->system->spec.discrete)
        shortened.horizon = (Horizon){steps, steps, steps};
    shortened.settings = COPY(arena, Signal, scenario->settings, scenario->system->setting_count);
    for (int i = 0; i < scenario->system->setting_count; i++)
        shortened.settings[i].count = min_int(shortened.settings[i].count, steps);
    return shortened;
}

double scenario_time(const Scenario *scenario, int node, double horizon) {
    if (node >= scenario->steps)
        return horizon;
    return scenario->times ? scenario->times[node] * (horizon / scenario->times[scenario->steps])
                           : horizon * node / scenario->steps;
}

double scenario_step_length(const Scenario *scenario, int step, double horizon) {
    step = min_int(step, scenario->steps - 1);
    return scenario->times
               ? scenario_time(scenario, step + 1, horizon) - scenario_time(scenario, step, horizon)
               : horizon / scenario->steps;
}

bool scenario_has_timed_settings(const Scenario *scenario) {
    for (int i = 0; i < scenario->system->setting_count; i++)
        if (scenario->settings[i].times)
            return true;
    return false;
}

Interval scenario_bounds(const Scenario *scenario, int variable, int step, double time) {
    Interval bounds = {scenario->min[variable], scenario->max[variable]};
    if (scenario->min_series && scenario->min_series[variable].count > 0)
        bounds.min = signal_sample(scenario->min_series[variable], step, time);
    if (scenario->max_series && scenario->max_series[variable].count > 0)
        bounds.max = signal_sample(scenario->max_series[variable], step, time);
    return bounds;
}

void scenario_point(const Scenario *scenario, int node, double time, double *point) {
    const System *system = scenario->system;
    for (int i = 0; i < system->setting_count; i++)
        point[system->first_setting + i] = signal_sample(scenario->settings[i], node, time);
    point[system->time_symbol] = time;
}
