#include "mpc/realtime.h"

#include "base/numbers.h"
#include "interior/interior.h"
#include "nlp/quadratic.h"
#include "nlp/scaling.h"

static const double QP_TOLERANCE = 1e-5; /* a QP need be no more exact than its linearisation */
enum { QP_ITERATIONS = 30 };

void realtime_start(Replanner *replanner, const StoredPlan *plan) {
    workspace_recall(replanner, plan, replanner->sqp->nlp);
    realtime_linearize(replanner);
}

void realtime_linearize(Replanner *replanner) {
    replanner->sqp->nlp->qp->ready = false;
    replanner->point.mu = WARM_MU;
}

RealtimeStep realtime_solve(Replanner *replanner) {
    Nlp *nlp = replanner->sqp->nlp;
    NlpOptions options = replanner->options.solver;
    options.max_iterations = QP_ITERATIONS;
    options.fail_fast = true;
    options.tolerance = QP_TOLERANCE;
    nlp->growth = 1;
    const ArenaMark mark = arena_mark(replanner->arena);
    const NlpOutcome outcome = interior_solve(replanner->arena, nlp, &options, &replanner->point);
    arena_rewind(replanner->arena, mark);
    if (outcome.status == NLP_CONVERGED)
        replanner->elastic_scale = greater(scaling_cost_size(nlp), replanner->elastic_scale);
    return (RealtimeStep){outcome, quadratic_step_norm(nlp)};
}

void realtime_damp(Replanner *replanner, double fraction) {
    const Program *program = &replanner->sqp->program;
    const double *origin = replanner->sqp->nlp->qp->origin;
    double *w = replanner->point.w;
    for (int i = 0; i < program->first_value; i++)
        if (program->lower[i] < program->upper[i])
            w[i] = origin[i] + fraction * (w[i] - origin[i]);
}

RealtimeDefects realtime_defects(Replanner *replanner) {
    const Sqp *realtime = replanner->sqp;
    const Program *program = &realtime->program;
    const double *inverse_scale = realtime->nlp->inverse_constraint_scale;
    nlp_take_cost_scale(replanner->nlp, replanner->elastic_scale);
    RealtimeDefects defects = {.cost =
                                   nlp_evaluate(replanner->nlp, replanner->point.w, realtime->constraints)};
    const Norms norms =
        realtime->nlp->kernels->norms(realtime->constraints, inverse_scale, program->constraint_count);
    defects.worst = isfinite(norms.sum) ? norms.max : INFINITY;
    for (int i = 0; i < program->states * program->stride; i += program->stride)
        defects.first = greater(fabs(realtime->constraints[i]) * inverse_scale[i], defects.first);
    return defects;
}
