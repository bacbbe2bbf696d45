#include "plan/explain.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "model/undefined.h"

typedef struct {
    Arena *arena;
    const Shooting *shooting;
    const double *w;
} Scene;

const char *explain_contradiction(Arena *arena, const Scenario *scenario) {
    for (int i = 0; i < scenario->system->spec.state_count; i++) {
        const Variable *state = &scenario->system->spec.states[i];
        const double ends[] = {scenario->initial[i], scenario->final[i]};
        for (int end = 0; end < 2; end++)
            if (ends[end] < state->min || ends[end] > state->max)
                return arena_printf(arena, "the %s value of '%s', %g, is %g outside its bounds [%g, %g]",
                                    end ? "final" : "initial", state->name, ends[end],
                                    greater(state->min - ends[end], ends[end] - state->max), state->min,
                                    state->max);
    }
    return NULL;
}

static double time_at(Scene scene, int node) {
    return shooting_horizon(scene.shooting, scene.w) * node / scene.shooting->program->stages;
}

static const char *row_name(Scene scene, int row) {
    const SystemSpec *spec = &scene.shooting->scenario->system->spec;
    const int control = row - scene.shooting->program->states;
    return row < spec->state_count ? spec->states[row].name
           : control < 0           ? "horizon"
                                   : spec->controls[control].name;
}

static const char *undefined_at(Scene scene, int node) {
    const Scenario *scenario = scene.shooting->scenario;
    const System *system = scenario->system;
    double *point = scenario_point(scene.arena, scenario, node, time_at(scene, node));
    for (int i = 0; i < system->spec.state_count; i++)
        point[i] = program_row(scene.shooting->program, scene.w, i)[node];
    for (int i = 0; i < system->spec.control_count; i++)
        point[system->first_control + i] =
            shooting_control(scene.shooting, scene.w, i)[min_int(node, scenario->steps - 1)];
    return system_explain_undefined(scene.arena, system, point, model_uses_equations(scenario->model),
                                    node == scenario->steps);
}

static const char *undefined(Scene scene, const Check *check) {
    const bool in_step = !isfinite(check->defect.share), in_limit = !isfinite(check->violation.share);
    const int node = in_step    ? check->defect.node
                     : in_limit ? check->violation.node
                                : check->undefined_cost_node;
    const char *found = node < 0 ? NULL : undefined_at(scene, node);
    if (found)
        return arena_printf(scene.arena,
                            "%s. Add bounds, or a guess, that keep the search where it is defined", found);
    if (node < 0)
        return "the equations have no finite derivatives at the guess; smooth them, or give another guess";
    return arena_printf(scene.arena,
                        "%s%s%s is not finite between t = %g and %g, though it is at the start of that step; "
                        "take more steps, or give a better guess",
                        in_step ? "the equation for '" : "the running cost",
                        in_step ? row_name(scene, check->defect.row) : "", in_step ? "'" : "",
                        time_at(scene, node), time_at(scene, node + 1));
}

static const char *violation(Scene scene, const Check *check) {
    if (!(check->violation.share > check->defect.share))
        return arena_printf(
            scene.arena, "within the limits, '%s' cannot follow its equation: it is %.3g off at t = %g",
            row_name(scene, check->defect.row), check->defect.amount, time_at(scene, check->defect.node + 1));
    const Worst worst = check->violation;
    const Limit limit = scene.shooting->limits[worst.term].items[worst.row];
    if (limit.kind == LIMIT_FINAL)
        return arena_printf(scene.arena, "'%s' misses its final value, %g, by %.3g", limit.text, limit.min,
                            worst.amount);
    if (limit.kind == LIMIT_BOUNDS)
        return arena_printf(scene.arena, "'%s' leaves its bounds [%g, %g] by %.3g at t = %g", limit.text,
                            limit.min, limit.max, worst.amount, time_at(scene, worst.node));
    return arena_printf(scene.arena, "the constraint '%.200s' is broken by %.3g at t = %g", limit.text,
                        worst.amount, time_at(scene, worst.node));
}

static const char *unbounded(Scene scene) {
    const Program *program = scene.shooting->program;
    int largest = 0;
    for (int i = 0; i < program->first_value; i++)
        if (fabs(scene.w[i]) > fabs(scene.w[largest]))
            largest = i;
    return arena_printf(scene.arena,
                        "the cost seems to have no minimum: '%s' grew to %.3g. Bound it, or give it a cost",
                        row_name(scene, largest / program->stride), scene.w[largest]);
}

static const char *inaccuracy(Scene scene, const Check *check, bool chosen) {
    const Worst worst = check->mismatch;
    const char *mend = chosen ? "give more substeps, or leave them out" : "take more steps";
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
        row_name(scene, worst.row), time_at(scene, worst.node), worst.amount, worst.share, mend);
}

const char *explain_failure(const Search *search, const Candidate *candidate, const Check *check,
                            PlanStatus status) {
    const Scene scene = {search->arena, candidate->relaxed ? candidate->relaxed : search->shooting,
                         candidate->point.w};
    if (status == PLAN_INACCURATE)
        return inaccuracy(scene, check, search->request->substeps > 0);
    if (status == PLAN_INFEASIBLE)
        return arena_printf(scene.arena, "no plan was found that meets all the limits; in the closest, %s",
                            violation(scene, check));
    if (status == PLAN_TIME_LIMIT)
        return arena_printf(scene.arena, "the time limit passed after %d iterations", search->iterations);
    if (status == PLAN_DIVERGED && candidate->status == NLP_UNDEFINED)
        return undefined(scene, check);
    if (status == PLAN_DIVERGED && candidate->status == NLP_UNBOUNDED)
        return unbounded(scene);
    const bool feasible = greater(check->violation.share, check->defect.share) <= CHECK_STEP_ERROR;
    return arena_printf(
        scene.arena, "the solver %s after %d iterations, at a plan %s%s",
        status == PLAN_ITERATION_LIMIT ? "had not converged" : "could make no more progress",
        search->iterations,
        feasible ? "that is feasible but not shown to be optimal; kinks from abs, min or max can cause this"
                 : "where ",
        feasible ? "" : violation(scene, check));
}
