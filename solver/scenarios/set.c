#include "scenarios/set.h"

#include "base/capacity.h"
#include "integer/values.h"

bool scenarios_share_all(const ScenarioSet *set, const Scenario *request) {
    const int usual = request->system->spec.discrete ? (int)request->horizon.min : SCENARIO_DEFAULT_STEPS;
    return set->count == 1 || set->shared_steps == 0 ||
           set->shared_steps >= (request->steps > 0 ? request->steps : usual);
}

Scenario scenarios_pick(Arena *arena, const ScenarioSet *set, const Scenario *request, int index) {
    const Branch *branch = &set->branches[index];
    Scenario scenario = *request;
    scenario.system = branch->system;
    scenario.model = branch->model;
    scenario.settings = COPY(arena, Signal, branch->settings, branch->system->setting_count);
    for (int i = 0; i < branch->system->setting_count; i++)
        if (scenario.settings[i].count == 0)
            scenario.settings[i] = request->settings[i];
    scenario.initial = COPY(arena, double, request->initial, branch->system->spec.state_count);
    scenario_derive_starts(arena, &scenario);
    return scenario;
}

bool error_in_scenario(Error *error, int index) {
    error_in_item(error, index);
    return error_in_field(error, "scenarios");
}

bool scenarios_check(const ScenarioSet *set, const Scenario *request, Error *error) {
    const SystemSpec *spec = &request->system->spec;
    if (set->count == 0)
        return set->shared_steps == 0 ||
               error_invalid(error, "shared_steps", "there are no 'scenarios' to share steps");
    if (spec->phase_count > 0)
        return error_invalid(error, "scenarios", "a system with phases takes no scenarios");
    const bool all = scenarios_share_all(set, request);
    const Variable *stepped = values_find(request->system);
    if (stepped && !all)
        return error_invalid(error, "shared_steps",
                             "'%s' takes only its values, so the scenarios must share every step; make "
                             "shared_steps as many as the steps",
                             stepped->name);
    const int variables = set->count * spec->state_count + (all ? 1 : set->count) * spec->control_count;
    if (variables <= MAX_SCENARIO_VARIABLES)
        return true;
    error_set(error, ERROR_TOO_LARGE, "the scenarios have %d states and controls in all, and the limit is %d",
              variables, MAX_SCENARIO_VARIABLES);
    return error_in_field(error, "scenarios");
}
