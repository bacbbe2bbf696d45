#include "planner/planner.h"

#include "base/capacity.h"
#include "base/footprint.h"
#include "integer/convexify.h"
#include "integer/rounding.h"
#include "kinks/kinks.h"
#include "planner/attempt.h"
#include "planner/integration.h"
#include "planner/outcome.h"
#include "planner/recut.h"
#include "rewrite/delay_lines.h"
#include "rewrite/rewrite.h"
#include "search/explain.h"
#include "search/search.h"
#include "transcribe/guess.h"

enum { DEFAULT_ITERATIONS = 3000 };      /* as in Ipopt */
static const double GRACE_SECONDS = 0.2; /* past the time limit, to check a plan that was cut short */
/* Under a free horizon, events move against the grid. They settle within a few solves, and one more for each
 * pulse that the final time passes. */
enum { MOST_RECUTS = 32 };

/* The default method's, which only has to show where the states go. */
static Trajectory default_plan(Arena *arena, const void *context, const Monitor *monitor,
                               const char **reason) {
    const PlanRequest *own = context;
    const PlanRequest request = {own->scenario, .integrator = own->integrator, .guess = own->guess,
                                 .extrapolate = own->extrapolate, .enforce = ENFORCE_NODES};
    Plan plan = {0};
    if (planner_solve(arena, &request, monitor, NULL, &plan) && plan.status != PLAN_DIVERGED)
        return plan.trajectory;
    *reason = plan.reason;
    return (Trajectory){0};
}

static bool is_draft(const Planner *planner) {
    const GridVerdict *verdict = planner->verdict;
    return verdict && verdict->loss > verdict->draft_above * verdict->cost_size &&
           !attempt_broken_limit(planner);
}

/* Limits come before the last digits of the integration, since their pieces shorten the substeps. */
static void refine(Planner *planner) {
    /* A second substep damps a fast mode's error again, so at first Radau's fall faster than by its order. */
    double order = planner->now.shooting->integrator->order + (planner->integrator == INTEGRATOR_RADAU);
    for (bool changed = true;
         changed && nlp_is_solved(planner->now.best.outcome.status) && attempt_has_budget(planner);) {
        const bool misleading = !(planner->now.check.integration_error <= MISLEADING_ERROR);
        const bool moved = recut_events_have_moved(planner);
        if (!moved && is_draft(planner)) {
            planner->verdict->draft = true;
            return;
        }
        changed = moved
                      ? planner->recuts++ < MOST_RECUTS && recut_try(planner, planner->now.shooting->substeps)
                  : misleading ? integration_refine(planner, &order) || recut_add_check_points(planner)
                               : recut_add_check_points(planner) || integration_refine(planner, &order);
    }
}

/* The relaxation may have further controls. */
static PlanSeries widen_guess(Arena *arena, const PlanRequest *request, const Scenario *relaxed) {
    const int given = request->scenario.system->spec.control_count;
    PlanSeries guess = request->guess;
    guess.controls = WIDEN(arena, Signal, guess.controls, given, relaxed->system->spec.control_count - given);
    return guess;
}

static void prepare(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                    Planner *planner) {
    *planner = (Planner){arena,
                         request,
                         verdict,
                         convexify(arena, &request->scenario, true),
                         .lower_bound = NAN,
                         .lenient = monitor_extended(monitor, GRACE_SECONDS),
                         .first_plan = default_plan};
    Scenario *scenario = &planner->scenario;
    const MethodType *method = &METHODS[request->method];
    planner->integrator = request->integrator == INTEGRATOR_AUTO ? INTEGRATOR_RK4 : request->integrator;
    planner->choosing = request->integrator == INTEGRATOR_AUTO && !method->collocation && !method->backwards;
    planner->points.even = plan_wants_derivatives(request);
    delay_lines_prepare(arena, scenario);
    if (!method->indirect)
        scenario->system =
            system_lift_kinks(arena, scenario, (LiftOptions){.held = request->hold == HOLD_ZERO});
    if (values_find(scenario->system))
        planner->sequence = sequence_create(arena, scenario);
    if (verdict) {
        verdict->losses = NEW(arena, double, scenario->steps);
        verdict->substeps = NEW(arena, double, scenario->steps);
    }
    const int usual_iterations = SOLVERS[request->solver].slow ? MAX_ITERATIONS : DEFAULT_ITERATIONS;
    planner->guess = guess_from_model(arena, scenario, widen_guess(arena, request, scenario));
    planner->search =
        (Search){.solve = attempt_solve,
                 .context = planner,
                 .fallbacks = TRY_MOVES | TRY_SMOOTHING | TRY_CLOSEST |
                              (request->solver == SOLVER_AUTO ? TRY_IPOPT : 0),
                 .options = {.tolerance = request->tolerance > 0 ? request->tolerance : DEFAULT_TOLERANCE,
                             .max_iterations =
                                 request->max_iterations > 0 ? request->max_iterations : usual_iterations,
                             .bounding = request->bounding,
                             .monitor = monitor},
                 .random = {request->seed},
                 .start = request->start,
                 .starts = request->starts};
}

static void transcribe(Planner *planner) {
    const PlanRequest *request = planner->request;
    attempt_transcribe(planner, request->substeps > 0 ? request->substeps : request->least_substeps,
                       guess_horizon(&planner->scenario, &planner->guess));
}

static bool *find_limits(Arena *arena, const System *system, Names names) {
    const int count = system->first_setting + system->spec.constraint_count;
    bool *found = NEW(arena, bool, count);
    for (int i = 0; i < count; i++) {
        const char *text = i < system->first_setting ? system_variable(system, i)->name
                                                     : system->constraints[i - system->first_setting].text;
        found[i] = text && names_find(names, text) >= 0;
    }
    return found;
}

void planner_price(Arena *arena, const PlanRequest *request, const Plan *solved, Names enforced,
                   const Monitor *monitor, Plan *plan) {
    PlanRequest priced = *request;
    priced.integrator = solved->integrator;
    priced.substeps = solved->substeps;
    Planner planner;
    prepare(arena, &priced, monitor, NULL, &planner);
    planner.points = solved->points;
    planner.points.enforced =
        solved->points.enforced ? find_limits(arena, planner.scenario.system, enforced) : NULL;
    transcribe(&planner);
    Transcribed *now = &planner.now;
    now->w = now->best.point.w;
    now->check = check_solution(now->checked, now->shooting, NULL, now->w, &now->best.point, NULL);
    outcome_read(&planner, plan);
}

void planner_dry_run(Arena *arena, const PlanRequest *request, int steps) {
    Planner planner;
    prepare(arena, request, &OUT_OF_TIME, NULL, &planner);
    transcribe(&planner);
    attempt_search(&planner);
    const ArenaMark mark = arena_mark(arena);
    rounding_dry_run(arena, planner.now.shooting, EFFORT_PLAN, steps);
    arena_rewind(arena, mark);
    attempt_check(&planner, false);
    derivatives_dry_run(arena, request, planner.now.shooting, steps);
    Plan plan;
    outcome_read(&planner, &plan);
}

bool planner_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                   Plan *plan) {
    Planner planner;
    prepare(arena, request, monitor, verdict, &planner);
    transcribe(&planner);
    const double started = clock_seconds();
    const char *contradiction = explain_contradiction(arena, &planner.scenario);
    if (contradiction) {
        attempt_check(&planner, false);
    } else {
        const double stiffness = integration_choose(&planner);
        if (verdict && verdict->draft_above < INFINITY && integration_is_nonlinear(&planner, stiffness))
            return verdict->nonlinear = true;
        integration_find_optimum(&planner);
        if (!request->only_guesses)
            refine(&planner);
    }
    if (monitor_cancelled(monitor))
        return false;

    outcome_read(&planner, plan);
    plan->solve_ms = 1e3 * (planner.last_iteration - started);
    plan->status = contradiction ? PLAN_INFEASIBLE : outcome_status(&planner);
    if (!plan_status_is_checked(plan->status))
        plan->reason = contradiction ? contradiction : outcome_reason(&planner, plan->status);
    if (plan->reason && planner.search.lacked_memory)
        plan->reason =
            arena_printf(arena, "%s. A further attempt did not fit in the memory budget", plan->reason);
    if (plan->reason && planner.search.ipopt_crash.kind)
        plan->reason = arena_printf(arena, "%s. In a further attempt, %s", plan->reason,
                                    planner.search.ipopt_crash.message);
    if (verdict && !verdict->draft)
        verdict->coarseness = outcome_coarseness(&planner, plan->status);
    return true;
}

PlanSeries plan_as_guess(Arena *arena, const System *system, const Plan *plan) {
    const int nodes = plan->trajectory.nodes;
    Signal *series = NEW(arena, Signal, system->first_setting);
    for (int i = 0; i < system->first_control; i++)
        series[i] = (Signal){plan->trajectory.states + (size_t)i * nodes, .count = nodes};
    for (int i = 0; i < system->spec.control_count; i++)
        series[system->first_control + i] =
            (Signal){plan->controls + (size_t)i * plan->control_points, .count = plan->control_points};
    return (PlanSeries){series, series + system->first_control, plan->horizon,
                        .time = {plan->trajectory.time, .count = nodes}};
}
