#include "plan/extrapolation.h"

/* What the request asks of one of the network's inputs; NAN where it leaves that to the plan. */
static Interval asked_of(const Scenario *scenario, int symbol) {
    const System *system = scenario->system;
    const int setting = symbol - system->first_setting;
    if (symbol < system->first_control)
        return (Interval){scenario->initial[symbol], scenario->final[symbol]};
    return setting >= 0 && setting < system_given_settings(system).count
               ? signal_range(scenario->settings[setting])
               : (Interval){NAN, NAN};
}

static void name_as_limited(Arena *arena, const char *name, Plan *plan) {
    if (names_find(NAMES(plan->limited_by_data, plan->limited_count), name) >= 0)
        return;
    const char **names = NEW(arena, const char *, plan->limited_count + 1);
    for (int i = 0; i < plan->limited_count; i++)
        names[i] = plan->limited_by_data[i];
    names[plan->limited_count++] = name;
    plan->limited_by_data = names;
}

void extrapolation_point_out(Arena *arena, const PlanRequest *request, Plan *plan) {
    const Scenario *scenario = &request->scenario;
    if (request->extrapolate || !model_keeps_to_data(scenario->model))
        return;
    const Network *network = &scenario->model->network;
    for (int i = 0; i < network_width(network); i++) {
        const Interval data = {network->data_min[i], network->data_max[i]},
                       trusted = model_trusted_range(data),
                       asked = asked_of(scenario, network_symbol(network, scenario->system, i));
        const double far = asked.min < trusted.min || asked.min > trusted.max ? asked.min : asked.max;
        if (!(far < trusted.min || far > trusted.max))
            continue;
        const char *name = network_input_name(network, i);
        name_as_limited(arena, name, plan);
        *PUSH(arena, plan->warnings) =
            arena_printf(arena,
                         "the request has '%s' at %g, but the model's data had it only from %g to %g, so the "
                         "plan rests on a guess; train on data from there",
                         name, far, data.min, data.max);
        plan->status = plan->status == PLAN_OPTIMAL ? PLAN_APPROXIMATE : plan->status;
    }
}
