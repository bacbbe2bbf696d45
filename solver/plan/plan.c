#include "plan/plan.h"

#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "indirect/indirect.h"
#include "model/kinks.h"
#include "model/trajectory.h"
#include "plan/derivatives.h"
#include "plan/memory_estimate.h"
#include "plan/request.h"
#include "search/explain.h"
#include "search/search.h"
#include "transcribe/adjoint.h"
#include "transcribe/guess.h"

enum { DEFAULT_ITERATIONS = 3000, MOST_RETRIES = 2 };
static const double DEFAULT_TOLERANCE = 1e-8;
static const double GRACE_SECONDS = 0.2;
/* With an integration this far out, a failure may be the integration's fault. */
static const double MISLEADING_ERROR = 1e-3;

static ShootingOptions shooting_options(const PlanRequest *request, const Scenario *scenario,
                                        const Monitor *monitor) {
    return (ShootingOptions){.substeps = max_int(1, request->substeps),
                             .extrapolate = request->extrapolate || request->method == METHOD_LQR,
                             .relaxed = method_is_indirect(request->method),
                             .monitor = monitor,
                             .integrator = request->method == METHOD_TRAPEZOIDAL ? INTEGRATOR_TRAPEZOID
                                           : request->method == METHOD_HERMITE_SIMPSON
                                               ? INTEGRATOR_HERMITE_SIMPSON
                                               : request->integrator,
                             .hold = request->hold,
                             .collocated = method_is_collocation(request->method),
                             .segment_steps = plan_segment_steps(request, scenario)};
}

typedef struct {
    Scenario scenario;
    Monitor lenient; /* the maps stop a little after the solver, so that a plan which was cut short can be
                        checked */
    Arena *finer;    /* holds the step, once that has more substeps than at first */
    Search search;
    Candidate best;
    double *w; /* its variables, as they will be reported */
    Check check;
    Adaptive *adaptive;
    Findings findings;
    double last_iteration; /* when it ended */
} Planner;

/* Checks the best candidate as it will be reported: within its bounds, which the solver widens by a hair. */
static void check_best(Planner *planner) {
    const Candidate *best = &planner->best;
    const Shooting *shooting = best->relaxed ? best->relaxed : planner->search.shooting;
    const Program *program = shooting->program;
    planner->last_iteration = clock_seconds();
    double *w = memcpy(planner->w, best->point.w, (size_t)program->first_value * sizeof(double));
    for (int row = 0; row < program->states + program->controls; row++)
        for (int i = row * program->stride; i < row * program->stride + program_row_nodes(program, row); i++)
            w[i] = clamp(w[i], program->lower[i], program->upper[i]);
    planner->check = check_solution(planner->search.arena, shooting, planner->adaptive, w, &best->point);
}

/* Collocation has a stage per substep. */
static int most_substeps(const Shooting *shooting) {
    return shooting->options.collocated ? min_int(MAX_SUBSTEPS, MAX_STEPS / shooting->scenario->steps)
                                        : MAX_SUBSTEPS;
}

/* The error falls as a power of the substeps: the integrator's order, but at most 2 across a kink. */
static int more_substeps(const Shooting *shooting, double shortfall, double order) {
    const double most_growth = integrator_order(shooting->options.integrator) < 4 ? 64 : 8;
    const double wanted =
        ceil(shooting->options.substeps * lesser(pow(1.5 * shortfall, 1 / order), most_growth));
    return (int)lesser(wanted, most_substeps(shooting));
}

static bool may_refine(const Planner *planner) {
    const Search *search = &planner->search;
    return search->request->substeps == 0 && planner->adaptive &&
           search->shooting->options.substeps < most_substeps(search->shooting) &&
           search->iterations < search->options.max_iterations && !monitor_stopped(search->options.monitor);
}

static void set_substeps(const Planner *planner, int substeps) {
    arena_rewind(planner->finer, (ArenaMark){0});
    shooting_set_substeps(planner->finer, planner->search.shooting, substeps);
}

static void seek(Planner *planner) {
    if (method_is_indirect(planner->search.request->method))
        indirect_search(&planner->search, &planner->best, &planner->findings);
    else
        search_optimum(&planner->search, &planner->best);
}

static void find_optimum(Planner *planner) {
    Search *search = &planner->search;
    const ArenaMark mark = arena_mark(search->arena);
    for (int retries = 0;; retries++) {
        seek(planner);
        search_more_starts(search, &planner->best);
        check_best(planner);
        const bool misled = !nlp_is_solved(planner->best.status) && planner->best.status != NLP_UNDEFINED &&
                            !(planner->check.integration_error <= MISLEADING_ERROR);
        if (!misled || retries == MOST_RETRIES || !may_refine(planner))
            return;
        arena_rewind(search->arena, mark);
        planner->findings = (Findings){0};
        set_substeps(planner, more_substeps(search->shooting, INFINITY, 4));
        planner->best = search_first_guess(search);
    }
}

static void solve_finer(void *context) {
    Planner *planner = context;
    set_substeps(planner, planner->search.shooting->options.substeps);
    seek(planner);
    check_best(planner);
}

/* False, with the plan and its check as they were, if that does not fit in memory. */
static bool try_finer(Planner *planner, int substeps) {
    ShootingOptions *options = &planner->search.shooting->options;
    const int before = options->substeps;
    const Candidate coarse = planner->best;
    options->substeps = substeps;
    if (footprint_attempt(planner->search.arena, solve_finer, planner))
        return true;
    planner->search.cramped = true;
    planner->best = coarse;
    set_substeps(planner, before);
    return false;
}

static void refine(Planner *planner) {
    Search *search = &planner->search;
    Shooting *shooting = search->shooting;
    const double best_order = integrator_order(shooting->options.integrator);
    double order = best_order;
    while (nlp_is_solved(planner->best.status) && check_shortfall(&planner->check) > 1 &&
           planner->check.defect.share <= CHECK_STEP_ERROR && may_refine(planner)) {
        const double shortfall = check_shortfall(&planner->check), before = shooting->options.substeps;
        planner->best.point.mu = lesser(square(shortfall * CHECK_STEP_ERROR), 1e-2);
        if (!try_finer(planner, more_substeps(shooting, shortfall, order)))
            return;
        order = clamp(given_or(log(shortfall / check_shortfall(&planner->check)) /
                                   log(shooting->options.substeps / before),
                               2),
                      lesser(2, best_order), best_order);
    }
}

static PlanStatus judge(const Planner *planner) {
    const bool converged = nlp_is_solved(planner->best.status);
    const PlanStatus success = planner->best.status == NLP_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (converged && check_shortfall(&planner->check) <= 1 && !monitor_stopped(&planner->lenient))
        return planner->check.violation.share <= CHECK_STEP_ERROR ? success : PLAN_INFEASIBLE;
    if (monitor_stopped(planner->search.options.monitor))
        return PLAN_TIME_LIMIT;
    if (converged)
        return PLAN_INACCURATE;
    if (planner->best.status == NLP_INFEASIBLE)
        return PLAN_INFEASIBLE;
    const bool spent = planner->search.iterations >= planner->search.options.max_iterations;
    return planner->best.status == NLP_ITERATION_LIMIT || spent ? PLAN_ITERATION_LIMIT : PLAN_DIVERGED;
}

static const char *explain(const Planner *planner, PlanStatus status) {
    const Search *search = &planner->search;
    const Scene scene = {search->arena, planner->best.relaxed ? planner->best.relaxed : search->shooting,
                         planner->w, &planner->check};
    if (status == PLAN_INACCURATE)
        return explain_inaccuracy(scene, search->request->substeps > 0
                                             ? "give more substeps, or leave them out"
                                             : "take more steps");
    if (status == PLAN_DIVERGED && planner->findings.doubt)
        return planner->findings.doubt;
    return explain_failure(scene, status, planner->best.status, search->iterations);
}

static void read_out(const Planner *planner, Plan *plan) {
    Arena *arena = planner->search.arena;
    const Shooting *shooting = planner->search.shooting;
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const int points = hold_points(shooting->options.hold, scenario->steps);
    *plan = (Plan){.cost = planner->check.cost,
                   .penalty = planner->check.penalty,
                   .limited_by_data = NEW(arena, const char *, scenario->system->first_setting),
                   .horizon = shooting_horizon(shooting, planner->w),
                   .controls = RESERVE(arena, double, (size_t)spec->control_count *points),
                   .control_points = points,
                   .law = planner->findings.law,
                   .check = planner->check.summary,
                   .solver = planner->best.solver,
                   .substeps = shooting->options.substeps,
                   .iterations = planner->search.iterations};
    plan->trajectory = trajectory_create(arena, scenario->system, scenario->steps, plan->horizon);
    for (int i = 0; i < scenario->system->first_setting; i++)
        if (limits_held_by_data(shooting, planner->w, i))
            plan->limited_by_data[plan->limited_count++] = system_variable(scenario->system, i)->name;
    if (planner->search.request->costates && nlp_is_solved(planner->best.status))
        plan->costates =
            adjoint_read_costates(arena, shooting->program, &planner->best.point, spec->state_count);
    if (planner->best.status == NLP_CONVERGED)
        plan->derivatives = derivatives_find(arena, planner->search.request, shooting,
                                             &planner->search.options, &planner->best.point);
    Signal *controls = NEW(arena, Signal, spec->control_count);
    shooting_read_out(shooting, planner->w, &plan->trajectory, plan->controls, controls);
    trajectory_add_outputs(arena, scenario, controls, shooting->options.monitor, &plan->trajectory);
}

/* The planner's scenario is settled already. */
static void prepare(Arena *arena, const PlanRequest *request, const Monitor *monitor, Planner *planner) {
    Scenario *scenario = &planner->scenario;
    if (!method_is_indirect(request->method))
        scenario->system = system_lift_kinks(arena, scenario, request->hold == HOLD_ZERO);
    request = guess_from_model(arena, request);
    const int usual_iterations = solver_is_first_order(request->solver) ? MAX_ITERATIONS : DEFAULT_ITERATIONS;
    const NlpOptions options = {.tolerance = request->tolerance > 0 ? request->tolerance : DEFAULT_TOLERANCE,
                                .max_iterations =
                                    request->max_iterations > 0 ? request->max_iterations : usual_iterations,
                                .bounding = request->bounding,
                                .monitor = monitor};
    planner->lenient = monitor_extended(monitor, GRACE_SECONDS);
    Shooting *shooting =
        shooting_create(arena, scenario, shooting_options(request, scenario, &planner->lenient));
    planner->finer = arena_create_child(arena);
    planner->search = (Search){arena, request, shooting, options, .random = {request->seed}};
    planner->adaptive = check_prepare(arena, shooting);
    planner->w = RESERVE(arena, double, shooting->program->first_value);
    planner->best = search_first_guess(&planner->search);
}

static void dry_run(Arena *arena, const void *context, int steps) {
    PlanRequest request = *(const PlanRequest *)context;
    Scenario whole;
    plan_settle(&request, &whole, &(Error){0});
    request.segments = request.segments > 0 ? steps / plan_segment_steps(&request, &whole) : 0;
    request.scenario = scenario_shortened(arena, &whole, steps);
    Planner planner = {.scenario = request.scenario};
    prepare(arena, &request, &OUT_OF_TIME, &planner);
    if (request.starts > 1)
        search_first_guess(&planner.search); /* each further one has a point of its own */
    seek(&planner);
    check_best(&planner);
    derivatives_dry_run(arena, &request, planner.search.shooting, whole.steps);
    Plan plan;
    read_out(&planner, &plan);
}

Footprint plan_footprint(const PlanRequest *request) {
    Scenario scenario;
    plan_settle(request, &scenario, &(Error){0});
    Footprint footprint = plan_memory_bound(request, &scenario, plan_segment_steps(request, &scenario));
    footprint.dry_run = dry_run;
    return footprint;
}

void plan_dry_run(Arena *arena, const PlanRequest *request) {
    const ArenaMark mark = arena_mark(arena);
    dry_run(arena, request, plan_footprint(request).length);
    arena_rewind(arena, mark);
}

bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error) {
    Planner planner = {0};
    if (!plan_settle(request, &planner.scenario, error) ||
        !indirect_check(arena, request, &planner.scenario, error))
        return false;
    prepare(arena, request, monitor, &planner);
    const double started = clock_seconds();

    const char *contradiction = explain_contradiction(arena, &planner.scenario);
    if (contradiction) {
        check_best(&planner);
    } else {
        const int substeps = request->substeps ? 1
                                               : shooting_stable_substeps(arena, planner.search.shooting,
                                                                          planner.best.point.w);
        if (substeps > 1)
            set_substeps(&planner, substeps);
        find_optimum(&planner);
        refine(&planner);
    }
    if (monitor_cancelled(monitor))
        return monitor_explain(monitor, error);

    read_out(&planner, plan);
    plan->solve_ms = 1e3 * (planner.last_iteration - started);
    plan->status = contradiction ? PLAN_INFEASIBLE : judge(&planner);
    if (plan->status != PLAN_OPTIMAL && plan->status != PLAN_APPROXIMATE)
        plan->reason = contradiction ? contradiction : explain(&planner, plan->status);
    if (plan->reason && planner.search.cramped)
        plan->reason =
            arena_printf(arena, "%s. A further attempt did not fit in the memory budget", plan->reason);
    return true;
}
