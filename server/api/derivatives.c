#include "api/derivatives.h"

#include <math.h>

#include "api/design.h"
#include "api/functions.h"
#include "api/model.h"
#include "api/scenario.h"
#include "common/json_write.h"
#include "network/network_weights.h"

/* Writes the derivative in one unknown. */
typedef void DerivativeWriter(Text *out, const char *name, const Scenario *scenario, const Plan *plan,
                              int unknown);

static void write_slope(Text *out, const char *name, const Scenario *scenario, const Plan *plan,
                        int unknown) {
    const PlanSlope *slope = &plan->derivatives.slopes[unknown];
    json_begin_object(out, name);
    write_series(out, "states", system_states(scenario->system), slope->states, plan->trajectory.nodes);
    write_series(out, "controls", system_controls(scenario->system), slope->controls, plan->control_points);
    if (scenario->horizon.min < scenario->horizon.max)
        json_number(out, "horizon", slope->horizon);
    write_design(out, scenario->system, slope->parameters);
    json_end_object(out);
}

static void write_component(Text *out, const char *name, const Scenario *scenario, const Plan *plan,
                            int unknown) {
    (void)scenario;
    json_number(out, name, plan->derivatives.gradient[unknown]);
}

/* Whether it is an input of the plan, and not something that the plan finds. */
static bool is_given(const Scenario *scenario, int unknown) {
    const int setting = unknown - scenario->system->spec.state_count;
    return setting >= 0 ? !scenario->settings[setting].guessed
                        : !isnan(scenario->initial[unknown]) && !scenario_start_is_derived(scenario, unknown);
}

/* Under the names by which a request sets them. */
static void write_unknowns(Text *out, const Scenario *scenario, const Plan *plan, DerivativeWriter *write) {
    const SystemSpec *spec = &scenario->system->spec;
    const struct {
        const char *field;
        Names names;
    } groups[] = {{"initial", system_states(scenario->system)},
                  {"parameters", NAMES(spec->parameters, spec->parameter_count)},
                  {"inputs", NAMES(spec->inputs, spec->input_count)}};
    for (int group = 0, unknown = 0; group < COUNT_OF(groups); group++) {
        json_begin_object(out, groups[group].field);
        for (int i = 0; i < groups[group].names.count; i++, unknown++)
            if (is_given(scenario, unknown))
                write(out, names_at(groups[group].names, i), scenario, plan, unknown);
        json_end_object(out);
    }
}

void write_derivatives(Text *out, const Scenario *scenario, const Plan *plan) {
    if (plan->derivatives.slopes) {
        json_begin_object(out, "sensitivities");
        write_unknowns(out, scenario, plan, write_slope);
        json_end_object(out);
    }
    if (!plan->derivatives.gradient)
        return;
    json_begin_object(out, "gradient");
    write_unknowns(out, scenario, plan, write_component);
    if (model_network(scenario->model)) {
        const Network shaped = network_copy(out->arena, model_network(scenario->model));
        const System *system = scenario->system;
        const double *through_rates =
                         plan->derivatives.gradient + system->spec.state_count + system->setting_count,
                     *through_outputs = through_rates - system->weight_count;
        double *total = COPY(out->arena, double, through_rates, network_weight_count(&shaped));
        for (int i = 0; i < system->weight_count; i++)
            total[i] += through_outputs[i];
        network_set_weights(&shaped, total);
        write_weights(out, &shaped);
    } else if (scenario->system->function_count > 0) {
        const System *system = scenario->system;
        write_function_weights(out, scenario->model,
                               plan->derivatives.gradient + system->spec.state_count +
                                   system_first_number(system, system->functions));
    }
    json_end_object(out);
}
