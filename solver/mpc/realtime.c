#include "mpc/realtime.h"

#include "base/numbers.h"
#include "qp/solve.h"
#include "search/moves.h"

/* Of a step. The plan is only where to linearise, so a clock that is off by less than this moves it by whole
 * steps, as the preparation did. */
static const double JITTER = 0.1;

static double time_of_nearest_node(const StoredPlan *plan, const Scenario *scenario, double time) {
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
    stored_plan_shift(plan, scenario, nlp, time_of_nearest_node(plan, scenario, replanner->receding->start),
                      &replanner->point);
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
    if (receding_steps(receding) > 0 && receding_fill(replanner->arena, receding) == 0) {
        realtime_start(replanner, plan);
        qp_prepare(replanner->sqp, &replanner->point);
    }
    receding->start = plan->time;
    replanner->elastic_scale = elastic_scale;
}

RealtimeStep realtime_solve(Replanner *replanner) {
    Qp *qp = replanner->sqp;
    const NlpOutcome outcome = qp_solve(qp, replanner->options.solver.monitor, &replanner->point);
    const int states = qp->program.terms[TERM_PATH].offset;
    return (RealtimeStep){outcome,
                          qp->nlp->kernels->norms(qp->step, qp->nlp->inverse_constraint_scale, states).max};
}

void realtime_damp(Replanner *replanner, double fraction) {
    const Program *program = &replanner->sqp->program;
    const double *origin = replanner->sqp->origin;
    double *w = replanner->point.w;
    for (int i = 0; i < program->first_value; i++)
        if (program->lower[i] < program->upper[i])
            w[i] = origin[i] + fraction * (w[i] - origin[i]);
}

bool realtime_may_be_stuck(const Replanner *replanner) {
    return moves_may_help(replanner->arena, replanner->shooting, &replanner->point, replanner->sqp->nlp);
}

RealtimeDefects realtime_defects(Replanner *replanner) {
    const Qp *qp = replanner->sqp;
    const Program *program = &qp->program;
    const double *inverse_scale = qp->nlp->inverse_constraint_scale;
    double *constraints = qp->scratch;
    row_clear(constraints, (size_t)program->constraint_count);
    RealtimeDefects defects = {.cost = nlp_evaluate(qp->nlp, replanner->point.w, constraints)};
    const Norms norms = qp->nlp->kernels->norms(constraints, inverse_scale, program->constraint_count);
    defects.worst = isfinite(norms.sum) ? norms.max : INFINITY;
    for (int i = 0; i < program->states * program->stride; i += program->stride)
        defects.first = greater(fabs(constraints[i]) * inverse_scale[i], defects.first);
    return defects;
}
