#include "plan/plan.h"

#include <string.h>

#include "base/capacity.h"
#include "model/kinks.h"
#include "model/trajectory.h"
#include "plan/memory_estimate.h"
#include "search/explain.h"
#include "search/search.h"
#include "transcribe/adjoint.h"
#include "transcribe/builder.h"
#include "transcribe/collocation.h"
#include "transcribe/guess.h"
#include "transcribe/segments.h"

enum { DEFAULT_ITERATIONS = 3000, MOST_RETRIES = 2 }; /* the former as in Ipopt, and so is the tolerance */
static const double DEFAULT_TOLERANCE = 1e-8;
static const double GRACE_SECONDS = 0.2; /* past the time limit, to check a plan that was cut short */
/* With an integration this far out, a failure may be the integration's fault. */
static const double MISLEADING_ERROR = 1e-3;
static const double CLOSE_MU = 1e-4; /* a barrier that leaves an earlier plan nearly where it is */

typedef struct {
    const PlanRequest *request;
    Scenario scenario;
    PlanSeries guess;
    Monitor lenient; /* for the maps, which stop after the solver */
    Shooting *shooting;
    Arena *finer; /* holds the step, once that has more substeps than at first */
    Search search;
    Candidate best;
    double *w; /* its variables, as they will be reported */
    Check check;
    Stepper fine;
    IndirectResult indirect_result;
    double last_iteration; /* when it ended */
} Planner;

static NlpOutcome solve(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                        const NlpOptions *options, NlpPoint *point) {
    const PlanRequest *request = ((const Planner *)context)->request;
    if (METHODS[request->method].collocation)
        return transcription_solve(arena, shooting, collocation_transcribe, shooting->substeps, solver,
                                   options, point);
    const int length = plan_segment_steps(request, shooting->scenario);
    return transcription_solve(arena, shooting, length > 1 ? segments_transcribe : NULL, length, solver,
                               options, point);
}

static Candidate first_guess(const Planner *planner) {
    const Solver solver = planner->request->solver;
    Candidate candidate = {nlp_point_create(planner->search.arena, planner->shooting->program, NULL),
                           {.status = NLP_STALLED},
                           .solver = solver == SOLVER_AUTO ? SOLVER_RICCATI : solver};
    guess_lines(planner->shooting, &planner->guess, candidate.point.w);
    if (guess_is_a_plan(planner->shooting, &planner->guess))
        candidate.point.mu = CLOSE_MU;
    return candidate;
}

/* Checks the best candidate as it will be reported: within its bounds, which the solver widens slightly. */
static void check_best(Planner *planner) {
    const Candidate *best = &planner->best;
    const Shooting *shooting = best->relaxed ? best->relaxed : planner->shooting;
    const Program *program = shooting->program;
    planner->last_iteration = clock_seconds();
    double *w = memcpy(planner->w, best->point.w, (size_t)program->first_value * sizeof(double));
    for (int row = 0; row < program->states + program->controls; row++)
        for (int i = row * program->stride; i < row * program->stride + program_row_nodes(program, row); i++)
            w[i] = clamp(w[i], program->lower[i], program->upper[i]);
    planner->check = check_solution(planner->search.arena, shooting, &planner->fine, w, &best->point);
}

/* Collocation has a stage per substep. */
static int most_substeps(const Planner *planner) {
    return METHODS[planner->request->method].collocation
               ? min_int(MAX_SUBSTEPS, MAX_STEPS / planner->scenario.steps)
               : MAX_SUBSTEPS;
}

/* The error falls as a power of the substeps: the integrator's order, but at most 2 across a kink. */
static int more_substeps(const Planner *planner, double shortfall, double order) {
    const Shooting *shooting = planner->shooting;
    const double most_growth = shooting->integrator->order < 4 ? 64 : 8;
    const double wanted = ceil(shooting->substeps * lesser(pow(1.5 * shortfall, 1 / order), most_growth));
    return (int)lesser(wanted, most_substeps(planner));
}

static bool may_refine(const Planner *planner) {
    const Search *search = &planner->search;
    return planner->request->substeps == 0 && planner->fine.adaptive &&
           planner->shooting->substeps < most_substeps(planner) &&
           search->iterations < search->options.max_iterations && !monitor_stopped(search->options.monitor);
}

static void set_substeps(const Planner *planner, int substeps) {
    arena_rewind(planner->finer, (ArenaMark){0});
    builder_set_substeps(planner->finer, planner->shooting, substeps);
}

/* The default method's, which only has to show where the states go. */
static Trajectory first_plan(Arena *arena, const void *context, const Monitor *monitor, const char **reason) {
    const PlanRequest *own = context;
    const PlanRequest request = {own->scenario, .integrator = own->integrator, .guess = own->guess,
                                 .extrapolate = own->extrapolate};
    Plan plan = {0};
    if (plan_solve(arena, &request, monitor, &plan, &(Error){0}) && plan.status != PLAN_DIVERGED)
        return plan.trajectory;
    *reason = plan.reason;
    return (Trajectory){0};
}

static void seek(Planner *planner) {
    const PlanRequest *request = planner->request;
    Search *search = &planner->search;
    if (!METHODS[request->method].indirect) {
        search_optimum(search, &planner->best, NULL);
        return;
    }
    IndirectProblem problem = {search->arena,        planner->shooting,         search->options,
                               &planner->best.point, &planner->indirect_result, planner->guess.controls,
                               request->seed,        request->box_min,          request->box_max,
                               first_plan,           .context = request};
    problem.options.max_iterations -= search->iterations;
    planner->best.outcome = indirect_solve(METHODS[request->method].indirect, problem);
    planner->best.solver = SOLVER_AUTO;
    search->iterations += planner->best.outcome.iterations;
}

static void find_optimum(Planner *planner) {
    Search *search = &planner->search;
    const ArenaMark mark = arena_mark(search->arena);
    for (int retries = 0;; retries++) {
        seek(planner);
        if (search->starts > 1) {
            const Candidate guess = first_guess(planner);
            search_more_starts(search, &planner->best, guess.point.w, guess.solver);
        }
        check_best(planner);
        const bool misled = !nlp_is_solved(planner->best.outcome.status) &&
                            planner->best.outcome.status != NLP_UNDEFINED &&
                            !(planner->check.integration_error <= MISLEADING_ERROR);
        if (!misled || retries == MOST_RETRIES || !may_refine(planner))
            return;
        arena_rewind(search->arena, mark);
        planner->indirect_result = (IndirectResult){0};
        set_substeps(planner, more_substeps(planner, INFINITY, 4));
        planner->best = first_guess(planner);
    }
}

static void solve_finer(void *context) {
    Planner *planner = context;
    set_substeps(planner, planner->shooting->substeps);
    seek(planner);
    check_best(planner);
}

/* False, with the plan and its check as they were, if that does not fit in memory. */
static bool try_finer(Planner *planner, int substeps) {
    const int before = planner->shooting->substeps;
    const Candidate coarse = planner->best;
    planner->shooting->substeps = substeps;
    if (footprint_attempt(planner->search.arena, solve_finer, planner))
        return true;
    planner->search.cramped = true;
    planner->best = coarse;
    set_substeps(planner, before);
    return false;
}

static void refine(Planner *planner) {
    const Shooting *shooting = planner->shooting;
    const double best_order = shooting->integrator->order;
    double order = best_order;
    while (nlp_is_solved(planner->best.outcome.status) && check_shortfall(&planner->check) > 1 &&
           planner->check.defect.fraction <= CHECK_STEP_ERROR && may_refine(planner)) {
        const double shortfall = check_shortfall(&planner->check), before = shooting->substeps;
        planner->best.point.mu = lesser(square(shortfall * CHECK_STEP_ERROR), 1e-2);
        if (!try_finer(planner, more_substeps(planner, shortfall, order)))
            return;
        order = clamp(
            given_or(log(shortfall / check_shortfall(&planner->check)) / log(shooting->substeps / before), 2),
            lesser(2, best_order), best_order);
    }
}

static PlanStatus judge(const Planner *planner) {
    const bool converged = nlp_is_solved(planner->best.outcome.status);
    const PlanStatus success =
        planner->best.outcome.status == NLP_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (converged && check_shortfall(&planner->check) <= 1 && !monitor_stopped(&planner->lenient))
        return planner->check.violation.fraction <= CHECK_STEP_ERROR ? success : PLAN_INFEASIBLE;
    if (monitor_stopped(planner->search.options.monitor))
        return PLAN_TIME_LIMIT;
    if (converged)
        return PLAN_INACCURATE;
    if (planner->best.outcome.status == NLP_INFEASIBLE)
        return PLAN_INFEASIBLE;
    const bool spent = planner->search.iterations >= planner->search.options.max_iterations;
    return planner->best.outcome.status == NLP_ITERATION_LIMIT || spent ? PLAN_ITERATION_LIMIT
                                                                        : PLAN_DIVERGED;
}

static const char *explain(const Planner *planner, PlanStatus status) {
    const Search *search = &planner->search;
    const CheckedPoint checked = {search->arena,
                                  planner->best.relaxed ? planner->best.relaxed : planner->shooting,
                                  planner->w, &planner->check};
    if (status == PLAN_INACCURATE)
        return explain_inaccuracy(checked, planner->request->substeps > 0
                                               ? "give more substeps, or leave them out"
                                               : "take more steps");
    if (status == PLAN_DIVERGED && planner->indirect_result.reason)
        return planner->indirect_result.reason;
    return explain_failure(checked, status, planner->best.outcome.status, search->iterations);
}

static void read_out(const Planner *planner, Plan *plan) {
    Arena *arena = planner->search.arena;
    const Shooting *shooting = planner->shooting;
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const int points = hold_points(shooting->hold, scenario->steps);
    *plan = (Plan){.cost = planner->check.cost,
                   .penalty = planner->check.penalty,
                   .limited_by_data = NEW(arena, const char *, scenario->system->first_setting),
                   .horizon = shooting_horizon(shooting, planner->w),
                   .controls = RESERVE(arena, double, (size_t)spec->control_count *points),
                   .control_points = points,
                   .law = planner->indirect_result.law,
                   .check = planner->check.summary,
                   .solver = planner->best.solver,
                   .substeps = shooting->substeps,
                   .iterations = planner->search.iterations};
    plan->trajectory = trajectory_create(arena, scenario, plan->horizon);
    for (int i = 0; i < scenario->system->first_setting; i++)
        if (shooting_is_held_by_data(shooting, planner->w, i))
            plan->limited_by_data[plan->limited_count++] = system_variable(scenario->system, i)->name;
    if (planner->request->costates && nlp_is_solved(planner->best.outcome.status))
        plan->costates =
            adjoint_read_costates(arena, shooting->program, &planner->best.point, spec->state_count);
    if (planner->best.outcome.status == NLP_CONVERGED)
        plan->derivatives = derivatives_find(arena, planner->request, shooting, &planner->search.options,
                                             &planner->best.point);
    Signal *controls = NEW(arena, Signal, spec->control_count);
    shooting_read_out(shooting, planner->w, &plan->trajectory, plan->controls, controls);
    trajectory_add_outputs(arena, scenario, controls, shooting->monitor, &plan->trajectory);
}

static Shooting *transcribe(Arena *arena, const Planner *planner) {
    const PlanRequest *request = planner->request;
    const MethodType *method = &METHODS[request->method];
    const Discretization discretization = {method->collocation ? method->collocation
                                                               : &INTEGRATORS[request->integrator],
                                           request->substeps, request->hold};
    Shooting *shooting = builder_begin(arena, &planner->scenario, discretization, &planner->lenient);
    builder_compile_step(shooting);
    Constraints constraints = constraints_list(arena, &planner->scenario, request->hold);
    if (plan_segment_steps(request, &planner->scenario) > 1)
        constraints_bounds_to_rows(arena, &constraints);
    if (!request->extrapolate && !method->linear)
        constraints_keep_to_data(arena, &constraints, true);
    builder_lay_out(arena, shooting,
                    method->indirect ? constraints_hard_rows(arena, &constraints) : constraints);
    return shooting;
}

/* The planner's scenario is settled already. */
static void prepare(Arena *arena, const PlanRequest *request, const Monitor *monitor, Planner *planner) {
    Scenario *scenario = &planner->scenario;
    if (!METHODS[request->method].indirect)
        scenario->system = system_lift_kinks(arena, scenario, request->hold == HOLD_ZERO);
    const int usual_iterations = SOLVERS[request->solver].slow ? MAX_ITERATIONS : DEFAULT_ITERATIONS;
    planner->request = request;
    planner->guess = guess_from_model(arena, scenario, request->guess);
    planner->lenient = monitor_extended(monitor, GRACE_SECONDS);
    planner->shooting = transcribe(arena, planner);
    planner->finer = arena_create_child(arena);
    planner->search =
        (Search){arena,
                 planner->shooting,
                 solve,
                 planner,
                 .fallbacks = TRY_SMOOTHING | TRY_CLOSEST | (request->solver == SOLVER_AUTO ? TRY_IPOPT : 0),
                 .options = {.tolerance = request->tolerance > 0 ? request->tolerance : DEFAULT_TOLERANCE,
                             .max_iterations =
                                 request->max_iterations > 0 ? request->max_iterations : usual_iterations,
                             .bounding = request->bounding,
                             .monitor = monitor},
                 .random = {request->seed},
                 .starts = request->starts};
    planner->fine = check_prepare(arena, planner->shooting);
    planner->w = RESERVE(arena, double, planner->shooting->program->first_value);
    planner->best = first_guess(planner);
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
        for (int i = 0; i < 2; i++)
            first_guess(&planner); /* the guess, and each further start, have points of their own */
    seek(&planner);
    check_best(&planner);
    derivatives_dry_run(arena, &request, planner.shooting, whole.steps);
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
    if (!plan_validate(arena, request, error) || !plan_settle(request, &planner.scenario, error))
        return false;
    prepare(arena, request, monitor, &planner);
    const double started = clock_seconds();

    const char *contradiction = explain_contradiction(arena, &planner.scenario);
    if (contradiction) {
        check_best(&planner);
    } else {
        const int substeps =
            request->substeps ? 1 : shooting_stable_substeps(arena, planner.shooting, planner.best.point.w);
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
