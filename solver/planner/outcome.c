#include "planner/outcome.h"

#include "integer/values.h"
#include "model/trajectory.h"
#include "planner/attempt.h"
#include "planner/recut.h"
#include "search/explain.h"
#include "search/search.h"
#include "transcribe/adjoint.h"

PlanStatus outcome_status(const Planner *planner) {
    const bool converged = nlp_is_solved(planner->now.best.outcome.status);
    const PlanStatus success =
        planner->now.best.outcome.status == NLP_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE;
    if (converged && check_shortfall(&planner->now.check) <= 1 && !monitor_stopped(&planner->lenient)) {
        if (!(planner->now.check.violation.fraction <= CHECK_STEP_ERROR))
            return PLAN_INFEASIBLE;
        if (!attempt_broken_limit(planner) && !recut_events_have_moved(planner))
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

/* The search is no proof that there is none. */
static const char *explain_unrounded(const Planner *planner, CheckedPoint checked) {
    const Margin *broken = check_broken_limit(checked.check);
    const char *nearest = checked.check->violation.fraction > CHECK_STEP_ERROR ? explain_broken_limit(checked)
                          : broken
                              ? arena_printf(checked.arena, "the limit '%.200s' is broken by %.3g at t = %g",
                                             broken->text, -broken->least, broken->time)
                              : "a dwell time or a bound is not kept, or the equations are undefined";
    return arena_printf(
        checked.arena,
        "no sequence of the values of '%s' was found that keeps the limits, though a mix of them "
        "would. In the nearest, %s. Take more steps or a shorter min_dwell, or give the limit "
        "some room or a penalty",
        values_find(planner->scenario.system)->name, nearest);
}

const char *outcome_reason(const Planner *planner, PlanStatus status) {
    const Search *search = &planner->search;
    const CheckedPoint checked = {
        search->arena, planner->now.best.relaxed ? planner->now.best.relaxed : planner->now.shooting,
        planner->now.w, &planner->now.check};
    if (status == PLAN_INFEASIBLE && planner->unrounded)
        return explain_unrounded(planner, checked);
    if (status == PLAN_INACCURATE && recut_events_have_moved(planner))
        return "the final time did not settle against the events in time; fix it, or narrow its range";
    if (status == PLAN_INACCURATE && check_shortfall(checked.check) <= 1 && attempt_broken_limit(planner))
        return explain_excess(search->arena, attempt_broken_limit(planner),
                              "take more steps, or another hold");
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

void outcome_read(const Planner *planner, Plan *plan) {
    Arena *arena = planner->search.arena;
    const Shooting *shooting = planner->now.shooting;
    const Scenario *scenario = shooting->scenario;
    const SystemSpec *spec = &scenario->system->spec;
    const int points = hold_points(shooting->hold, scenario->steps);
    *plan = (Plan){.cost = planner->now.check.cost,
                   .lower_bound = planner->lower_bound,
                   .penalty = planner->now.check.penalty,
                   .limited_by_data = NEW(arena, const char *, system_limited_room(scenario->system)),
                   .horizon = shooting_horizon(shooting, planner->now.w),
                   .controls = RESERVE(arena, double, (size_t)spec->control_count *points),
                   .control_points = points,
                   .law = planner->indirect_result.law,
                   .check = planner->now.check.summary,
                   .points = planner->points,
                   .solver = planner->now.best.solver,
                   .integrator = planner->integrator,
                   .substeps = shooting->substeps,
                   .iterations = planner->search.iterations};
    plan->points.least_pieces = shooting->piece_count;
    if (!planner->unrounded && plan->cost < plan->lower_bound) /* by the tolerances */
        plan->lower_bound = plan->cost;
    for (int i = planner->request->scenario.system->first_setting; /* the weights are not the user's */
         i < scenario->system->first_setting && i < plan->check.margins.count; i++)
        plan->check.margins.items[i].text = NULL;
    plan->trajectory = trajectory_create(arena, scenario, plan->horizon);
    const double *w = scenario->system->argument_count > 0
                          ? shooting_with_values(arena, shooting, planner->now.w)
                          : planner->now.w;
    plan->limited_count = shooting_held_by_data(shooting, w, plan->limited_by_data).count;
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

double outcome_coarseness(const Planner *planner, PlanStatus status) {
    const Margin *broken = attempt_broken_limit(planner);
    if (status == PLAN_INACCURATE && broken && isfinite(broken->least))
        return greater(-1.5 * broken->least / broken->tolerance, 2);
    const bool blames_grid = status == PLAN_INACCURATE
                                 ? planner->request->substeps == 0
                                 : status == PLAN_INFEASIBLE && planner->points.rounds > 0;
    return blames_grid ? 4 : 0;
}
