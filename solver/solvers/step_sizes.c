#include "solvers/step_sizes.h"

#include <cblas.h>

#include "base/numbers.h"

static const double LEAST_ROOM = 1e-5; /* of a scale: keeps the curvature at a bound finite */

StepSizes step_sizes_create(Arena *arena, const Nlp *nlp) {
    return (StepSizes){.descent = NEW(arena, double, nlp->variable_count),
                       .damping = 1,
                       .curvature = NEW(arena, double, nlp->variable_count),
                       .gram = gram_create(arena, nlp),
                       .correction_norm = 1};
}

bool step_sizes_refresh(StepSizes *sizes, const Iterate *iterate) {
    const Nlp *nlp = iterate->nlp;
    nlp_bound_hessian(nlp, iterate->scale, sizes->curvature);
    /* A variable at an active bound cannot help to meet the constraints, so it gets a barrier's curvature.
     * The larger the violation, the less of that, since it may yet have to leave the bound. */
    const double margin = greater(sizes->correction_norm, LEAST_ROOM);
    for (int i = 0; i < nlp->variable_count; i++) {
        const double barrier =
            fabs(nlp->lagrangian_gradient[i]) / (nlp->scale[i] * (iterate_room(iterate, i) + margin));
        const bool free = iterate->scale[i] > 0;
        sizes->curvature[i] =
            free ? sizes->curvature[i] + sizes->damping * iterate->unit[i] + barrier : FIXED_CURVATURE;
        sizes->descent[i] = free ? 1 / sizes->curvature[i] : 0;
    }
    return gram_factor(sizes->gram, iterate->w, sizes->curvature, iterate->cost_range);
}

void step_sizes_ascend(StepSizes *sizes, const Iterate *iterate, double radius, double *ascent) {
    gram_solve(sizes->gram, iterate->constraints, ascent);
    sizes->correction_norm = iterate_norm(iterate, sizes->gram->correction);
    if (sizes->correction_norm > radius)
        cblas_dscal(iterate->nlp->constraint_count, radius / sizes->correction_norm, ascent, 1);
}
