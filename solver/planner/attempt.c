#include "planner/attempt.h"

#include <string.h>

#include "base/capacity.h"
#include "derived/collocation.h"
#include "derived/segments.h"
#include "integer/rounding.h"
#include "kinks/kinks.h"
#include "model/events.h"
#include "nlp/scaling.h"
#include "planner/resolution.h"
#include "search/check_points.h"
#include "search/search.h"
#include "transcribe/builder.h"
#include "transcribe/guess.h"
#include "transcribe/pieces.h"

/* Of a draft's check, which only has to show where the losses are. */
static const double DRAFT_TOLERANCE = 1e-4;

static NlpOutcome solve_once(const PlanRequest *request, Arena *arena, const Shooting *shooting,
                             NlpSolver *solver, const NlpOptions *options, NlpPoint *point) {
    if (METHODS[request->method].collocation)
        return transcription_solve(arena, shooting, collocation_transcribe,
                                   shooting->substeps * shooting->piece_count, solver, options, point);
    const int length = plan_segment_steps(request, shooting->scenario);
    return transcription_solve(arena, shooting, length > 1 ? segments_transcribe : NULL, length, solver,
                               options, point);
}

bool attempt_may_turn_implicit(const Planner *planner) {
    return planner->choosing && planner->integrator == INTEGRATOR_RK4;
}

bool attempt_calls_for_radau(const Planner *planner, double stiffness) {
    return integrator_choose(planner->now.shooting->ode, stiffness, planner->request->substeps).integrator ==
           INTEGRATOR_RADAU;
}

NlpOutcome attempt_solve(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                         const NlpOptions *options, NlpPoint *point) {
    Planner *planner = context;
    if (planner->stiffened)
        return (NlpOutcome){.status = NLP_STALLED};
    const NlpOutcome outcome = solve_once(planner->request, arena, shooting, solver, options, point);
    const bool stuck = outcome.status == NLP_STALLED || outcome.status == NLP_UNDEFINED;
    if (planner->first_solve && stuck && attempt_may_turn_implicit(planner))
        planner->stiffened =
            attempt_calls_for_radau(planner, shooting_stiffness(arena, shooting, point->w)) ||
            attempt_calls_for_radau(planner, shooting_stiffness_at_ends(arena, shooting, point->w, NULL));
    planner->first_solve = false;
    return outcome;
}

Candidate attempt_first_guess(const Planner *planner) {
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

Constraints attempt_list_constraints(Arena *arena, const Planner *planner, int pieces) {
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

/* Enough to see a blended switch wherever it falls. */
static int transition_substeps(const Scenario *scenario, double horizon) {
    const double time = scenario->system->transition;
    return time > 0 ? clamp_to_int(ceil(2 * scenario_longest_step(scenario, horizon) / time), 1, MAX_SUBSTEPS)
                    : 0;
}

void attempt_transcribe(Planner *planner, int substeps, double horizon) {
    const PlanRequest *request = planner->request;
    const IntegratorType *collocation = METHODS[request->method].collocation,
                         *integrator = &INTEGRATORS[planner->integrator];
    Arena *arena = planner->search.arena = arena_create_child(planner->arena);
    const Pinning pinning = pinning_find(arena, &planner->scenario, horizon);
    if (request->substeps == 0)
        substeps = max_int(substeps, max_int(pulse_substeps(arena, &planner->scenario, horizon),
                                             transition_substeps(&planner->scenario, horizon)));
    /* A draft may collocate by a rule that it names. */
    const Discretization discretization = {collocation && !integrator->implicit ? collocation : integrator,
                                           substeps, request->hold, pinning};
    Shooting *shooting = builder_begin(arena, &planner->scenario, discretization, &planner->lenient);
    const Times breakpoints = check_points_breakpoints(arena, &planner->points, shooting, horizon);
    builder_compile_step(shooting, check_points_pieces(&planner->points, shooting, breakpoints));
    pieces_fill(arena, shooting, breakpoints, horizon);
    builder_lay_out(arena, shooting, attempt_list_constraints(arena, planner, shooting->piece_count));
    planner->search.shooting = shooting;
    planner->now = (Transcribed){arena,
                                 arena_create_child(arena),
                                 arena_create_child(arena),
                                 shooting,
                                 check_prepare(arena, shooting),
                                 planner->verdict ? resolution_create(arena, shooting) : NULL,
                                 horizon,
                                 .w = RESERVE(arena, double, shooting->program->first_value)};
    if (planner->verdict && planner->verdict->draft_above < 0)
        planner->now.checker.dense->tolerance = DRAFT_TOLERANCE;
    if (request->margin_curves)
        margins_keep_curves(planner->now.checker.scan);
    planner->now.best = attempt_first_guess(planner);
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

void attempt_check(Planner *planner, bool weigh) {
    Transcribed *now = &planner->now;
    const Shooting *shooting = now->best.relaxed ? now->best.relaxed : now->shooting;
    const Program *program = shooting->program;
    planner->last_iteration = clock_seconds();
    double *w = memcpy(now->w, now->best.point.w, (size_t)program->first_value * sizeof(double));
    for (int row = 0; row < program->states + program->controls && !planner->unrounded; row++)
        for (int i = row * program->stride; i < row * program->stride + program_row_nodes(program, row); i++)
            w[i] = clamp(w[i], program->lower[i], program->upper[i]);
    arena_rewind(now->checked, (ArenaMark){0});
    if (planner->verdict && !nlp_is_solved(now->best.outcome.status))
        planner->verdict->loss = 0;
    weigh &= planner->verdict && nlp_is_solved(now->best.outcome.status);
    const DenseVisitor visitor =
        weigh ? resolution_begin(now->checked, now->resolution, w, &now->best.point, planner->verdict->losses)
              : (DenseVisitor){0};
    now->check =
        check_solution(now->checked, shooting, &now->checker, w, &now->best.point, weigh ? &visitor : NULL);
    const System *system = shooting->scenario->system;
    now->check.rough = system->spread_tables ||
                       (now->best.outcome.status == NLP_APPROXIMATE && system_has_linear_table(system));
    if (weigh)
        weigh_grid(planner);
}

bool attempt_has_budget(const Planner *planner) {
    const Search *search = &planner->search;
    return search->iterations < search->options.max_iterations && !monitor_stopped(search->options.monitor);
}

/* Follows a solution of the relaxation by a plan with the controls' values. */
static void round_controls(Planner *planner) {
    const Scenario *scenario = &planner->scenario;
    Candidate *best = &planner->now.best;
    Held *held = NEW(planner->search.arena, Held, scenario->system->spec.control_count);
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        held[i].value = values_snap(&scenario->system->spec.controls[i], scenario->applied[i]);
    planner->unrounded =
        rounding_find(&planner->search, best,
                      (Rounding){EFFORT_PLAN, held, &planner->sequence, &planner->lower_bound},
                      best->point.w) != ROUNDING_KEPT;
    best->outcome.status = planner->unrounded ? NLP_INFEASIBLE : NLP_APPROXIMATE;
    best->point.warm = false;
    best->point.mu = 0;
}

static void search_directly(Planner *planner, bool briefly) {
    const bool rounds = values_find(planner->scenario.system);
    planner->lower_bound = NAN;
    planner->unrounded = false;
    if (rounds)
        rounding_narrow_bounds(planner->now.shooting);
    if (briefly)
        search_briefly(&planner->search, &planner->now.best);
    else
        search_optimum(&planner->search, &planner->now.best, NULL);
    if (rounds && nlp_is_solved(planner->now.best.outcome.status))
        round_controls(planner);
}

void attempt_search_briefly(Planner *planner) {
    search_directly(planner, true);
}

void attempt_search(Planner *planner) {
    const PlanRequest *request = planner->request;
    Search *search = &planner->search;
    if (!METHODS[request->method].indirect) {
        search_directly(planner, false);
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
                               planner->first_plan,
                               .context = request};
    problem.options.max_iterations -= search->iterations;
    planner->now.best.outcome = indirect_solve(METHODS[request->method].indirect, problem);
    planner->now.best.solver = SOLVER_AUTO;
    search->iterations += planner->now.best.outcome.iterations;
}

const Margin *attempt_broken_limit(const Planner *planner) {
    return planner->request->enforce == ENFORCE_EVERYWHERE ? check_broken_limit(&planner->now.check) : NULL;
}
