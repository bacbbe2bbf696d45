#include "indirect/indirect.h"

#include "indirect/linear_quadratic.h"
#include "nlp/scaling.h"
#include "transcribe/adjoint.h"
#include "transcribe/probe.h"

typedef struct {
    IndirectMethod *solve;
    bool discrete;    /* takes discrete time */
    bool constrained; /* takes targets and constraints */
} Abilities;

static const Abilities METHODS[METHOD_COUNT] = {
    [METHOD_SWEEP] = {.solve = sweep_solve, .discrete = true, .constrained = true},
    [METHOD_MSA] = {.solve = msa_solve, .discrete = true, .constrained = true},
    [METHOD_LQR] = {.solve = lqr_solve, .discrete = true},
    [METHOD_NEURAL_CONTROL] = {.solve = neural_control_solve},
    [METHOD_HJB] = {.solve = hjb_solve},
};

static bool has_soft_constraint(const Constraint *constraints, int count) {
    for (int i = 0; i < count; i++)
        if (constraints[i].penalty > 0)
            return true;
    return false;
}

static const char *unfit_variable(Arena *arena, const Scenario *scenario, bool constrained) {
    const SystemSpec *spec = &scenario->system->spec;
    for (int i = 0; i < spec->state_count; i++) {
        const char *name = spec->states[i].name;
        const bool aimed = !isnan(scenario->final[i]);
        if (isnan(scenario->initial[i]))
            return arena_printf(arena, "a free initial value, which '%s' has", name);
        if (aimed && !constrained)
            return arena_printf(arena, "a final value, which '%s' has", name);
        if (spec->states[i].penalty > 0 || (aimed && scenario->final_penalty[i] > 0))
            return arena_printf(arena, "a soft limit, which '%s' has", name);
    }
    for (int i = 0; i < spec->control_count; i++)
        if (spec->controls[i].max_rate > 0)
            return arena_printf(arena, "a max_rate, which '%s' has", spec->controls[i].name);
    return NULL;
}

/* What the scenario has and the method cannot take, or NULL. */
static const char *unfit_feature(Arena *arena, const Scenario *scenario, Abilities abilities) {
    const System *system = scenario->system;
    const SystemSpec *spec = &system->spec;
    if (spec->control_count == 0)
        return "a system without controls";
    if (spec->discrete && !abilities.discrete)
        return "discrete time";
    if (scenario->horizon.min < scenario->horizon.max)
        return "a free final time";
    if (spec->constraint_count + spec->terminal_constraint_count > 0 && !abilities.constrained)
        return "constraints";
    if (has_soft_constraint(system->constraints, spec->constraint_count) ||
        has_soft_constraint(system->terminal_constraints, spec->terminal_constraint_count))
        return "soft constraints";
    return unfit_variable(arena, scenario, abilities.constrained);
}

static bool check_box(const PlanRequest *request, const Scenario *scenario, Error *error) {
    if (!request->box_min)
        return true;
    if (request->method != METHOD_HJB)
        return error_invalid(error, "box", "only '%s' takes a box", METHOD_NAMES[METHOD_HJB]);
    for (int i = 0; i < scenario->system->spec.state_count; i++) {
        const double min = request->box_min[i], max = request->box_max[i], start = scenario->initial[i];
        if (min >= max || start < min || start > max) {
            error_invalid(error, scenario->system->spec.states[i].name,
                          "the box, [%g, %g], must have some width and hold the initial value, %g", min, max,
                          start);
            return error_in_field(error, "box");
        }
    }
    return true;
}

bool indirect_check(Arena *arena, const PlanRequest *request, const Scenario *scenario, Error *error) {
    const char *name = METHOD_NAMES[request->method];
    if (!check_box(request, scenario, error))
        return false;
    if (!method_is_indirect(request->method))
        return true;
    if (request->method == METHOD_NEURAL_CONTROL && integrator_is_implicit(request->integrator))
        return error_invalid(
            error, "integrator",
            "'%s' integrates backwards, which a stiff system does not allow; use an explicit integrator",
            name);
    if (request->solver != SOLVER_AUTO)
        return error_invalid(error, "solver", "'%s' is its own solver; leave the solver out", name);
    if (request->hold != HOLD_ZERO)
        return error_invalid(error, "hold", "'%s' holds each control over its step; leave the hold out",
                             name);
    if (request->starts > 1)
        return error_invalid(error, "starts", "'%s' makes one start; leave the starts out", name);
    const char *unfit = request->method == METHOD_LQR ? linear_quadratic_objection(arena, scenario) : NULL;
    if (!unfit)
        unfit = unfit_feature(arena, scenario, METHODS[request->method]);
    return !unfit || error_invalid(error, "method", "'%s' cannot take %s; use '%s'", name, unfit,
                                   METHOD_NAMES[METHOD_MULTIPLE_SHOOTING]);
}

void indirect_search(Search *search, Candidate *candidate, Findings *findings) {
    NlpPoint *point = &candidate->point;
    Arena *arena = arena_create_child(search->arena);
    Problem problem = {arena,
                       search->arena,
                       search->request,
                       search->shooting,
                       nlp_create(arena, search->shooting->program, NULL),
                       search->options,
                       point,
                       findings};
    problem.options.max_iterations -= search->iterations;
    if (!point->warm) {
        *findings = (Findings){0};
        point->cost_scale = scaling_estimate(arena, problem.nlp, point->w);
    }
    const NlpOutcome outcome = METHODS[search->request->method].solve(&problem);
    arena_rewind(arena, (ArenaMark){0});
    search->iterations += outcome.iterations;
    point->warm = nlp_is_solved(outcome.status);
    candidate->status = outcome.status;
    candidate->cost = outcome.cost;
    candidate->solver = SOLVER_AUTO;
}

NlpOutcome indirect_finish(const Problem *problem, NlpOutcome outcome) {
    const NlpPoint *point = problem->point;
    const Probe step = probe_create(problem->arena, problem->shooting, problem->shooting->step);
    double *constraints = NEW(problem->arena, double, point->constraint_count);
    probe_run(&step, NULL, NULL, point->w);
    adjoint_solve(problem->nlp, point->w, point->multipliers, constraints);
    outcome.cost = nlp_evaluate(problem->nlp, point->w, constraints);
    if (!isfinite(outcome.cost))
        outcome.status = NLP_UNDEFINED;
    return outcome;
}
