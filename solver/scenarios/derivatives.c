#include "scenarios/derivatives.h"

#include <string.h>

#include "rewrite/rewrite.h"

PlanSeries stack_loss_gradient(Arena *arena, const Stack *stack, PlanSeries loss) {
    loss.states = WIDEN(arena, Signal, loss.states, stack->states, (stack->count - 1) * stack->states);
    loss.controls =
        WIDEN(arena, Signal, loss.controls, stack->controls, (stack->control_sets - 1) * stack->controls);
    return loss;
}

static void add_to(double *total, const double *values, int count) {
    for (int i = 0; i < count; i++)
        total[i] += values[i];
}

static void add_slope(const SystemSpec *spec, const Plan *plan, PlanSlope *total, PlanSlope slope) {
    add_to(total->states, slope.states, spec->state_count * plan->trajectory.nodes);
    add_to(total->controls, slope.controls, spec->control_count * plan->control_points);
    add_to(total->parameters, slope.parameters, spec->design_count);
    total->horizon += slope.horizon;
}

/* A start is every scenario's, so its derivatives are the sums of theirs. */
void scenarios_read_derivatives(const ScenarioSet *set, const Scenario *request, Plan *plan) {
    const int n = request->system->spec.state_count, starts = set->count * n;
    const size_t settings = (size_t)request->system->setting_count;
    PlanSlope *slopes = plan->derivatives.slopes;
    double *gradient = plan->derivatives.gradient;
    for (int i = n; i < starts; i++) {
        if (slopes)
            add_slope(&request->system->spec, plan, &slopes[i % n], slopes[i]);
        if (gradient)
            gradient[i % n] += gradient[i];
    }
    if (slopes)
        memmove(slopes + n, slopes + starts, settings * sizeof *slopes);
    if (gradient)
        memmove(gradient + n, gradient + starts, settings * sizeof *gradient);
}
