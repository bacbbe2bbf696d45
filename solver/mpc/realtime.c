#include "mpc/realtime.h"

#include "base/numbers.h"
#include "qp/solve.h"
#include "search/moves.h"

/* Of a step. The plan is only where to linearise, so a clock that is off by less than this moves it by whole
 * steps, as the preparation did. */
static const double JITTER = 0.1;

static double time_of_nearest_node(const Replanner *replanner, const StoredPlan *plan) {
    const Scenario *scenario = replanner->shooting->scenario;
    const double time = workspace_guess_time(replanner, plan);
    const double age = stored_plan_age(plan, scenario, time), node = rint(age);
    return fabs(age - node) < JITTER && node >= 0 && node <= scenario->steps
               ? plan->time + scenario_time(scenario, (int)node, scenario->horizon.min)
               : time;
}

void realtime_start(Replanner *replanner, const StoredPlan *plan) {
    const Scenario *scenario = replanner->shooting->scenario;
    const Nlp *nlp = replanner->sqp->nlp;
    row_copy(nlp->program->scale, plan->scales, (size_t)nlp->program->variable_count);
    replanner->elastic_scale = plan->elastic_scale;
    const double time = time_of_nearest_node(replanner, plan);
    if (!replanner->sqp->ahead || plan != replanner->shifted.plan || time != replanner->shifted.time)
        stored_plan_shift(plan, scenario, nlp, time, &replanner->point);
    replanner->shifted.plan = NULL;
    realtime_linearize(replanner);
}

void realtime_linearize(Replanner *replanner) {
    replanner->point.warm = true;
    replanner->point.mu = WARM_MU;
    replanner->elastic_scale = qp_linearize(replanner->sqp, &replanner->point, replanner->elastic_scale);
}

void realtime_prepare(Replanner *replanner, double period) {
    Receding *receding = replanner->receding;
    const StoredPlan *plan = &replanner->stored[replanner->latest];
    if (!replanner->nlp || !replanner->sqp || plan->state != STORED_SOLVED || plan->time != receding->start ||
        replanner->safeguard.rest > 0 || !qp_is_worth_preparing(replanner->sqp))
        return;
    const double elastic_scale = replanner->elastic_scale;
    receding->start += period;
    /* Data that stayed as it was through the last step is taken to stay. */
    const bool stays = !replanner->sqp->data_moved;
    replanner->sqp->data_moved = false;
    if (receding_steps(receding) > 0 && (stays || receding_fill(replanner->arena, receding) == 0)) {
        realtime_start(replanner, plan);
        qp_prepare(replanner->sqp, &replanner->point);
        replanner->shifted = (ShiftedPlan){plan, time_of_nearest_node(replanner, plan)};
    }
    receding->start = plan->time;
    replanner->elastic_scale = elastic_scale;
}

NlpOutcome realtime_solve(Replanner *replanner) {
    return qp_solve(replanner->sqp, replanner->options.solver.monitor, &replanner->point);
}

bool realtime_may_be_stuck(const Replanner *replanner) {
    return moves_may_help(replanner->arena, replanner->shooting, &replanner->point, replanner->sqp->nlp);
}
