#include "nlp/quadratic.h"

#include <cblas.h>
#include <string.h>

Quadratic *quadratic_create(Arena *arena, const Program *program) {
    Rows rows = rows_create(arena, 4, program->first_value);
    return COPY(arena, Quadratic, (&(Quadratic){false, rows[0], rows[1], rows[2], rows[3]}), 1);
}

void quadratic_record(const Nlp *nlp, const double *w) {
    const size_t bytes = (size_t)nlp->program->first_value * sizeof(double);
    memcpy(nlp->qp->origin, w, bytes);
    memcpy(nlp->qp->gradient, nlp->cost_gradient, bytes);
    nlp->qp->ready = true;
}

double quadratic_extrapolate(const Nlp *nlp, const double *w, double *constraints) {
    const Quadratic *qp = nlp->qp;
    const int count = nlp->program->first_value;
    nlp->kernels->combine(qp->offset, w, -1, qp->origin, count);
    memset(qp->hessian_offset, 0, (size_t)count * sizeof(double));
    for (int t = 0; t < TERM_COUNT; t++)
        nlp_add_applied(nlp, t, qp->offset, constraints);
    nlp_add_hessian_product(nlp, qp->offset, qp->hessian_offset);
    return cblas_ddot(count, qp->offset, 1, qp->gradient, 1) +
           cblas_ddot(count, qp->offset, 1, qp->hessian_offset, 1) / 2;
}

double quadratic_step_norm(const Nlp *nlp) {
    return nlp->kernels
        ->norms(nlp->qp->offset, nlp->inverse_constraint_scale, nlp->program->terms[TERM_PATH].offset)
        .max;
}
