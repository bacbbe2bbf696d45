#include "indirect/policy.h"

#include "base/numbers.h"
#include "network/network_map.h"

Policy *policy_create(Arena *arena, const Program *program, const double *w, Interval *box, int states,
                      int width, Random *random) {
    const int m = program->controls;
    Policy *policy = NEW(arena, Policy, 1);
    *policy = (Policy){states, m, box, NEW(arena, Interval, m), NEW(arena, Network, m)};
    for (int i = 0, at = program->states * program->stride; i < m; i++, at += program->stride) {
        Interval loosest = {INFINITY, -INFINITY};
        double mean = 0;
        for (int k = at; k < at + program->stages; k++) {
            mean += w[k] / program->stages;
            loosest =
                (Interval){lesser(program->lower[k], loosest.min), greater(program->upper[k], loosest.max)};
        }
        policy->bounds[i] = loosest;
        const double range = loosest.max - loosest.min;
        policy->networks[i] = perceptron_over(arena, box, states + 1, mean,
                                              range > 0 ? lesser(program->scale[at], range / 2) : 1);
        perceptron_add_layers(arena, &policy->networks[i], width, random);
    }
    return policy;
}

PolicyEvaluator policy_evaluator_create(Arena *arena, const Policy *policy) {
    const PolicyEvaluator evaluator = {policy, NEW(arena, Kernel, policy->controls),
                                       rows_create(arena, policy->states + 1 + policy->controls, LANE_BLOCK)};
    for (int i = 0; i < policy->controls; i++)
        evaluator.kernels[i] = network_map(arena, &policy->networks[i], 0, 0)->evaluate;
    return evaluator;
}

void policy_evaluate(const PolicyEvaluator *evaluator, Rows inputs, Rows controls, int lanes) {
    for (int i = 0; i < evaluator->policy->controls; i++) {
        const Interval bounds = evaluator->policy->bounds[i];
        kernel_run(evaluator->kernels[i], inputs, controls + i, lanes);
        for (int k = 0; k < lanes; k++)
            controls[i][k] = clamp(controls[i][k], bounds.min, bounds.max);
    }
}

void policy_evaluate_point(const PolicyEvaluator *evaluator, const double *state, double time,
                           double *controls) {
    const int n = evaluator->policy->states;
    for (int i = 0; i <= n; i++)
        row_fill(evaluator->point[i], LANE_BLOCK, i < n ? state[i] : time);
    policy_evaluate(evaluator, evaluator->point, evaluator->point + n + 1, LANE_BLOCK);
    for (int i = 0; i < evaluator->policy->controls; i++)
        controls[i] = evaluator->point[n + 1 + i][0];
}
