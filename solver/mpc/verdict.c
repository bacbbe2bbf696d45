#include "mpc/verdict.h"

#include <stdio.h>

#include "base/numbers.h"
#include "mpc/safeguard.h"
#include "search/explain.h"

static const double QP_VIOLATION = 1e-4; /* of a scale: ten times the tolerance of a QP */

typedef enum { AT_NODES, BETWEEN_NODES, AT_TARGETS } LimitKind;

static bool is_of_kind(const ConstraintRow *row, LimitKind kind) {
    return constraint_is_binding(row) &&
           (kind == AT_TARGETS ? !constraint_is_ongoing(row) : (row->piece > 0) == (kind == BETWEEN_NODES));
}

/* Whether some limit that should hold has given way by more than this fraction of its scale. */
static bool has_given_way(const Replanner *replanner, const double *w, double fraction, LimitKind kind) {
    const Nlp *nlp = replanner->nlp;
    const SlackGroup excess = nlp->slacks[1];
    /* The last real-time step was allowed to lead this far past a limit. */
    const double at_start = replanner->options.realtime ? ERROR_AT_LIMIT / fraction : 1;
    for (int t = TERM_PATH; t < TERM_COUNT && excess.count > 0; t++) {
        const Term *term = &nlp->program->terms[t];
        for (int i = 0; i < term->constraints; i++) {
            const double *over = w + excess.variable + term_row(term, i) - excess.constraint,
                         *under = over + excess.count;
            const double allowed = fraction * nlp->program->scale[program_value_row(nlp->program, term, i)];
            const ConstraintRow *row = &replanner->shooting->constraints.rows[t].items[i];
            for (int k = 0; k < term->nodes && is_of_kind(row, kind); k++)
                if (fabs(over[k] - under[k]) > (t == TERM_PATH && k == 0 ? at_start : 1) * allowed)
                    return true;
        }
    }
    return false;
}

bool verdict_misses_target(const Replanner *replanner) {
    return has_given_way(replanner, replanner->point.w, QP_VIOLATION, AT_TARGETS);
}

static void conclude(Replan *replan, PlanStatus status, const char *reason) {
    replan->status = status;
    snprintf(replan->reason, sizeof replan->reason, "%s", reason);
}

/* Near a set point, an excess that a hard limit is allowed can be most of the cost, and is not worth pricing.
 */
static bool breaks_soft_limit(const Check *check) {
    const Margins *margins = &check->summary.margins;
    for (int i = 0; i < margins->count; i++)
        if (margins->items[i].penalty > 0 && margin_is_broken(&margins->items[i]))
            return true;
    return false;
}

/* Keeps the points that are still ahead, out of the scratch memory. */
static bool move_check_points(Replanner *replanner, const NlpPoint *point, const Check *check) {
    CheckPoints *points = &replanner->receding->points;
    const double accuracy = breaks_soft_limit(check) ? PLAN_DEFAULT_ACCURACY : INFINITY;
    if (!check_points_update(replanner->arena, points, replanner->shooting, point, check, accuracy))
        return false;
    Times kept = replanner->point_times;
    for (int i = 0; i < points->times.count && kept.count < kept.capacity; i++)
        if (points->times.items[i] > replanner->receding->start)
            kept.items[kept.count++] = points->times.items[i];
    points->times = kept;
    return replanner->outdated = true;
}

static void test_integration(Replanner *replanner, const double *w, Replan *replan) {
    const double shortfall = safeguard_shortfall(replanner, w);
    if (workspace_is_late(replanner) && !isfinite(shortfall)) {
        conclude(replan, PLAN_TIME_LIMIT,
                 "the plan was found, but the deadline passed before its integration was tested");
        return;
    }
    replan->shortfall = shortfall;
    if (shortfall > 1)
        conclude(replan, PLAN_INACCURATE,
                 arena_printf(replanner->arena,
                              "the integration's error over a step is %.2g times what is allowed; give the "
                              "controller more substeps",
                              shortfall));
}

bool verdict_of_solution(Replanner *replanner, const NlpPoint *point, Replan *replan) {
    const bool fine = !replanner->options.realtime,
               everywhere = replanner->options.enforce == ENFORCE_EVERYWHERE;
    const bool gave_way =
        has_given_way(replanner, point->w, fine ? CHECK_STEP_ERROR : QP_VIOLATION, AT_NODES);
    conclude(replan, fine ? PLAN_OPTIMAL : PLAN_APPROXIMATE, "");
    if (!fine && safeguard_is_due(replanner))
        test_integration(replanner, point->w, replan);
    if (!fine && !gave_way)
        return false;
    Arena *arena = replanner->arena;
    Check check = check_solution(arena, replanner->shooting, gave_way ? NULL : &replanner->checker, point->w,
                                 point, NULL);
    check.cost_error *= lesser(check.cost_magnitude / workspace_settled_cost(replanner), 1);
    const CheckedPoint checked = {arena, replanner->shooting, point->w, &check};
    if (fine)
        replan->shortfall = gave_way ? 0 : check_shortfall(&check);
    const Margin *broken = everywhere ? check_broken_limit(&check) : NULL;
    const bool late = workspace_is_late(replanner);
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

void verdict_of_failure(const Replanner *replanner, NlpOutcome outcome, Replan *replan) {
    if (workspace_is_late(replanner)) {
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

void verdict_of_no_sequence(const Replanner *replanner, Replan *replan) {
    if (workspace_is_late(replanner))
        conclude(replan, PLAN_TIME_LIMIT,
                 "the deadline passed before a sequence of the controls' values was found");
    else
        conclude(replan, PLAN_DIVERGED,
                 "the equations became undefined for every sequence of values that was tried");
}
