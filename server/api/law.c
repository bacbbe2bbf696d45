#include "api/law.h"

#include <math.h>

#include "api/limits.h"
#include "api/policy.h"
#include "api/scenario.h"
#include "common/json_write.h"

bool read_box(Reading request, PlanRequest *plan) {
    const Names states = system_states(plan->scenario.system);
    if (!json_member(request.json, "box"))
        return true;
    row_fill(plan->box_min = RESERVE(request.arena, double, states.count), states.count, -INFINITY);
    row_fill(plan->box_max = RESERVE(request.arena, double, states.count), states.count, INFINITY);
    return read_ranges(request, "box", states, "state", plan->box_min, plan->box_max);
}

static void write_gains(Text *out, const System *system, const double *gains, int steps) {
    const Names states = system_states(system), controls = system_controls(system);
    const size_t per_control = (size_t)(states.count + 1) * steps;
    json_begin_object(out, "gains");
    for (int i = 0; i < controls.count; i++)
        write_series(out, names_at(controls, i), states, gains + i * per_control, steps);
    json_end_object(out);
    json_begin_object(out, "feedforward");
    for (int i = 0; i < controls.count; i++)
        json_numbers(out, names_at(controls, i), gains + (i + 1) * per_control - steps, steps);
    json_end_object(out);
}

bool write_law(Outcome *outcome, const System *system, const Plan *plan, Error *error) {
    Text *out = &outcome->result;
    if (plan->law.gains)
        write_gains(out, system, plan->law.gains, plan->control_points);
    if (!plan->law.policy)
        return true;
    if (!policy_export(out->arena, system, &plan->law, &outcome->product, error))
        return false;
    json_string(out, "policy", outcome->product.id);
    json_number(out, "residual", plan->law.residual);
    return true;
}
