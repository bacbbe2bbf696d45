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

static void point_out(Arena *arena, const Scenario *scenario, int symbol, const char *name, Interval data,
                      Plan *plan) {
    const Interval trusted = model_trusted_range(data), asked = asked_of(scenario, symbol);
    const double far = asked.min < trusted.min || asked.min > trusted.max ? asked.min : asked.max;
    if (!(far < trusted.min || far > trusted.max))
        return;
    name_as_limited(arena, name, plan);
    const char *warning =
        arena_printf(arena,
                     "the request has '%s' at %g, but the model's data had it only from %g to %g, so the "
                     "plan rests on a guess; train on data from there",
                     name, far, data.min, data.max);
    if (names_find(NAMES(plan->warnings.items, plan->warnings.count), warning) < 0)
        *PUSH(arena, plan->warnings) = warning;
    plan->status = plan->status == PLAN_OPTIMAL ? PLAN_APPROXIMATE : plan->status;
}

void extrapolation_point_out(Arena *arena, const PlanRequest *request, Plan *plan) {
    const Scenario *scenario = &request->scenario;
    const System *system = scenario->system;
    if (request->extrapolate)
        return;
    const Network *network = model_keeps_to_data(scenario->model) ? &scenario->model->network : NULL;
    for (int i = 0; network && i < network_width(network); i++)
        point_out(arena, scenario, network_symbol(network, system, i), network_input_name(network, i),
                  (Interval){network->data_min[i], network->data_max[i]}, plan);
    for (const CallArgument *own = system->arguments; own < system->arguments + system->argument_count;
         own++) {
        const Operation at = graph_at(system->graph, own->value);
        const int symbol = at.first_input;
        if (at.op == OP_INPUT && !own->phases && symbol < system->time_symbol)
            point_out(arena, scenario, symbol,
                      symbol < system->first_setting ? system_variable(system, symbol)->name
                                                     : system->settings[symbol - system->first_setting].name,
                      model_argument_data(scenario->model, own), plan);
    }
}
