#include "mpc/replanner.h"

#include <string.h>

#include "base/numbers.h"
#include "kinks/kinks.h"
#include "mpc/realtime.h"
#include "mpc/safeguard.h"
#include "mpc/solves.h"
#include "mpc/verdict.h"
#include "mpc/workspace.h"

static const double WILD = 100; /* scales: further than even a plant that ignites moves in a step */
enum { KEPT_POINTS = 4 };       /* check points per step; any more are found again */

void replanner_init(Replanner *replanner, Arena *arena, Receding *receding, const NominalPlan *nominal,
                    ReplannerOptions options) {
    const Scenario *scenario = receding->scenario;
    const System *system = scenario->system;
    *replanner = (Replanner){receding, options, .usual_cost = nominal->cost, .safeguard.changed = true};
    receding->points.enforced = NEW(arena, bool, system->first_setting + system->spec.constraint_count);
    if (values_find(system))
        replanner->sequence = sequence_create(arena, scenario);
    const int points = options.realtime ? 0 : KEPT_POINTS * scenario->steps;
    replanner->point_times = (Times){RESERVE(arena, double, points), 0, points};
    workspace_init(replanner, arena, nominal);
}

void replanner_forget(Replanner *replanner) {
    replanner->stored[0].state = replanner->stored[1].state = STORED_EMPTY;
    replanner->missed_target = false;
    replanner->sequence.until = -INFINITY;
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

/* With controls that take a few values, the solution is only the relaxation. It stays the one that is stored,
 * since the next solve starts best from that. Returns whether to solve again. */
static bool conclude(Replanner *replanner, const NlpPoint *solution, NlpOutcome outcome, Replan *replan) {
    const bool relaxed = values_find(replanner->shooting->scenario->system);
    replan->w = solution->w;
    if (relaxed && !solve_sequence(replanner, solution, outcome, replan)) {
        verdict_of_no_sequence(replanner, replan);
        return false;
    }
    const NlpPoint *plan = relaxed ? &replanner->point : solution;
    const bool again = verdict_of_solution(replanner, plan, replan);
    const System *system = replanner->shooting->scenario->system;
    const bool jumps = system->transition > 0 || system->has_jumps || system->spread_tables;
    if ((relaxed || jumps || outcome.status == NLP_APPROXIMATE) && replan->status == PLAN_OPTIMAL)
        replan->status = PLAN_APPROXIMATE;
    replan->w = plan->w;
    return again;
}

/* From a stored plan that expected a state at this distance from the true one. */
static NlpOutcome solve_from(Replanner *replanner, const StoredPlan *plan, double distance, Replan *replan) {
    NlpOutcome outcome = {.status = NLP_STALLED};
    if (replanner->sqp && distance <= WILD)
        outcome = safeguard_iterate(replanner, plan, replan);
    if (outcome.status == NLP_CONVERGED)
        return realtime_may_be_stuck(replanner) ? solve_improve(replanner, outcome, replan) : outcome;
    if (outcome.status == NLP_STOPPED || distance > NEAR)
        return outcome;
    if (!replanner->on_kink) {
        workspace_recall(replanner, plan, replanner->nlp);
        outcome = solve_warm(replanner, replan);
    }
    if (outcome.status == NLP_CONVERGED)
        return solve_improve(replanner, outcome, replan);
    if (!scenario_has_kinks(replanner->shooting->scenario) ||
        (!replanner->on_kink && workspace_is_late(replanner)))
        return outcome;
    workspace_recall(replanner, plan, replanner->nlp);
    return solve_on_kink(replanner, replan);
}

/* With new scales and multipliers. A `plan` that is near is still the best guess if only its scales were
 * wrong, so that it was `solved`, or if it is the limits that have moved. */
static NlpOutcome solve_afresh(Replanner *replanner, const StoredPlan *plan, bool solved,
                               const double *carried, Replan *replan) {
    if (!plan || !(replanner->limits_changed || (solved && solve_knows_motion(replanner))))
        return solve_cold(replanner, carried, replan);
    if (!solved)
        workspace_recall(replanner, plan, replanner->nlp);
    row_copy(replanner->carried, replanner->point.w, (size_t)replanner->shooting->program->first_value);
    const NlpOutcome outcome = solve_cold(replanner, replanner->carried, replan);
    return nlp_is_solved(outcome.status) || workspace_is_late(replanner)
               ? outcome
               : solve_cold(replanner, NULL, replan);
}

/* Returns whether to solve again. */
static bool replan_from(Replanner *replanner, int index, double distance, const double *carried,
                        Replan *replan) {
    const double time = replanner->receding->start;
    NlpOutcome outcome = solve_from(replanner, &replanner->stored[index], distance, replan);
    const bool solved = nlp_is_solved(outcome.status),
               tried = solved || distance <= NEAR || outcome.iterations > 0;
    const bool good =
        solved && solve_suits_scales(replanner) && solve_kept_prices(replanner, &replanner->stored[index]);
    const bool afresh = !good && !(tried && workspace_is_late(replanner));
    if (afresh)
        outcome = solve_afresh(replanner, distance <= NEAR ? &replanner->stored[index] : NULL, solved,
                               carried, replan);
    if (afresh || distance > NEAR)
        index = !replanner->latest;
    if (!nlp_is_solved(outcome.status)) {
        verdict_of_failure(replanner, outcome, replan);
        fall_back(replanner, outcome, time, replan);
        replan->w = replan->w ? replan->w : carried;
        return false;
    }
    if (!replanner->missed_target && replanner->shooting->scenario->system->spec.constraint_count > 0 &&
        verdict_misses_target(replanner))
        outcome = solve_detours(replanner, outcome, replan);
    replanner->missed_target = verdict_misses_target(replanner);
    store(replanner, index, true, time);
    replanner->on_kink =
        outcome.status == NLP_APPROXIMATE && scenario_has_kinks(replanner->shooting->scenario);
    return conclude(replanner, &replanner->stored[index].point, outcome, replan);
}

/* Returns whether to solve again, with another integration. */
static bool adapt(Replanner *replanner, const Replan *replan, double jump, bool *doubtful) {
    Adaptation *adaptation = &replanner->receding->adaptation;
    if (replanner->options.realtime && replan->w && isnan(replan->shortfall) &&
        plan_status_is_solved(replan->status))
        return false; /* the safeguard saw no need to look */
    adaptation->stiffness =
        adaptation_stiffness(replanner->arena, replanner->shooting,
                             replan->w ? replan->w : replanner->point.w, receding_steps(replanner->receding));
    adaptation->shortfall = given_or(replan->shortfall, 0);
    /* A jump of the state may be a wild measurement, which should not slow the steps that follow. */
    *doubtful |= jump < INFINITY && jump > (adaptation->stiffness > 1 ? WILD : NEAR);
    return adaptation_refine(adaptation, replanner->shooting->ode, *doubtful && !replanner->was_inaccurate) &&
           !workspace_is_late(replanner);
}

void replanner_solve(Replanner *replanner, Replan *replan) {
    const double time = replanner->receding->start;
    *replan = (Replan){0};
    replanner->receding->points.rounds = 0;
    replanner->receding->points.excess = INFINITY;
    replanner->limits_changed = replanner->outdated;
    bool doubtful = false, misled = false, restarted = false;
    for (bool again = true, afresh = false; again;) {
        if (replan->w)
            memcpy(replanner->carried, replan->w,
                   (size_t)replanner->shooting->program->first_value * sizeof(double));
        const bool kept = workspace_prepare(replanner, !replan->w);
        const double *carried = replan->w && !kept ? replanner->carried : NULL;
        const ArenaMark mark = arena_mark(replanner->arena);
        const int latest = replanner->latest;
        const double distance = distance_from(replanner, &replanner->stored[latest], time);
        const double other =
            distance <= EXPECTED ? INFINITY : distance_from(replanner, &replanner->stored[!latest], time);
        replan->w = NULL;
        replan->shortfall = NAN;
        again = afresh ? replan_from(replanner, latest, INFINITY, NULL, replan)
                       : replan_from(replanner, other < distance ? !latest : latest, lesser(other, distance),
                                     carried, replan);
        replanner->shifted.plan = NULL;
        /* A plan that passed through a limit between its nodes may not find its way out. The guess may. */
        misled |= check_points_passed_through(&replanner->receding->points);
        afresh = misled && !restarted && replan->status == PLAN_INFEASIBLE && !workspace_is_late(replanner);
        restarted |= afresh;
        again |= afresh;
        again |= adapt(replanner, replan, lesser(other, distance), &doubtful);
        arena_rewind(replanner->arena, mark);
    }
    replanner->was_inaccurate = replan->shortfall > 1;
    adaptation_relax(&replanner->receding->adaptation);
}
