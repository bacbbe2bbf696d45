#include "mpc/replanner.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "integrate/stiffness.h"
#include "interior/interior.h"
#include "model/kinks.h"
#include "nlp/quadratic.h"
#include "nlp/scaling.h"
#include "search/explain.h"
#include "search/search.h"

#include "transcribe/builder.h"
#include "transcribe/guess.h"

/* As fractions of a scale: how far from a remembered plan a state may be for a warm start, and for one
 * linearisation to be trusted; and how far off its equations a plan that was cut short may be, to be
 * followed. */
static const double NEAR = 0.5, LINEAR = 0.2, USABLE = 1e-2;
static const double SHORT = 0.01; /* likewise, a step of a QP that cannot have gone far past a kink */
/* A plan whose motion has grown or shrunk this much is scaled afresh. It trades cold solves against digits.
 */
static const double RESCALE = 100;
/* A warm start keeps just enough barrier to leave a bound. A QP need be no more exact than its linearisation.
 */
static const double WARM_MU = 1e-6, QP_TOLERANCE = 1e-5, QP_VIOLATION = 1e-4;
/* Several times what a good start takes; past them, starting afresh is quicker. */
enum { QP_ITERATIONS = 30, WARM_ITERATIONS = 60 };
/* Of the nominal plan's cost. A plant at its set point costs less, and the last digits of that steer nothing.
 */
static const double SETTLED_COST = 1e-3;
static const double WILD = 100;      /* scales: further than even a plant that ignites moves in a step */
enum { KEPT_POINTS = 4 };            /* check points per step; any more are found again */
static const double CLOSE_MU = 1e-4; /* a barrier that leaves a plan nearly where it is */
enum { SEARCH_POINTS = 3, SPARE_BYTES = 64 << 10 }; /* what a search holds besides a solve */

static void create_solvers(Replanner *replanner) {
    Arena *arena = replanner->arena;
    Program *program = replanner->shooting->program;
    Nlp *nlp = nlp_create(arena, program, NULL);
    if (replanner->qp_step) {
        replanner->qp_program = *program;
        replanner->qp_program.terms[TERM_STEP].map = replanner->qp_step;
        replanner->qp_nlp = nlp_create(arena, &replanner->qp_program, NULL);
        replanner->qp_nlp->qp = quadratic_create(arena, program);
    }

    /* Room for a search, measured by a dry run; and for checking and explaining it, which take less than
     * that and a few passes over the system's graph. */
    const ArenaMark mark = arena_mark(arena);
    const size_t before = arena_used(arena),
                 graph = (size_t)replanner->shooting->scenario->system->graph->nodes.count;
    for (int i = 0; i < SEARCH_POINTS; i++)
        nlp_point_create(arena, program, NULL);
    interior_dry_run(arena, nlp);
    if (!replanner->options.realtime && replanner->shooting->integrator->implicit) /* as each check makes */
        stepper_create(arena, replanner->shooting->ode, &ADAPTIVE_RADAU_INTEGRATOR, (Substep){1, NAN});
    const size_t room = arena_used(arena) - before + 4 * graph * sizeof(double) +
                        stiffness_scratch_bytes(replanner->shooting->ode) + SPARE_BYTES;
    arena_rewind(arena, mark);
    arena_keep_room(arena, room);
    replanner->nlp = nlp;
}

static void lay_out(Replanner *replanner) {
    Arena *arena = replanner->arena;
    replanner->nlp = NULL; /* in case memory runs out */
    arena_rewind(arena, (ArenaMark){0});
    builder_lay_out(arena, replanner->shooting, receding_constraints(replanner->arena, replanner->receding));
    Program *program = replanner->shooting->program;
    program->least_scales = replanner->least_scales;
    replanner->point = nlp_point_create(arena, program, NULL);
    for (int i = 0; i < 2; i++)
        replanner->stored[i] = stored_plan_create(arena, program);
    replanner->solvers = arena_mark(arena);
    create_solvers(replanner);
}

static void prepare_mode(Replanner *replanner, Arena *arena, Shooting *shooting) {
    if (replanner->options.realtime)
        replanner->qp_step = builder_gauss_newton_step(arena, shooting);
    else
        replanner->checker = check_prepare(arena, shooting);
    replanner->shooting = shooting;
}

/* Writes the step's data, transcribing again until that fits.  */
static void fill(Replanner *replanner, int pieces) {
    for (; pieces > 0 || (pieces = receding_fill(replanner->arena, replanner->receding)) > 0; pieces = 0) {
        Arena *arena = replanner->transcribed;
        replanner->shooting = NULL; /* in case memory runs out */
        replanner->nlp = NULL;
        arena_rewind(arena, (ArenaMark){0});
        arena_rewind(replanner->reintegrated, (ArenaMark){0});
        receding_transcribe(arena, replanner->receding, pieces);
        prepare_mode(replanner, arena, replanner->receding->shooting);
    }
}

/* Takes up a change of the integrator or the substeps. The stored plans stay. */
static void reintegrate(Replanner *replanner) {
    const Receding *receding = replanner->receding;
    Shooting *shooting = replanner->shooting;
    const IntegratorType *integrator = &INTEGRATORS[receding->adaptation.now.integrator];
    if (shooting->integrator == integrator && shooting->substeps == receding->substeps)
        return;
    replanner->shooting = NULL; /* in case memory runs out */
    replanner->nlp = NULL;
    arena_rewind(replanner->reintegrated, (ArenaMark){0});
    arena_rewind(replanner->arena, replanner->solvers);
    shooting->integrator = integrator;
    builder_set_substeps(replanner->reintegrated, shooting, receding->substeps);
    prepare_mode(replanner, replanner->reintegrated, shooting);
    create_solvers(replanner);
}

void replanner_init(Replanner *replanner, Arena *arena, Receding *receding, const NominalPlan *nominal,
                    ReplannerOptions options) {
    const Scenario *scenario = receding->scenario;
    const System *system = scenario->system;
    *replanner = (Replanner){receding,
                             options,
                             .usual_cost = nominal->cost,
                             .transcribed = arena_create_child(arena),
                             .reintegrated = arena_create_child(arena),
                             .arena = arena_create_child(arena)};
    receding->points.enforced = NEW(arena, bool, system->first_setting + system->spec.constraint_count);
    fill(replanner, 1);
    const int points = options.realtime ? 0 : KEPT_POINTS * scenario->steps;
    replanner->point_times = (Times){RESERVE(arena, double, points), 0, points};
    replanner->carried =
        RESERVE(arena, double,
                (replanner->shooting->step->shape.variables * round_up(scenario->steps + 1, LANE_BLOCK)));
    replanner->least_scales = NEW(arena, double, replanner->shooting->ode.states);
    memcpy(replanner->least_scales, nominal->motions, (size_t)system->spec.state_count * sizeof(double));
    lay_out(replanner);
    reintegrate(replanner);
}

void replanner_forget(Replanner *replanner) {
    replanner->stored[0].state = replanner->stored[1].state = STORED_EMPTY;
    replanner->missed_target = false;
}

/* False if the program needs other rows. */
static bool update_constraints(Replanner *replanner) {
    const ArenaMark mark = arena_mark(replanner->arena);
    const Constraints now = receding_constraints(replanner->arena, replanner->receding);
    const bool same = constraints_update(&replanner->shooting->constraints, &now);
    arena_rewind(replanner->arena, mark);
    return same;
}

/* Brings the program up to date. False if it had to be laid out anew, so that no plan is stored. */
static bool prepare(Replanner *replanner) {
    fill(replanner, replanner->shooting ? 0 : 1);
    const bool fits = replanner->nlp && (!replanner->outdated || update_constraints(replanner));
    replanner->outdated = false;
    if (!fits)
        lay_out(replanner);
    reintegrate(replanner);
    receding_bound(replanner->receding);
    return fits;
}

static bool is_current(const Replanner *replanner, const StoredPlan *plan, double time) {
    return plan->state != STORED_EMPTY && stored_plan_age(plan, replanner->shooting->scenario, time) <
                                              replanner->shooting->program->stages + 1;
}

static double distance_from(const Replanner *replanner, const StoredPlan *plan, double time) {
    const Scenario *scenario = replanner->shooting->scenario;
    if (!is_current(replanner, plan, time))
        return INFINITY;
    return stored_plan_distance(plan, replanner->shooting->program, scenario->initial,
                                scenario->system->spec.state_count, stored_plan_age(plan, scenario, time));
}

static void recall(Replanner *replanner, const StoredPlan *plan, Nlp *nlp, double time) {
    const Program *program = nlp->program;
    NlpPoint *point = &replanner->point;
    memcpy(program->scale, plan->scales, (size_t)program->variable_count * sizeof(double));
    nlp_take_cost_scale(nlp, replanner->elastic_scale = plan->elastic_scale);
    nlp_take_bounds(nlp);
    stored_plan_shift(plan, replanner->shooting->scenario, nlp, time, point);
    nlp_clamp(nlp, point->w);
    point->warm = true;
    point->mu = greater(plan->state == STORED_UNFINISHED ? plan->point.mu : 0, WARM_MU);
}

static void store(Replanner *replanner, int index, bool solved, double time) {
    StoredPlan *plan = &replanner->stored[replanner->latest = index];
    const NlpPoint spare = plan->point;
    plan->point = replanner->point;
    replanner->point = spare;
    plan->state = solved ? STORED_SOLVED : STORED_UNFINISHED;
    plan->time = time;
    plan->elastic_scale = replanner->elastic_scale;
    const Program *program = replanner->shooting->program;
    memcpy(plan->scales, program->scale, (size_t)program->variable_count * sizeof(double));
}

static NlpOutcome run_solver(Replanner *replanner, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    nlp->growth = 1;
    const ArenaMark mark = arena_mark(replanner->arena);
    const NlpOutcome outcome = interior_solve(replanner->arena, nlp, options, point);
    arena_rewind(replanner->arena, mark);
    /* A new set point can raise the cost, and with it what limits are worth. */
    if (outcome.status == NLP_CONVERGED)
        replanner->elastic_scale = greater(scaling_cost_size(nlp), replanner->elastic_scale);
    return outcome;
}

/* From the point that was recalled. */
static NlpOutcome solve_warm(Replanner *replanner, Nlp *nlp, Replan *replan) {
    NlpOptions options = replanner->options.solver;
    options.max_iterations = nlp->qp ? QP_ITERATIONS : WARM_ITERATIONS;
    options.fail_fast = nlp->qp;
    options.tolerance = nlp->qp ? QP_TOLERANCE : options.tolerance;
    const NlpOutcome outcome = run_solver(replanner, nlp, &options, &replanner->point);
    replan->iterations += outcome.iterations;
    return outcome;
}

/* The QP counts as solved only by a step short enough for its model to hold. */
static NlpOutcome solve_qp(Replanner *replanner, Replan *replan) {
    Nlp *nlp = replanner->qp_nlp;
    nlp->qp->ready = false;
    NlpOutcome outcome = solve_warm(replanner, nlp, replan);
    if (outcome.status != NLP_CONVERGED || !(quadratic_step_norm(nlp) <= NEAR))
        outcome.status = NLP_STALLED;
    return outcome;
}

/* Beyond a kink of its equations, a linearisation is wrong even in its slope, so it is worth a second. */
static bool may_have_crossed_kink(const Replanner *replanner) {
    return system_has_kinks(replanner->shooting->scenario->system) &&
           quadratic_step_norm(replanner->qp_nlp) > SHORT;
}

/* Unlike a plan's, a controller's tolerances do not follow its cost down as that nears zero. */
static NlpOutcome solve_for_search(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                                   const NlpOptions *options, NlpPoint *point) {
    (void)solver;
    Replanner *replanner = context;
    Nlp *nlp = shooting == replanner->shooting ? replanner->nlp : nlp_create(arena, shooting->program, NULL);
    const double estimate = point->warm ? 0 : scaling_estimate(arena, nlp, point->w), mu = point->mu;
    if (!point->warm) {
        const double usual = greater(scaling_cost_size(nlp), 100 * replanner->usual_cost);
        point->cost_scale = clamp(usual, 1e-4 * estimate, estimate);
        replanner->elastic_scale = clamp(replanner->usual_cost, estimate, RESCALE * estimate);
    }
    nlp_take_cost_scale(nlp, replanner->elastic_scale);
    const NlpOutcome first = run_solver(replanner, nlp, options, point);
    if (first.status != NLP_STALLED || point->cost_scale >= estimate)
        return first;
    /* The cost of resting says nothing of what it will cost to meet a limit that has moved. */
    point->warm = false;
    point->mu = mu;
    point->cost_scale = estimate;
    NlpOptions rest = *options;
    rest.max_iterations -= first.iterations;
    const double growth = nlp->growth;
    NlpOutcome second = run_solver(replanner, nlp, &rest, point);
    second.iterations += first.iterations;
    nlp->growth *= growth;
    return second;
}

static Search begin_search(Replanner *replanner) {
    return (Search){replanner->arena, replanner->shooting,       solve_for_search,
                    replanner,        TRY_SMOOTHING | TRY_MOVES, .options = replanner->options.solver};
}

static NlpOutcome end_search(Replanner *replanner, const Search *search, const Candidate *candidate,
                             Replan *replan) {
    replanner->point = candidate->point;
    replan->iterations += search->iterations;
    return candidate->outcome;
}

/* A new price or set point may have made a tie or a flat point the wrong place to stay. */
static NlpOutcome improve(Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    const double elastic_scale = replanner->elastic_scale;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, outcome, .solver = SOLVER_RICCATI};
    search_improve(&search, &candidate, true);
    if (candidate.outcome.cost == outcome.cost)
        replanner->elastic_scale = elastic_scale;
    return end_search(replanner, &search, &candidate, replan);
}

/* From the point that was recalled, with the kinks rounded off at once. */
static NlpOutcome solve_on_kink(Replanner *replanner, Replan *replan) {
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, {.status = NLP_APPROXIMATE}, .solver = SOLVER_RICCATI};
    search_optimum(&search, &candidate, NULL);
    return end_search(replanner, &search, &candidate, replan);
}

static double span_of(const Replanner *replanner, int state) {
    const Program *program = replanner->shooting->program;
    return scaling_span(program_row(program, replanner->point.w, state), program->stages + 1);
}

/* The most that a state moves in the latest solution, over its least scale; at least 1, unless none has one.
 */
static double relative_motion(const Replanner *replanner) {
    double most = 0;
    for (int i = 0; i < replanner->shooting->program->states; i++)
        if (replanner->least_scales[i] > 0)
            most = greater(greater(span_of(replanner, i) / replanner->least_scales[i], 1), most);
    return most;
}

static bool suits_scales(const Replanner *replanner) {
    const double motion = relative_motion(replanner);
    return motion < RESCALE * replanner->cold_motion && replanner->cold_motion < RESCALE * motion;
}

/* A controller that was made at rest learns its scales from the first plan that moves. */
static void note_motion(Replanner *replanner) {
    const Program *program = replanner->shooting->program;
    const bool unknown = relative_motion(replanner) == 0;
    for (int i = 0; unknown && i < program->states; i++)
        if (span_of(replanner, i) > QP_TOLERANCE * program->first_scales[i])
            replanner->least_scales[i] = span_of(replanner, i);
    /* The next step is then scaled afresh, by what was learnt. */
    replanner->cold_motion = unknown ? 0 : relative_motion(replanner);
}

/* From the plan that was `carried`, or else afresh. */
static NlpOutcome solve_cold(Replanner *replanner, const double *carried, Replan *replan) {
    const Shooting *shooting = replanner->shooting;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, .solver = SOLVER_RICCATI};
    candidate.point.warm = false;
    candidate.point.mu = carried ? CLOSE_MU : 0;
    row_fill(shooting->program->first_scales, shooting->step->shape.variables, 0);
    guess_lines(shooting, &(PlanSeries){0}, candidate.point.w);
    if (carried)
        memcpy(candidate.point.w, carried, (size_t)shooting->program->first_value * sizeof(double));
    search_optimum(&search, &candidate, NULL);
    if (nlp_is_solved(candidate.outcome.status) && replanner->nlp->growth > 1) {
        /* The guess said too little of the motion, and so of what the limits are worth. */
        candidate.point.warm = false;
        candidate.point.mu = CLOSE_MU;
        row_fill(shooting->program->first_scales, shooting->step->shape.variables, 0);
        search_optimum(&search, &candidate, NULL);
    }
    replan->cold |= !carried;
    const NlpOutcome outcome = end_search(replanner, &search, &candidate, replan);
    if (nlp_is_solved(outcome.status))
        note_motion(replanner);
    return outcome;
}

typedef enum { AT_NODES, BETWEEN_NODES, AT_TARGETS } LimitKind;

static bool is_of_kind(const ConstraintRow *row, LimitKind kind) {
    return constraint_is_binding(row) &&
           (kind == AT_TARGETS ? !constraint_is_ongoing(row) : (row->piece > 0) == (kind == BETWEEN_NODES));
}

/* Whether some limit that should hold has given way by more than this fraction of its scale. */
static bool has_given_way(const Replanner *replanner, const double *w, double fraction, LimitKind kind) {
    const Nlp *nlp = replanner->nlp;
    const SlackGroup excess = nlp->slacks[1];
    for (int t = TERM_PATH; t < TERM_COUNT && excess.count > 0; t++) {
        const Term *term = &nlp->program->terms[t];
        for (int i = 0; i < term->constraints; i++) {
            const double *over = w + excess.variable + term_row(term, i) - excess.constraint,
                         *under = over + excess.count;
            const double allowed = fraction * nlp->program->scale[program_value_row(nlp->program, term, i)];
            const ConstraintRow *row = &replanner->shooting->constraints.rows[t].items[i];
            for (int k = 0; k < term->nodes && is_of_kind(row, kind); k++)
                if (fabs(over[k] - under[k]) > allowed)
                    return true;
        }
    }
    return false;
}

static bool misses_target(const Replanner *replanner) {
    return has_given_way(replanner, replanner->point.w, QP_VIOLATION, AT_TARGETS);
}

/* When a target first gives way, an obstacle may only seem to bar it. */
static NlpOutcome try_detours(Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    const Shooting *shooting = replanner->shooting;
    Search search = begin_search(replanner);
    Candidate candidate = {replanner->point, outcome, .solver = SOLVER_RICCATI};
    double *guess = NEW(replanner->arena, double, shooting->program->variable_count);
    guess_lines(shooting, &(PlanSeries){0}, guess);
    for (int i = 0; i < SEARCH_DETOURS && misses_target(replanner); i++)
        search_detour(&search, &candidate, guess);
    return end_search(replanner, &search, &candidate, replan);
}

static void conclude(Replan *replan, PlanStatus status, const char *reason) {
    replan->status = status;
    snprintf(replan->reason, sizeof replan->reason, "%s", reason);
}

/* Keeps the points that are still ahead, out of the scratch memory. */
static bool move_check_points(Replanner *replanner, const NlpPoint *point, const Check *check) {
    CheckPoints *points = &replanner->receding->points;
    if (!check_points_update(replanner->arena, points, replanner->shooting, point, check,
                             PLAN_DEFAULT_ACCURACY))
        return false;
    Times kept = replanner->point_times;
    for (int i = 0; i < points->times.count && kept.count < kept.capacity; i++)
        if (points->times.items[i] > replanner->receding->start)
            kept.items[kept.count++] = points->times.items[i];
    points->times = kept;
    return replanner->outdated = true;
}

/* Unless it is real-time, a solution is checked as any plan is. Returns whether to solve again, with further
 * check points or substeps. */
static bool judge_solution(Replanner *replanner, const NlpPoint *point, Replan *replan) {
    const bool fine = !replanner->options.realtime,
               everywhere = replanner->options.enforce == ENFORCE_EVERYWHERE;
    const bool gave_way =
        has_given_way(replanner, point->w, fine ? CHECK_STEP_ERROR : QP_VIOLATION, AT_NODES);
    conclude(replan, fine ? PLAN_OPTIMAL : PLAN_APPROXIMATE, "");
    if (!fine && !gave_way)
        return false;
    Arena *arena = replanner->arena;
    Check check = check_solution(arena, replanner->shooting, gave_way ? NULL : &replanner->checker, point->w,
                                 point, NULL);
    check.cost_error *= lesser(
        check.cost_magnitude / (SETTLED_COST * replanner->usual_cost * replanner->shooting->program->stages),
        1);
    const CheckedPoint checked = {arena, replanner->shooting, point->w, &check};
    replan->shortfall = gave_way ? 0 : check_shortfall(&check);
    const Margin *broken = everywhere ? check_broken_limit(&check) : NULL;
    const bool late = monitor_stopped(replanner->options.solver.monitor);
    if (gave_way && isnan(check.violation.fraction)) /* the deadline cut the check short */
        conclude(replan, PLAN_INFEASIBLE, "a limit had to give way");
    else if (gave_way ||
             (broken && !late && has_given_way(replanner, point->w, CHECK_STEP_ERROR, BETWEEN_NODES)))
        conclude(replan, PLAN_INFEASIBLE,
                 arena_printf(arena, "a limit had to give way: %s", explain_broken_limit(checked)));
    else if ((check_shortfall(&check) > 1 || broken) && late)
        conclude(replan, PLAN_TIME_LIMIT,
                 "the plan was found, but the deadline passed before it had passed the check");
    else if (everywhere && !late && move_check_points(replanner, point, &check))
        return true;
    else if (check_shortfall(&check) > 1)
        conclude(replan, PLAN_INACCURATE, explain_inaccuracy(checked, "give the controller more substeps"));
    else if (broken)
        conclude(replan, PLAN_INACCURATE, explain_excess(arena, broken, "give the controller more steps"));
    return false;
}

static void judge_failure(const Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    if (monitor_stopped(replanner->options.solver.monitor)) {
        conclude(
            replan, PLAN_TIME_LIMIT,
            arena_printf(replanner->arena, "the deadline passed after %d iterations", replan->iterations));
        return;
    }
    const NlpPoint *point = &replanner->point;
    const Check check = check_solution(replanner->arena, replanner->shooting, NULL, point->w, point, NULL);
    const PlanStatus status = outcome.status == NLP_ITERATION_LIMIT ? PLAN_ITERATION_LIMIT
                              : outcome.status == NLP_INFEASIBLE    ? PLAN_INFEASIBLE
                                                                    : PLAN_DIVERGED;
    conclude(replan, status,
             explain_failure((CheckedPoint){replanner->arena, replanner->shooting, point->w, &check}, status,
                             outcome.status, replan->iterations));
}

/* Work that was cut short is carried on at the next step. Until then, it is followed if it is nearly a plan,
 * and otherwise the last real plan is. */
static void fall_back(Replanner *replanner, NlpOutcome outcome, double time, Replan *replan) {
    const StoredPlan *stored = replanner->stored;
    const int good =
        stored[replanner->latest].state == STORED_SOLVED ? replanner->latest : !replanner->latest;
    const bool has_good = stored[good].state == STORED_SOLVED && is_current(replanner, &stored[good], time);
    const bool cut_short = outcome.status == NLP_STOPPED || outcome.status == NLP_ITERATION_LIMIT;
    if (cut_short && outcome.iterations > 0) {
        store(replanner, !good, false, time);
        replan->w = stored[!good].point.w;
    }
    if (has_good && !(replan->w && outcome.violation <= USABLE)) {
        stored_plan_shift(&stored[good], replanner->shooting->scenario, replanner->nlp, time,
                          &replanner->point);
        replan->w = replanner->point.w;
    }
}

/* Returns whether to solve again. */
static bool replan_from(Replanner *replanner, int index, double distance, const double *carried,
                        Replan *replan) {
    const double time = replanner->receding->start;
    const StoredPlan *plan = &replanner->stored[index];
    NlpOutcome outcome = {.status = NLP_STALLED};
    if (replanner->qp_step && plan->state == STORED_SOLVED && distance <= LINEAR) {
        recall(replanner, plan, replanner->qp_nlp, time);
        outcome = solve_qp(replanner, replan);
        if (outcome.status == NLP_CONVERGED && may_have_crossed_kink(replanner)) {
            replanner->point.mu = WARM_MU;
            outcome = solve_qp(replanner, replan);
        }
    }
    if (distance <= NEAR && outcome.status != NLP_CONVERGED && !replanner->on_kink) {
        recall(replanner, plan, replanner->nlp, time);
        outcome = solve_warm(replanner, replanner->nlp, replan);
    }
    if (outcome.status == NLP_CONVERGED) {
        outcome = improve(replanner, outcome, replan);
    } else if (distance <= NEAR && scenario_has_kinks(replanner->shooting->scenario) &&
               (replanner->on_kink || !monitor_stopped(replanner->options.solver.monitor))) {
        recall(replanner, plan, replanner->nlp, time);
        outcome = solve_on_kink(replanner, replan);
    }
    const bool failed = !nlp_is_solved(outcome.status) || !suits_scales(replanner);
    if (distance > NEAR || (failed && !monitor_stopped(replanner->options.solver.monitor))) {
        outcome = solve_cold(replanner, carried, replan);
        index = !replanner->latest;
    }
    if (!nlp_is_solved(outcome.status)) {
        judge_failure(replanner, outcome, replan);
        fall_back(replanner, outcome, time, replan);
        replan->w = replan->w ? replan->w : carried;
        return false;
    }
    if (!replanner->missed_target && replanner->shooting->scenario->system->spec.constraint_count > 0 &&
        misses_target(replanner))
        outcome = try_detours(replanner, outcome, replan);
    replanner->missed_target = misses_target(replanner);
    store(replanner, index, true, time);
    replanner->on_kink =
        outcome.status == NLP_APPROXIMATE && scenario_has_kinks(replanner->shooting->scenario);
    const bool again = judge_solution(replanner, &replanner->stored[index].point, replan);
    if (outcome.status == NLP_APPROXIMATE && replan->status == PLAN_OPTIMAL)
        replan->status = PLAN_APPROXIMATE;
    replan->w = replanner->stored[index].point.w;
    return again;
}

void replanner_solve(Replanner *replanner, Replan *replan) {
    const double time = replanner->receding->start;
    *replan = (Replan){0};
    replanner->receding->points.rounds = 0;
    replanner->receding->points.excess = INFINITY;
    Adaptation *adaptation = &replanner->receding->adaptation;
    bool doubtful = false;
    double stiffness = 0;
    bool misled = false, restarted = false;
    for (bool again = true, afresh = false; again;) {
        if (replan->w)
            memcpy(replanner->carried, replan->w,
                   (size_t)replanner->shooting->program->first_value * sizeof(double));
        const bool kept = prepare(replanner);
        const double *carried = replan->w && !kept ? replanner->carried : NULL;
        const ArenaMark mark = arena_mark(replanner->arena);
        const int latest = replanner->latest;
        const double distance = distance_from(replanner, &replanner->stored[latest], time);
        const double other =
            distance <= LINEAR ? INFINITY : distance_from(replanner, &replanner->stored[!latest], time);
        replan->w = NULL;
        replan->shortfall = 0;
        again = afresh ? replan_from(replanner, latest, INFINITY, NULL, replan)
                       : replan_from(replanner, other < distance ? !latest : latest, lesser(other, distance),
                                     carried, replan);
        /* A plan that passed through a limit between its nodes may not find its way out. The guess may. */
        misled |= check_points_passed_through(&replanner->receding->points);
        afresh = misled && !restarted && replan->status == PLAN_INFEASIBLE &&
                 !monitor_stopped(replanner->options.solver.monitor);
        restarted |= afresh;
        again |= afresh;
        stiffness = adaptation_stiffness(replanner->arena, replanner->shooting,
                                         replan->w ? replan->w : replanner->point.w,
                                         receding_steps(replanner->receding));
        /* A jump of the state may be a wild measurement, which should not slow the steps that follow. */
        const double jump = lesser(other, distance);
        doubtful |= jump < INFINITY && jump > (stiffness > 1 ? WILD : NEAR);
        again |= adaptation_refine(adaptation, replanner->shooting->ode, stiffness,
                                   doubtful ? 0 : replan->shortfall) &&
                 !monitor_stopped(replanner->options.solver.monitor);
        arena_rewind(replanner->arena, mark);
    }
    adaptation_relax(adaptation, stiffness, replan->shortfall);
}
