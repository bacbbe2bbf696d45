#include "search/explain.h"

#include "base/numbers.h"
#include "model/undefined.h"

const char *explain_contradiction(Arena *arena, const Scenario *scenario) {
    for (int i = 0; i < scenario->system->spec.state_count; i++) {
        const Variable *state = &scenario->system->spec.states[i];
        const double min = scenario->min[i], max = scenario->max[i];
        const double ends[] = {scenario->initial[i],
                               scenario->final_penalty[i] > 0 ? NAN : scenario->final[i]};
        for (int end = 0; end < 2 && state->penalty == 0; end++)
            if (ends[end] < min || ends[end] > max)
                return arena_printf(arena, "the %s value of '%s', %g, is %g outside its bounds [%g, %g]",
                                    end ? "final" : "initial", state->name, ends[end],
                                    greater(min - ends[end], ends[end] - max), min, max);
    }
    return NULL;
}

static double time_at(Scene scene, int node) {
    return shooting_time(scene.shooting, scene.w, min_int(node, scene.shooting->program->stages));
}

static const char *state_name(Scene scene, int state) {
    return scene.shooting->scenario->system->spec.states[state].name;
}

static const char *undefined_at(Scene scene, int node) {
    const Scenario *scenario = scene.shooting->scenario;
    const System *system = scenario->system;
    double *point = NEW(scene.arena, double, system->symbol_count);
    shooting_point(scene.shooting, scene.w, node, point);
    return system_explain_undefined(scene.arena, system, point, model_uses_equations(scenario->model),
                                    node == scenario->steps);
}

static const char *undefined(Scene scene) {
    const Check *check = scene.check;
    const bool in_step = !isfinite(check->defect.share), in_limit = !isfinite(check->violation.share);
    const int node = in_step    ? check->defect.node
                     : in_limit ? check->violation.node
                                : check->undefined_cost_node;
    if (node < 0)
        return "the equations have no finite derivatives at the guess; smooth them, or give another guess";
    const char *found = undefined_at(scene, node);
    if (found)
        return arena_printf(scene.arena,
                            "%s. Add bounds, or a guess, that keep the search where it is defined", found);
    return arena_printf(
        scene.arena,
        "%s is not finite between t = %g and %g, though it is at the start of that step; take more steps, or "
        "give a better guess",
        in_step ? arena_printf(scene.arena, "the equation for '%s'", state_name(scene, check->defect.row))
                : "the running cost",
        time_at(scene, node), time_at(scene, node + 1));
}

const char *explain_broken_limit(Scene scene) {
    const Worst worst = scene.check->violation;
    const Limit limit = scene.shooting->limits[worst.term].items[worst.row];
    const double time = time_at(scene, worst.node);
    switch (limit.kind) {
    case LIMIT_FINAL:
        return arena_printf(scene.arena, "'%s' misses its final value, %g, by %.3g", limit.text, limit.min,
                            worst.amount);
    case LIMIT_BOUNDS:
        return arena_printf(scene.arena, "'%s' leaves its bounds [%g, %g] by %.3g at t = %g", limit.text,
                            limit.min, limit.max, worst.amount, time);
    case LIMIT_RATE:
        return arena_printf(scene.arena, "'%s' exceeds its max_rate, %g, by %.3g at t = %g", limit.text,
                            limit.max, worst.amount, time);
    default:
        return arena_printf(scene.arena, "the constraint '%.200s' is broken by %.3g at t = %g", limit.text,
                            worst.amount, time);
    }
}

static const char *violation(Scene scene) {
    const Worst defect = scene.check->defect;
    if (scene.check->violation.share > defect.share)
        return explain_broken_limit(scene);
    return arena_printf(scene.arena, "'%s' is %.3g off its equation at t = %g", state_name(scene, defect.row),
                        defect.amount, time_at(scene, defect.node + 1));
}

static const char *unbounded(Scene scene) {
    const Program *program = scene.shooting->program;
    const System *system = scene.shooting->scenario->system;
    const char *name = "horizon";
    double largest = shooting_horizon(scene.shooting, scene.w);
    for (int i = 0; i < system->first_setting; i++)
        for (int k = 0; k < program->stages; k++) {
            const double value = program_row(program, scene.w, shooting_row(scene.shooting, i))[k];
            if (fabs(value) > fabs(largest)) {
                largest = value;
                name = system_variable(system, i)->name;
            }
        }
    return arena_printf(scene.arena,
                        "the cost seems to have no minimum: '%s' grew to %.3g. Bound it, or give it a cost",
                        name, largest);
}

const char *explain_inaccuracy(Scene scene, const char *mend) {
    const Check *check = scene.check;
    const Worst worst = check->mismatch;
    if (isnan(check->summary.step_error))
        return arena_printf(
            scene.arena,
            "the equations cannot be integrated finely from t = %g: they blow up or are too stiff; %s",
            time_at(scene, worst.node), mend);
    if (worst.share <= CHECK_STEP_ERROR)
        return arena_printf(scene.arena, "integrated finely, the cost is %.9g and not %.9g; %s",
                            check->summary.cost, check->cost, mend);
    return arena_printf(
        scene.arena, "integrated finely, '%s' ends the step from t = %g off by %.3g, %.2g of its size; %s",
        state_name(scene, worst.row), time_at(scene, worst.node), worst.amount, worst.share, mend);
}

const char *explain_failure(Scene scene, PlanStatus status, NlpStatus solved, int iterations) {
    if (status == PLAN_INFEASIBLE)
        return arena_printf(scene.arena, "no plan was found that meets all the limits; in the closest, %s",
                            violation(scene));
    if (status == PLAN_TIME_LIMIT)
        return arena_printf(scene.arena, "the time limit passed after %d iterations", iterations);
    if (status == PLAN_DIVERGED && solved == NLP_UNDEFINED)
        return undefined(scene);
    if (status == PLAN_DIVERGED && solved == NLP_UNBOUNDED)
        return unbounded(scene);
    const bool feasible =
        greater(scene.check->violation.share, scene.check->defect.share) <= CHECK_STEP_ERROR;
    return arena_printf(scene.arena, "the solver %s after %d iterations, at a plan %s%s",
                        status == PLAN_ITERATION_LIMIT ? "had not converged" : "could make no more progress",
                        iterations, feasible ? "that is feasible but not shown to be optimal" : "where ",
                        feasible ? "" : violation(scene));
}
