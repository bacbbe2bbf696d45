#include "plan/plan.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "model/trajectory.h"
#include "plan/explain.h"
#include "plan/search.h"

const char *const METHOD_NAMES[METHOD_COUNT] = {"multiple_shooting"};
const char *const SOLVER_NAMES[SOLVER_COUNT] = {"auto", "riccati", "ipopt"};
const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT] = {"optimal",    "approximate",     "inaccurate",
                                                          "infeasible", "iteration_limit", "time_limit",
                                                          "diverged",   "finished"};

enum { DEFAULT_ITERATIONS = 3000, MOST_RETRIES = 2 };
static const double DEFAULT_TOLERANCE = 1e-8, TIGHTEST = 1e-13, LOOSEST = 1e-2;
/* With an integration this far out, a failure may be the integration's fault. */
static const double MISLEADING_ERROR = 1e-3;

static bool check_range(int value, int most, const char *field, Error *error) {
    return (value >= 0 && value <= most) ||
           error_invalid(error, field, "%s must be from 1 to %d", field, most);
}

static bool settle(const PlanRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    if (request->integrator == INTEGRATOR_ADAPTIVE)
        return error_invalid(error, "integrator",
                             "'adaptive' is for simulation; a plan refines its own integration");
    if (request->tolerance != 0 && !(request->tolerance >= TIGHTEST && request->tolerance <= LOOSEST))
        return error_invalid(error, "tolerance", "the tolerance must be from %g to %g", TIGHTEST, LOOSEST);
    if (scenario->system->spec.discrete && request->substeps > 1)
        return error_invalid(error, "substeps", "a discrete system has no substeps");
    return scenario_settle(scenario, error) &&
           check_range(request->substeps, MAX_SUBSTEPS, "substeps", error) &&
           check_range(request->max_iterations, MAX_ITERATIONS, "max_iterations", error) &&
           check_range(request->starts, MAX_STARTS, "starts", error);
}

bool plan_validate(const PlanRequest *request, Error *error) {
    Scenario scenario;
    return settle(request, &scenario, error);
}

typedef struct {
    Search search;
    Candidate best;
    const double *w; /* its variables, as they will be reported */
    Check check;
    Adaptive *adaptive;
    double last_iteration; /* when it ended */
} Planner;

/* Checks the best candidate as it will be reported: within its bounds, which the solver widens by a hair. */
static void check_best(Planner *planner) {
    const Candidate *best = &planner->best;
    const Shooting *shooting = best->relaxed ? best->relaxed : planner->search.shooting;
    const Program *program = shooting->program;
    planner->last_iteration = clock_seconds();
    double *w = COPY(planner->search.arena, double, best->point.w, program->first_value);
    for (int row = 0; row < program->states + program->controls; row++)
        for (int i = row * program->stride; i < row * program->stride + program_row_nodes(program, row); i++)
            w[i] = clamp(w[i], program->lower[i], program->upper[i]);
    planner->w = w;
    planner->check =
        check_solution(planner->search.arena, shooting, planner->adaptive, w, best->point.cost_size);
}

/* RK4's error falls as the fourth power of the substeps, but only as the second across a kink. */
static int more_substeps(int substeps, double shortfall, double order) {
    const double wanted = ceil(substeps * lesser(pow(1.5 * shortfall, 1 / order), 8));
    return (int)lesser(wanted, MAX_SUBSTEPS);
}

static bool may_refine(const Planner *planner) {
    const Search *search = &planner->search;
    return search->request->substeps == 0 && planner->adaptive &&
           search->shooting->options.substeps < MAX_SUBSTEPS &&
           search->iterations < search->options.max_iterations && !monitor_stopped(search->options.monitor);
}

static void find_optimum(Planner *planner) {
    Search *search = &planner->search;
    for (int retries = 0;; retries++) {
        search_optimum(search, &planner->best);
        search_more_starts(search, &planner->best);
        check_best(planner);
        const bool misled = !nlp_is_solved(planner->best.status) && planner->best.status != NLP_UNDEFINED &&
                            !(planner->check.integration_error <= MISLEADING_ERROR);
        if (!misled || retries == MOST_RETRIES || !may_refine(planner))
            return;
        shooting_set_substeps(search->arena, search->shooting,
                              more_substeps(search->shooting->options.substeps, INFINITY, 4));
        planner->best = search_first_guess(search);
    }
}

static void refine(Planner *planner) {
    Search *search = &planner->search;
    Shooting *shooting = search->shooting;
    double order = 4;
    while (nlp_is_solved(planner->best.status) && check_shortfall(&planner->check) > 1 &&
           may_refine(planner)) {
        const double shortfall = check_shortfall(&planner->check), before = shooting->options.substeps;
        shooting_set_substeps(search->arena, shooting,
                              more_substeps(shooting->options.substeps, shortfall, order));
        planner->best.point.mu = lesser(square(shortfall * CHECK_STEP_ERROR), 1e-2);
        search_optimum(search, &planner->best);
        check_best(planner);
        order = clamp(given_or(log(shortfall / check_shortfall(&planner->check)) /
                                   log(shooting->options.substeps / before),
                               2),
                      2, 4);
    }
}

static PlanStatus judge(const Planner *planner) {
    const bool converged = nlp_is_solved(planner->best.status);
    const PlanStatus success = planner->best.status == NLP_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (converged && check_shortfall(&planner->check) <= 1)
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
    return explain_failure(scene, status, planner->best.status, search->iterations);
}

static void read_out(const Planner *planner, Plan *plan) {
    Arena *arena = planner->search.arena;
    const Shooting *shooting = planner->search.shooting;
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const size_t steps = (size_t)scenario->steps;
    *plan = (Plan){.cost = planner->check.cost,
                   .penalty = planner->check.penalty,
                   .limited_by_data = NEW(arena, const char *, scenario->system->first_setting),
                   .horizon = shooting_horizon(shooting, planner->w),
                   .controls = RESERVE(arena, double, spec->control_count *steps),
                   .control_points = scenario->steps,
                   .check = planner->check.summary,
                   .solver = planner->best.solver,
                   .substeps = shooting->options.substeps,
                   .iterations = planner->search.iterations};
    plan->trajectory = trajectory_create(arena, scenario->system, scenario->steps, plan->horizon);
    for (int i = 0; i < scenario->system->first_setting; i++)
        if (limits_held_by_data(shooting, planner->w, i))
            plan->limited_by_data[plan->limited_count++] = system_variable(scenario->system, i)->name;
    Signal *controls = NEW(arena, Signal, spec->control_count);
    shooting_read_out(shooting, planner->w, &plan->trajectory, plan->controls, controls);
    trajectory_add_outputs(arena, scenario, controls, &plan->trajectory);
}

bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error) {
    Scenario scenario;
    if (!settle(request, &scenario, error))
        return false;
    const NlpOptions options = {.tolerance = request->tolerance > 0 ? request->tolerance : DEFAULT_TOLERANCE,
                                .max_iterations = request->max_iterations > 0 ? request->max_iterations
                                                                              : DEFAULT_ITERATIONS,
                                .monitor = monitor};
    Shooting *shooting = shooting_create(
        arena, &scenario,
        (ShootingOptions){max_int(1, request->substeps), request->extrapolate, .monitor = monitor});
    Planner planner = {.search = {arena, request, shooting, options, .random = {request->seed}},
                       .adaptive = check_prepare(arena, shooting)};
    const double started = clock_seconds();
    planner.best = search_first_guess(&planner.search);

    const char *contradiction = explain_contradiction(arena, &scenario);
    if (contradiction) {
        check_best(&planner);
    } else {
        const int substeps =
            request->substeps ? 1 : shooting_stable_substeps(arena, shooting, planner.best.point.w);
        if (substeps > 1)
            shooting_set_substeps(arena, shooting, substeps);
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
    return true;
}
