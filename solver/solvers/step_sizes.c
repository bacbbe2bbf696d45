#include "solvers/step_sizes.h"

#include <cblas.h>

#include "base/numbers.h"

static const double LEAST_ROOM = 1e-5;

StepSizes step_sizes_create(Arena *arena, const Nlp *nlp) {
    Rows rows = rows_create(arena, 2, nlp->variable_count);
    return (StepSizes){.descent = rows[0],
                       .damping = 1,
                       .curvature = rows[1],
                       .gram = gram_create(arena, nlp),
                       .correction_norm = 1};
}

bool step_sizes_refresh(StepSizes *sizes, const Iterate *iterate) {
    const Nlp *nlp = iterate->nlp;
    nlp_bound_hessian(nlp, iterate->scale, sizes->curvature);
    /* A variable that is pressed against a bound will not help to meet the constraints. Its short step tells
     * the multipliers so, though only as firmly as the violation allows: it may yet have to come away. */
    const double doubt = greater(sizes->correction_norm, LEAST_ROOM);
    for (int i = 0; i < nlp->variable_count; i++) {
        const double pressure =
            fabs(nlp->lagrangian_gradient[i]) / (nlp->scale[i] * (iterate_room(iterate, i) + doubt));
        const bool free = iterate->scale[i] > 0;
        sizes->curvature[i] =
            free ? sizes->curvature[i] + sizes->damping * iterate->unit[i] + pressure : FIXED_CURVATURE;
        sizes->descent[i] = free ? 1 / sizes->curvature[i] : 0;
    }
    return gram_factor(sizes->gram, iterate->w, sizes->curvature, iterate->cost_range);
}

void step_sizes_ascend(StepSizes *sizes, const Iterate *iterate, const double *constraints, double radius,
                       double *ascent) {
    gram_solve(sizes->gram, constraints, ascent);
    sizes->correction_norm = iterate_norm(iterate, sizes->gram->remedy);
    if (sizes->correction_norm > radius)
        cblas_dscal(iterate->nlp->constraint_count, radius / sizes->correction_norm, ascent, 1);
}
