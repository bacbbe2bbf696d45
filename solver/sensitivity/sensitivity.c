#include "sensitivity/sensitivity.h"

#include <string.h>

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
                         shooting->scenario->system->spec.state_count};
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
    const size_t bytes = (size_t)nlp->variable_count * sizeof(double);
    const PrimalDual step = {NEW(arena, double, nlp->variable_count),
                             NEW(arena, double, nlp->constraint_count)};
    for (int i = 0;
         i < kkt_unknown_count(sensitivity->kkt) && !monitor_stopped(kkt_monitor(sensitivity->kkt)); i++) {
        const int start = i * nlp->program->stride;
        if (i < sensitivity->states && !is_fixed(nlp, start)) {
            memset(columns[i].w, 0, bytes);
            continue;
        }
        solve(sensitivity, columns[i].w, columns[i].multipliers, step);
        memcpy(columns[i].w, step.w, bytes);
        if (i < sensitivity->states)
            columns[i].w[start] = 1;
    }
}

double *sensitivity_pull_back(Arena *arena, const Sensitivity *sensitivity, const double *loss_gradient) {
    const Nlp *nlp = sensitivity->nlp;
    const PrimalDual adjoint = {NEW(arena, double, nlp->variable_count),
                                NEW(arena, double, nlp->constraint_count)};
    solve(sensitivity, loss_gradient, NEW(arena, double, nlp->constraint_count), adjoint);
    double *gradient = NEW(arena, double, kkt_unknown_count(sensitivity->kkt));
    kkt_pull_back(sensitivity->kkt, sensitivity->point, adjoint, gradient);
    for (int i = 0, start = 0; i < sensitivity->states; i++, start += nlp->program->stride)
        gradient[i] = is_fixed(nlp, start) ? gradient[i] + loss_gradient[start] : 0;
    return gradient;
}
