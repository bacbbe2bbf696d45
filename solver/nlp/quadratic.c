#include "nlp/quadratic.h"

#include <cblas.h>
#include <string.h>

Quadratic *quadratic_create(Arena *arena, const Program *program) {
    Rows rows = rows_create(arena, 4, program->first_value);
    return COPY(arena, Quadratic, (&(Quadratic){false, rows[0], rows[1], rows[2], rows[3]}), 1);
}

void quadratic_record(const Nlp *nlp, const double *w) {
    const size_t bytes = (size_t)nlp->program->first_value * sizeof(double);
    memcpy(nlp->model->origin, w, bytes);
    memcpy(nlp->model->gradient, nlp->cost_gradient, bytes);
    nlp->model->ready = true;
}

static void add_bend(const Nlp *nlp, int t) {
    const Term *term = &nlp->program->terms[t];
    const double *offset = nlp->model->offset + term->first_node;
    double *bend = nlp->model->bend + term->first_node;
    for (int i = 0; term->map && i < term->map->hessian.count; i++) {
        const int row = term->map->hessian.items[i].row * nlp->program->stride;
        const int column = term->map->hessian.items[i].column * nlp->program->stride;
        nlp->kernels->add_product(bend + row, nlp->work[t].hessian[i], offset + column, term->nodes);
        if (row != column)
            nlp->kernels->add_product(bend + column, nlp->work[t].hessian[i], offset + row, term->nodes);
    }
}

double quadratic_extrapolate(const Nlp *nlp, const double *w, double *constraints) {
    const Quadratic *model = nlp->model;
    const int count = nlp->program->first_value;
    nlp->kernels->combine(model->offset, w, -1, model->origin, count);
    memset(model->bend, 0, (size_t)count * sizeof(double));
    for (int t = 0; t < TERM_COUNT; t++) {
        nlp_add_applied(nlp, t, model->offset, constraints);
        add_bend(nlp, t);
    }
    return cblas_ddot(count, model->offset, 1, model->gradient, 1) +
           cblas_ddot(count, model->offset, 1, model->bend, 1) / 2;
}

void quadratic_gradient(const Nlp *nlp) {
    nlp->kernels->combine(nlp->cost_gradient, nlp->model->gradient, 1, nlp->model->bend,
                          nlp->program->first_value);
}

double quadratic_reach(const Nlp *nlp) {
    return nlp->kernels
        ->norms(nlp->model->offset, nlp->inverse_constraint_size, nlp->program->terms[TERM_PATH].offset)
        .max;
}
