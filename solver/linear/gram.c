#include "linear/gram.h"

static const double REGULARISATION = 1e-9; /* as in the interior-point method; see newton.h */

Gram *gram_create(Arena *arena, const Nlp *nlp) {
    Nlp *frozen = nlp_create(arena, nlp->program, nlp->elasticity.weight > 0 ? &nlp->elasticity : NULL);
    Rows rows = rows_create(arena, 2, nlp->variable_count);
    return COPY(arena, Gram, (&(Gram){frozen, newton_create(arena, frozen), rows[0], rows[1]}), 1);
}

bool gram_factor(Gram *gram, const double *w, const double *diagonal, double cost_scale) {
    nlp_take_scales(gram->frozen);
    /* With no weight on the cost or any constraint, the Hessian is zero. */
    nlp_differentiate(gram->frozen, w, 0, gram->zeros, gram->correction);
    return newton_factor(gram->newton, diagonal, REGULARISATION / cost_scale);
}

void gram_solve(Gram *gram, const double *constraints, double *result) {
    newton_solve(gram->newton, gram->zeros, constraints, gram->correction, result);
}
