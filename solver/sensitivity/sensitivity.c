#include "sensitivity/sensitivity.h"

#include "base/numbers.h"
#include "interior/interior.h"

/* Where the cost is flat in some direction, this picks the smallest move. It is a round choice: enough for
 * the factorisation, and small beside the curvature of a scaled problem, which is about 1. */
static const double FLAT_DAMPING = 1e-6;

Sensitivity sensitivity_at(Arena *arena, const Shooting *shooting, const KktDerivatives *kkt, Nlp *nlp,
                           const NlpOptions *options, const NlpPoint *point) {
    NlpPoint still = *point;
    still.mu = 0;
    nlp_take_cost_scale(nlp, point->cost_scale);
    Interior *interior = interior_start(arena, nlp, options, &still, true);
    const bool convex = interior_factor(interior, 0) || interior_factor(interior, FLAT_DAMPING);
    return (Sensitivity){kkt,
                         nlp,
                         convex ? interior->newton : NULL,
                         interior->regularisation / interior->cost_scale,
                         {point->w, point->multipliers},
                         shooting->scenario->system->spec.state_count,
                         shooting->monitor};
}

static bool is_fixed(const Nlp *nlp, int variable) {
    return nlp->lower[variable] == nlp->upper[variable];
}

/* The factorisation softens the path's and the end's constraints. A second solve takes back what they gave.
 * It changes the right side's constraints. */
static void solve(const Sensitivity *sensitivity, const double *residual, double *constraints,
                  PrimalDual step) {
    const Nlp *nlp = sensitivity->nlp;
    const int first_soft = nlp->program->terms[TERM_PATH].offset;
    newton_solve(sensitivity->newton, residual, constraints, step.w, step.multipliers);
    for (int i = first_soft; i < nlp->constraint_count; i++)
        constraints[i] += sensitivity->softness * square(nlp->constraint_scale[i]) * step.multipliers[i];
    if (first_soft < nlp->constraint_count)
        newton_solve(sensitivity->newton, residual, constraints, step.w, step.multipliers);
}

void sensitivity_solve(Arena *arena, const Sensitivity *sensitivity, PrimalDual *columns) {
    const Nlp *nlp = sensitivity->nlp;
    const PrimalDual step = primal_dual_zeros(arena, nlp);
    for (int i = 0; i < kkt_unknown_count(sensitivity->kkt) && !monitor_stopped(sensitivity->monitor); i++) {
        const int start = i * nlp->program->stride;
        if (i < sensitivity->states && !is_fixed(nlp, start)) {
            row_clear(columns[i].w, nlp->variable_count);
            continue;
        }
        solve(sensitivity, columns[i].w, columns[i].multipliers, step);
        row_copy(columns[i].w, step.w, nlp->variable_count);
        if (i < sensitivity->states)
            columns[i].w[start] = 1;
    }
}

double *sensitivity_pull_back(Arena *arena, const Sensitivity *sensitivity, const double *loss_gradient) {
    const Nlp *nlp = sensitivity->nlp;
    const PrimalDual adjoint = primal_dual_zeros(arena, nlp);
    solve(sensitivity, loss_gradient, NEW(arena, double, nlp->constraint_count), adjoint);
    double *gradient = NEW(arena, double, kkt_unknown_count(sensitivity->kkt));
    kkt_pull_back(sensitivity->kkt, sensitivity->point, adjoint, gradient);
    for (int i = 0, start = 0; i < sensitivity->states; i++, start += nlp->program->stride)
        gradient[i] = is_fixed(nlp, start) ? gradient[i] + loss_gradient[start] : 0;
    return gradient;
}
