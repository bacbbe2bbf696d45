#include "plan/planner.h"

#include <string.h>

#include "base/capacity.h"
#include "base/footprint.h"
#include "model/events.h"
#include "model/kinks.h"
#include "model/trajectory.h"
#include "nlp/scaling.h"
#include "plan/resolution.h"
#include "search/check_points.h"
#include "search/explain.h"
#include "search/search.h"
#include "transcribe/adjoint.h"
#include "transcribe/bounds.h"
#include "transcribe/builder.h"
#include "transcribe/collocation.h"
#include "transcribe/guess.h"
#include "transcribe/pieces.h"
#include "transcribe/segments.h"

enum { DEFAULT_ITERATIONS = 3000, MOST_RETRIES = 2 }; /* the former as in Ipopt, and so is the tolerance */
static const double DEFAULT_TOLERANCE = 1e-8;
static const double GRACE_SECONDS = 0.2; /* past the time limit, to check a plan that was cut short */
/* With an integration this far out, a failure may be the integration's fault. */
static const double MISLEADING_ERROR = 1e-3;
static const double CLOSE_MU = 1e-4; /* a barrier that leaves an earlier plan nearly where it is */

/* Under a free horizon, events move against the grid. They settle within a few solves, and one more for each
 * pulse that the final time passes. */
enum { MOST_RECUTS = 32 };
enum { FREE_DIVISIONS = 16 }; /* past this many, compiling the pieces one by one takes longer than it saves */
static const double SAME_HORIZON = 1e-7;
/* Round choices: a stiffness for which RK4 takes 16 substeps, and the factor by which a step must change it.
 */
static const double STIFF = 32, NONLINEAR = 4;

/* A transcription and its best solution. It is replaced whenever the program needs other rows or more pieces.
 */
typedef struct {
    Arena *arena;   /* its own */
    Arena *finer;   /* holds the step, once that has more substeps than at first */
    Arena *checked; /* holds the margins */
    Shooting *shooting;
    Checker checker;
    Resolution *resolution; /* NULL without a verdict */
    double horizon;         /* for which the steps were cut */
    Candidate best;
    double *w; /* its variables, as they will be reported */
    Check check;
} Transcribed;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    GridVerdict *verdict;
    Scenario scenario;
    PlanSeries guess;
    Monitor lenient; /* for the maps, which stop after the solver */
    CheckPoints points;
    Transcribed now;
    Search search;
    IndirectResult indirect_result;
    Integrator integrator; /* in use; never `auto` */
    bool choosing;         /* whether that may change to Radau */
    bool stiffened;        /* RK4 failed at a point that calls for Radau */
    bool first_solve;      /* of a search from the guess */
    IntegratorChoice next; /* for the solve that is being attempted */
    int recuts;
    double last_iteration; /* when it ended */
} Planner;

static NlpOutcome solve_once(const PlanRequest *request, Arena *arena, const Shooting *shooting,
                             NlpSolver *solver, const NlpOptions *options, NlpPoint *point) {
    if (METHODS[request->method].collocation)
        return transcription_solve(arena, shooting, collocation_transcribe,
                                   shooting->substeps * shooting->piece_count, solver, options, point);
    const int length = plan_segment_steps(request, shooting->scenario);
    return transcription_solve(arena, shooting, length > 1 ? segments_transcribe : NULL, length, solver,
                               options, point);
}

static bool may_turn_implicit(const Planner *planner) {
    return planner->choosing && planner->integrator == INTEGRATOR_RK4;
}

static bool calls_for_radau(const Planner *planner, double stiffness) {
    return integrator_choose(planner->now.shooting->ode, stiffness, planner->request->substeps).integrator ==
           INTEGRATOR_RADAU;
}

/* No other start or solver mends an unstable integration, so the search is then cut short. */
static NlpOutcome solve(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                        const NlpOptions *options, NlpPoint *point) {
    Planner *planner = context;
    if (planner->stiffened)
        return (NlpOutcome){.status = NLP_STALLED};
    const NlpOutcome outcome = solve_once(planner->request, arena, shooting, solver, options, point);
    const bool stuck = outcome.status == NLP_STALLED || outcome.status == NLP_UNDEFINED;
    if (planner->first_solve && stuck && may_turn_implicit(planner))
        planner->stiffened =
            calls_for_radau(planner, shooting_stiffness(arena, shooting, point->w)) ||
            calls_for_radau(planner, shooting_stiffness_at_ends(arena, shooting, point->w, NULL));
    planner->first_solve = false;
    return outcome;
}

static Candidate first_guess(const Planner *planner) {
    const Shooting *shooting = planner->now.shooting;
    const Solver solver = planner->request->solver;
    Candidate candidate = {nlp_point_create(planner->now.arena, shooting->program, NULL),
                           {.status = NLP_STALLED},
                           .solver = solver == SOLVER_AUTO ? SOLVER_RICCATI : solver};
    guess_lines(shooting, &planner->guess, candidate.point.w);
    if (planner->request->start > 0) {
        Arena *arena = planner->now.arena;
        const ArenaMark mark = arena_mark(arena);
        scaling_estimate(arena, nlp_create(arena, shooting->program, NULL), candidate.point.w);
        guess_explore(arena, shooting, planner->request->seed, planner->request->start, candidate.point.w);
        arena_rewind(arena, mark);
    } else if (guess_is_a_plan(shooting, &planner->guess)) {
        candidate.point.mu = CLOSE_MU;
    }
    return candidate;
}

static Constraints list_constraints(Arena *arena, const Planner *planner, int pieces) {
    const PlanRequest *request = planner->request;
    const MethodType *method = &METHODS[request->method];
    Constraints constraints = constraints_list(arena, &planner->scenario, request->hold);
    if (plan_segment_steps(request, &planner->scenario) > 1)
        constraints_bounds_to_rows(arena, &constraints);
    if (!request->extrapolate && !method->linear)
        constraints_keep_to_data(arena, &constraints, true);
    constraints_add_inner_rows(arena, &constraints, planner->points.enforced, pieces);
    return method->indirect ? constraints_hard_rows(arena, &constraints) : constraints;
}

/* A pulse that is grossly misintegrated misleads the first solve. A quarter of what it needs is near enough
 * for the check to take over. */
static int pulse_substeps(Arena *arena, const Scenario *scenario, double horizon) {
    const ArenaMark mark = arena_mark(arena);
    const int needed = events_list(arena, scenario, 0, horizon, &(Times){0});
    arena_rewind(arena, mark);
    return needed / 4;
}

static void transcribe(Planner *planner, int substeps, double horizon) {
    const PlanRequest *request = planner->request;
    const IntegratorType *collocation = METHODS[request->method].collocation,
                         *integrator = &INTEGRATORS[planner->integrator];
    Arena *arena = planner->search.arena = arena_create_child(planner->arena);
    const Pinning pinning = pinning_find(arena, &planner->scenario, horizon);
    if (request->substeps == 0)
        substeps = max_int(substeps, pulse_substeps(arena, &planner->scenario, horizon));
    /* A draft may collocate by a rule that it names. */
    const Discretization discretization = {collocation && !integrator->implicit ? collocation : integrator,
                                           substeps, request->hold, pinning};
    Shooting *shooting = builder_begin(arena, &planner->scenario, discretization, &planner->lenient);
    const Times breakpoints = check_points_breakpoints(arena, &planner->points, shooting, horizon);
    builder_compile_step(shooting, check_points_pieces(&planner->points, shooting, breakpoints));
    pieces_fill(arena, shooting, breakpoints, horizon);
    builder_lay_out(arena, shooting, list_constraints(arena, planner, shooting->piece_count));
    planner->search.shooting = shooting;
    planner->now = (Transcribed){arena,
                                 arena_create_child(arena),
                                 arena_create_child(arena),
                                 shooting,
                                 check_prepare(arena, shooting),
                                 planner->verdict ? resolution_create(arena, shooting) : NULL,
                                 horizon,
                                 .w = RESERVE(arena, double, shooting->program->first_value)};
    planner->now.best = first_guess(planner);
}

static void weigh_grid(const Planner *planner) {
    GridVerdict *verdict = planner->verdict;
    const Shooting *shooting = planner->now.shooting;
    const Check *check = &planner->now.check;
    verdict->loss = 0;
    for (int k = 0; k < planner->scenario.steps; k++) {
        verdict->loss += verdict->losses[k];
        verdict->substeps[k] = shooting->substeps * pow(given_or(check->step_errors[k], 0) / CHECK_STEP_ERROR,
                                                        1. / shooting->integrator->order);
    }
    /* Where the parts of the cost all but cancel, a hundredth of them stands for it. A cost of zero is known
     * only to the solver's last barrier, a tenth of its tolerance. */
    const double noise =
        DEFAULT_TOLERANCE / 10 * planner->now.best.point.cost_scale * planner->scenario.steps;
    verdict->cost_size =
        greater(greater(fabs(check->cost), check->cost_magnitude / 100), noise / PLAN_DEFAULT_ACCURACY);
}

/* Checks the best candidate as it will be reported: within its bounds, which the solver widens slightly. With
 * `weigh`, it judges the grid too. */
static void check_best(Planner *planner, bool weigh) {
    Transcribed *now = &planner->now;
    const Shooting *shooting = now->best.relaxed ? now->best.relaxed : now->shooting;
    const Program *program = shooting->program;
    planner->last_iteration = clock_seconds();
    double *w = memcpy(now->w, now->best.point.w, (size_t)program->first_value * sizeof(double));
    for (int row = 0; row < program->states + program->controls; row++)
        for (int i = row * program->stride; i < row * program->stride + program_row_nodes(program, row); i++)
            w[i] = clamp(w[i], program->lower[i], program->upper[i]);
    arena_rewind(now->checked, (ArenaMark){0});
    if (planner->verdict && !nlp_is_solved(now->best.outcome.status))
        planner->verdict->loss = 0;
    weigh &= now->resolution && nlp_is_solved(now->best.outcome.status);
    const DenseVisitor visitor =
        weigh ? resolution_begin(now->checked, now->resolution, w, &now->best.point, planner->verdict->losses)
              : (DenseVisitor){0};
    now->check =
        check_solution(now->checked, shooting, &now->checker, w, &now->best.point, weigh ? &visitor : NULL);
    if (weigh)
        weigh_grid(planner);
}

/* Collocation has a stage per substep. */
static int most_substeps(const Planner *planner) {
    return METHODS[planner->request->method].collocation
               ? min_int(MAX_SUBSTEPS,
                         MAX_STEPS / planner->scenario.steps / planner->now.shooting->piece_count)
               : MAX_SUBSTEPS;
}

/* The error falls as a power of the substeps: the integrator's order, but at most 2 across a kink. */
static int more_substeps(const Planner *planner, double shortfall, double order) {
    const Shooting *shooting = planner->now.shooting;
    const double most_growth = shooting->integrator->order < 4 ? 64 : 8;
    const double wanted = ceil(shooting->substeps * lesser(pow(1.5 * shortfall, 1 / order), most_growth));
    return (int)lesser(wanted, most_substeps(planner));
}

static bool has_budget(const Planner *planner) {
    const Search *search = &planner->search;
    return search->iterations < search->options.max_iterations && !monitor_stopped(search->options.monitor);
}

static bool may_add_substeps(const Planner *planner) {
    const Shooting *shooting = planner->now.shooting;
    return planner->request->substeps == 0 && !shooting->ode.discrete &&
           shooting->substeps < most_substeps(planner) && has_budget(planner);
}

static IntegratorChoice present_choice(const Planner *planner) {
    return (IntegratorChoice){planner->integrator, planner->now.shooting->substeps};
}

static void integrate_by(Planner *planner, IntegratorChoice choice) {
    if (choice.integrator != planner->integrator)
        planner->now.shooting->integrator = &INTEGRATORS[planner->integrator = choice.integrator];
    arena_rewind(planner->now.finer, (ArenaMark){0});
    builder_set_substeps(planner->now.finer, planner->now.shooting, choice.substeps);
}

/* Makes the integration stable at the guess. Returns the stiffness there, if that matters. */
static double choose_integration(Planner *planner) {
    const Shooting *shooting = planner->now.shooting;
    const int given = planner->request->substeps;
    if (shooting->integrator->implicit || (given && !planner->choosing))
        return 0;
    const double stiffness = shooting_stiffness(planner->now.checked, shooting, planner->now.best.point.w);
    IntegratorChoice choice = {planner->integrator,
                               integrator_stable_substeps(shooting->integrator, stiffness)};
    if (planner->choosing)
        choice = integrator_choose(shooting->ode, stiffness, given);
    choice.substeps = given ? given : max_int(choice.substeps, shooting->substeps);
    if (choice.integrator != planner->integrator || choice.substeps != shooting->substeps)
        integrate_by(planner, choice);
    return stiffness;
}

static bool is_nonlinear(const Planner *planner, double stiffness) {
    const Transcribed *now = &planner->now;
    return stiffness > STIFF &&
           (planner->verdict->was_nonlinear ||
            stiffness >
                NONLINEAR * shooting_stiffness_at_ends(now->checked, now->shooting, now->best.point.w, NULL));
}

/* A plan may be stiffer than its guess was. */
static bool has_turned_stiff(const Planner *planner) {
    const Transcribed *now = &planner->now;
    return may_turn_implicit(planner) &&
           calls_for_radau(planner, check_stiffness(now->checked, now->shooting, now->w, &now->check));
}

static IntegratorChoice first_radau(const Planner *planner) {
    return (IntegratorChoice){INTEGRATOR_RADAU, max_int(planner->request->substeps, 1)};
}

/* The default method's, which only has to show where the states go. */
static Trajectory first_plan(Arena *arena, const void *context, const Monitor *monitor, const char **reason) {
    const PlanRequest *own = context;
    const PlanRequest request = {own->scenario, .integrator = own->integrator, .guess = own->guess,
                                 .extrapolate = own->extrapolate, .enforce = ENFORCE_NODES};
    Plan plan = {0};
    if (planner_solve(arena, &request, monitor, NULL, &plan) && plan.status != PLAN_DIVERGED)
        return plan.trajectory;
    *reason = plan.reason;
    return (Trajectory){0};
}

static void seek(Planner *planner) {
    const PlanRequest *request = planner->request;
    Search *search = &planner->search;
    if (!METHODS[request->method].indirect) {
        search_optimum(search, &planner->now.best, NULL);
        return;
    }
    IndirectProblem problem = {search->arena,
                               planner->now.shooting,
                               search->options,
                               &planner->now.best.point,
                               &planner->indirect_result,
                               planner->guess.controls,
                               request->seed,
                               request->box_min,
                               request->box_max,
                               first_plan,
                               .context = request};
    problem.options.max_iterations -= search->iterations;
    planner->now.best.outcome = indirect_solve(METHODS[request->method].indirect, problem);
    planner->now.best.solver = SOLVER_AUTO;
    search->iterations += planner->now.best.outcome.iterations;
}

static void find_optimum(Planner *planner) {
    Search *search = &planner->search;
    const ArenaMark mark = arena_mark(search->arena);
    for (int retries = 0;;) {
        planner->first_solve = true;
        if (planner->request->start > 0)
            search_briefly(search, &planner->now.best);
        else
            seek(planner);
        check_best(planner, true);
        const NlpStatus status = planner->now.best.outcome.status;
        const bool misled =
            !nlp_is_solved(status) && !(planner->now.check.integration_error <= MISLEADING_ERROR);
        const bool stiff = planner->stiffened || (misled && has_budget(planner) && has_turned_stiff(planner));
        const bool undefined = status == NLP_UNDEFINED && !isfinite(planner->now.check.mismatch.fraction);
        if (!stiff && (!misled || undefined || retries++ == MOST_RETRIES || !may_add_substeps(planner)))
            return;
        arena_rewind(search->arena, mark);
        planner->indirect_result = (IndirectResult){0};
        planner->stiffened = false;
        integrate_by(planner,
                     stiff ? first_radau(planner)
                           : (IntegratorChoice){planner->integrator, more_substeps(planner, INFINITY, 4)});
        if (stiff) /* an unstable integration says nothing of the scales */
            row_fill(planner->now.shooting->program->first_scales,
                     planner->now.shooting->step->shape.variables, 0);
        planner->now.best = first_guess(planner);
    }
}

static void solve_finer(void *context) {
    Planner *planner = context;
    const bool misleading = !(planner->now.check.integration_error <= MISLEADING_ERROR);
    planner->now.best.point.warm &= planner->now.check.integration_error < 1; /* or its scales are no guide */
    integrate_by(planner, planner->next);
    seek(planner);
    check_best(planner, misleading);
}

/* False, with the integration as it was, if that does not fit in memory. */
static bool try_finer(Planner *planner, IntegratorChoice choice) {
    const IntegratorChoice before = present_choice(planner);
    const Candidate coarse = planner->now.best;
    planner->next = choice;
    if (footprint_attempt(planner->search.arena, solve_finer, planner))
        return true;
    planner->search.cramped = true;
    planner->now.best = coarse;
    integrate_by(planner, before);
    check_best(planner, true);
    return false;
}

static bool add_substeps(Planner *planner, double *order) {
    const double shortfall = check_shortfall(&planner->now.check), before = planner->now.shooting->substeps;
    const IntegratorType *integrator = planner->now.shooting->integrator;
    if (shortfall <= 1 || !(planner->now.check.defect.fraction <= CHECK_STEP_ERROR) ||
        !may_add_substeps(planner))
        return false;
    planner->now.best.point.mu = lesser(square(shortfall * CHECK_STEP_ERROR), 1e-2);
    /* Radau's errors are mostly in fast modes, which die away and hardly move the optimum. */
    if (planner->integrator == INTEGRATOR_RADAU)
        planner->now.best.point.mu =
            clamp(square(planner->now.check.cost_error), DEFAULT_TOLERANCE / 10, planner->now.best.point.mu);
    const IntegratorChoice finer = {planner->integrator, more_substeps(planner, shortfall, *order)};
    if (!try_finer(planner, has_turned_stiff(planner) ? first_radau(planner) : finer))
        return false;
    const double seen =
        log(shortfall / check_shortfall(&planner->now.check)) / log(planner->now.shooting->substeps / before);
    const double best_order = planner->now.shooting->integrator->order;
    *order = planner->now.shooting->integrator == integrator
                 ? clamp(given_or(seen, 2), lesser(2, best_order), best_order)
                 : best_order;
    return true;
}

/* Cuts the steps anew, in a new transcription if need be, and solves from the present plan. */
static void solve_recut(void *context) {
    Planner *planner = context;
    const Transcribed old = planner->now;
    const Program *program = old.shooting->program;
    const double found = shooting_horizon(old.shooting, old.w),
                 horizon = greater(pinning_next_horizon(old.shooting->pinning, found),
                                   planner->scenario.horizon.min);
    const bool pinned =
        old.shooting->pinning.until + pinning_find(old.checked, &planner->scenario, horizon).until > 0;
    const Times breakpoints = check_points_breakpoints(old.checked, &planner->points, old.shooting, horizon);
    const Constraints wanted = list_constraints(old.checked, planner, old.shooting->piece_count);
    if (!pinned && planner->next.substeps == old.shooting->substeps &&
        check_points_pieces(&planner->points, old.shooting, breakpoints) <= old.shooting->piece_count &&
        constraints_update(&old.shooting->constraints, &wanted)) {
        pieces_fill(old.checked, old.shooting, breakpoints, planner->now.horizon = horizon);
        bounds_set(old.shooting);
    } else {
        transcribe(planner, planner->next.substeps, horizon);
        memcpy(planner->now.shooting->program->first_scales, program->first_scales,
               (size_t)old.shooting->step->shape.variables * sizeof(double));
    }
    if (planner->now.shooting == old.shooting || !check_points_passed_through(&planner->points)) {
        memcpy(planner->now.best.point.w, old.best.point.w, (size_t)program->first_value * sizeof(double));
        planner->now.best.point.mu = CLOSE_MU;
    }
    seek(planner);
    check_best(planner, true);
}

static bool try_recut(Planner *planner, int substeps) {
    planner->next = (IntegratorChoice){planner->integrator, substeps};
    const Transcribed old = planner->now;
    const bool done = footprint_attempt(planner->arena, solve_recut, planner);
    if (!done) {
        planner->search.cramped = true;
        planner->now = old;
        planner->search.arena = old.arena;
        planner->search.shooting = old.shooting;
        check_best(planner, true);

    } else if (planner->now.arena != old.arena) {
        arena_rewind(old.arena, (ArenaMark){0});
    }
    return done;
}

/* Under a free horizon: whether the steps were cut for events that the solution has elsewhere. */
static bool events_have_moved(const Planner *planner) {
    const double horizon = shooting_horizon(planner->now.shooting, planner->now.w),
                 before = planner->now.horizon;
    return fabs(horizon - before) > SAME_HORIZON * horizon &&
           check_points_breakpoints(planner->now.checked, &(CheckPoints){0}, planner->now.shooting,
                                    greater(horizon, before))
                       .count +
                   scenario_has_timed_settings(&planner->scenario) >
               0;
}

static bool add_check_points(Planner *planner) {
    const PlanRequest *request = planner->request;
    const MethodType *method = &METHODS[request->method];
    if (request->enforce == ENFORCE_NODES || (method->indirect && !method->constrained))
        return false;
    const double accuracy = request->accuracy > 0 ? request->accuracy : PLAN_DEFAULT_ACCURACY;
    Transcribed *now = &planner->now;
    CheckPoints *points = &planner->points;
    const int before = max_int(points->divisions, 1), total = before * now->shooting->substeps;
    if (!check_points_update(planner->arena, points, now->shooting, &now->best.point, &now->check, accuracy))
        return false;
    if (request->substeps > 0)
        return try_recut(planner, request->substeps);
    /* Substeps become pieces, which cost hardly more and are check points too. */
    points->divisions = max_int(points->divisions, min_int(total, FREE_DIVISIONS));
    return try_recut(planner, (total + points->divisions - 1) / points->divisions);
}

/* NULL unless the request wants the limits to hold between the nodes, and one does not. */
static const Margin *broken_limit(const Planner *planner) {
    return planner->request->enforce == ENFORCE_EVERYWHERE ? check_broken_limit(&planner->now.check) : NULL;
}

static bool is_draft(const Planner *planner) {
    const GridVerdict *verdict = planner->verdict;
    return verdict && verdict->loss > verdict->draft_above * verdict->cost_size && !broken_limit(planner);
}

/* Limits come before the last digits of the integration, since their pieces shorten the substeps. */
static void refine(Planner *planner) {
    /* A second substep damps a fast mode's error again, so at first Radau's fall faster than by its order. */
    double order = planner->now.shooting->integrator->order + (planner->integrator == INTEGRATOR_RADAU);
    for (bool changed = true;
         changed && nlp_is_solved(planner->now.best.outcome.status) && has_budget(planner);) {
        const bool misleading = !(planner->now.check.integration_error <= MISLEADING_ERROR);
        const bool moved = events_have_moved(planner);
        if (!moved && is_draft(planner)) {
            planner->verdict->draft = true;
            return;
        }
        changed = moved
                      ? planner->recuts++ < MOST_RECUTS && try_recut(planner, planner->now.shooting->substeps)
                  : misleading ? add_substeps(planner, &order) || add_check_points(planner)
                               : add_check_points(planner) || add_substeps(planner, &order);
    }
}

static PlanStatus judge(const Planner *planner) {
    const bool converged = nlp_is_solved(planner->now.best.outcome.status);
    const PlanStatus success =
        planner->now.best.outcome.status == NLP_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (converged && check_shortfall(&planner->now.check) <= 1 && !monitor_stopped(&planner->lenient)) {
        if (!(planner->now.check.violation.fraction <= CHECK_STEP_ERROR))
            return PLAN_INFEASIBLE;
        if (!broken_limit(planner) && !events_have_moved(planner))
            return success;
    }
    if (monitor_stopped(planner->search.options.monitor))
        return PLAN_TIME_LIMIT;
    if (converged)
        return PLAN_INACCURATE;
    if (planner->now.best.outcome.status == NLP_INFEASIBLE)
        return PLAN_INFEASIBLE;
    const bool spent = planner->search.iterations >= planner->search.options.max_iterations;
    return planner->now.best.outcome.status == NLP_ITERATION_LIMIT || spent ? PLAN_ITERATION_LIMIT
                                                                            : PLAN_DIVERGED;
}

static const char *explain(const Planner *planner, PlanStatus status) {
    const Search *search = &planner->search;
    const CheckedPoint checked = {
        search->arena, planner->now.best.relaxed ? planner->now.best.relaxed : planner->now.shooting,
        planner->now.w, &planner->now.check};
    if (status == PLAN_INACCURATE && events_have_moved(planner))
        return "the final time did not settle against the events in time; fix it, or narrow its range";
    if (status == PLAN_INACCURATE && check_shortfall(checked.check) <= 1 && broken_limit(planner))
        return explain_excess(search->arena, broken_limit(planner), "take more steps, or another hold");
    if (status == PLAN_INACCURATE)
        return explain_inaccuracy(checked, planner->request->substeps > 0
                                               ? "give more substeps, or leave them out"
                                               : "take more steps");
    if (status == PLAN_DIVERGED && planner->indirect_result.reason)
        return planner->indirect_result.reason;
    return explain_failure(checked, status, planner->now.best.outcome.status,
                           search->iterations +
                               (planner->verdict ? planner->verdict->earlier_iterations : 0));
}

static void read_out(const Planner *planner, Plan *plan) {
    Arena *arena = planner->search.arena;
    const Shooting *shooting = planner->now.shooting;
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const int points = hold_points(shooting->hold, scenario->steps);
    *plan = (Plan){.cost = planner->now.check.cost,
                   .penalty = planner->now.check.penalty,
                   .limited_by_data = NEW(arena, const char *, scenario->system->first_setting),
                   .horizon = shooting_horizon(shooting, planner->now.w),
                   .controls = RESERVE(arena, double, (size_t)spec->control_count *points),
                   .control_points = points,
                   .law = planner->indirect_result.law,
                   .check = planner->now.check.summary,
                   .solver = planner->now.best.solver,
                   .integrator = planner->integrator,
                   .substeps = shooting->substeps,
                   .iterations = planner->search.iterations};
    plan->trajectory = trajectory_create(arena, scenario, plan->horizon);
    for (int i = 0; i < scenario->system->first_setting; i++)
        if (shooting_is_held_by_data(shooting, planner->now.w, i))
            plan->limited_by_data[plan->limited_count++] = system_variable(scenario->system, i)->name;
    if (planner->request->costates && nlp_is_solved(planner->now.best.outcome.status))
        plan->costates =
            adjoint_read_costates(arena, shooting->program, &planner->now.best.point, spec->state_count);
    if (planner->now.best.outcome.status == NLP_CONVERGED)
        plan->derivatives = derivatives_find(arena, planner->request, shooting, &planner->search.options,
                                             &planner->now.best.point);
    Signal *controls = NEW(arena, Signal, spec->control_count);
    shooting_read_out(shooting, planner->now.w, &plan->trajectory, plan->controls, controls);
    trajectory_add_outputs(arena, scenario, controls, shooting->monitor, &plan->trajectory);
}

static void prepare(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                    Planner *planner) {
    *planner = (Planner){arena, request, verdict, request->scenario,
                         .lenient = monitor_extended(monitor, GRACE_SECONDS)};
    Scenario *scenario = &planner->scenario;
    const MethodType *method = &METHODS[request->method];
    planner->integrator = request->integrator == INTEGRATOR_AUTO ? INTEGRATOR_RK4 : request->integrator;
    planner->choosing = request->integrator == INTEGRATOR_AUTO && !method->collocation && !method->backwards;
    planner->points.even = plan_wants_derivatives(request);
    if (!method->indirect)
        scenario->system =
            system_lift_kinks(arena, scenario, (LiftOptions){.held = request->hold == HOLD_ZERO});
    if (verdict) {
        verdict->losses = NEW(arena, double, scenario->steps);
        verdict->substeps = NEW(arena, double, scenario->steps);
    }
    const int usual_iterations = SOLVERS[request->solver].slow ? MAX_ITERATIONS : DEFAULT_ITERATIONS;
    planner->guess = guess_from_model(arena, scenario, request->guess);
    planner->search =
        (Search){.solve = solve,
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
    transcribe(planner, request->substeps, guess_horizon(scenario, &planner->guess));
}

void planner_dry_run(Arena *arena, const PlanRequest *request, int steps) {
    Planner planner;
    prepare(arena, request, &OUT_OF_TIME, NULL, &planner);
    seek(&planner);
    check_best(&planner, false);
    derivatives_dry_run(arena, request, planner.now.shooting, steps);
    Plan plan;
    read_out(&planner, &plan);
}

/* How many times the steps might mend a failure. A limit that no points can keep is missed by about a step's
 * length; for the rest, one can only try. */
static double coarseness(const Planner *planner, PlanStatus status) {
    const Margin *broken = broken_limit(planner);
    if (status == PLAN_INACCURATE && broken && isfinite(broken->least))
        return greater(-1.5 * broken->least / broken->tolerance, 2);
    const bool blames_grid = status == PLAN_INACCURATE
                                 ? planner->request->substeps == 0
                                 : status == PLAN_INFEASIBLE && planner->points.rounds > 0;
    return blames_grid ? 4 : 0;
}

bool planner_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                   Plan *plan) {
    Planner planner;
    prepare(arena, request, monitor, verdict, &planner);
    const double started = clock_seconds();
    const char *contradiction = explain_contradiction(arena, &planner.scenario);
    if (contradiction) {
        check_best(&planner, false);
    } else {
        const double stiffness = choose_integration(&planner);
        if (verdict && verdict->draft_above < INFINITY && is_nonlinear(&planner, stiffness))
            return verdict->nonlinear = true;
        find_optimum(&planner);
        refine(&planner);
    }
    if (monitor_cancelled(monitor))
        return false;

    read_out(&planner, plan);
    plan->solve_ms = 1e3 * (planner.last_iteration - started);
    plan->status = contradiction ? PLAN_INFEASIBLE : judge(&planner);
    if (plan->status != PLAN_OPTIMAL && plan->status != PLAN_APPROXIMATE)
        plan->reason = contradiction ? contradiction : explain(&planner, plan->status);
    if (plan->reason && planner.search.cramped)
        plan->reason =
            arena_printf(arena, "%s. A further attempt did not fit in the memory budget", plan->reason);
    if (verdict && !verdict->draft)
        verdict->coarseness = coarseness(&planner, plan->status);
    return true;
}
