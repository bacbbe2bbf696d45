#include "nlp/products.h"

#include <string.h>

static void multiply_jacobian(const Nlp *nlp, int t, bool transposed, const double *operand, double *total) {
    const Term *term = &nlp->program->terms[t];
    for (int i = 0; term->map && i < term->map->jacobian.count; i++) {
        const Entry entry = term->map->jacobian.items[i];
        if (entry.row == term->constraints)
            break;
        const int variable = entry.column * nlp->program->stride + term->first_node,
                  row = term_row(term, entry.row);
        nlp->kernels->add_product(total + (transposed ? variable : row), nlp->work[t].jacobian[i],
                                  operand + (transposed ? row : variable), term->nodes);
    }
}

void nlp_add_transposed(const Nlp *nlp, int term, const double *weights, double *total) {
    multiply_jacobian(nlp, term, true, weights, total);
}

void nlp_add_applied(const Nlp *nlp, int term, const double *step, double *total) {
    multiply_jacobian(nlp, term, false, step, total);
}

void nlp_add_transposed_product(const Nlp *nlp, const double *weights, double *total) {
    const Program *program = nlp->program;
    for (int t = 0; t < TERM_COUNT; t++)
        nlp_add_transposed(nlp, t, weights, total);
    /* Each weight also acts on the next state. Rows end in a spare lane, so this can run across them. */
    nlp->kernels->combine(total + 1, total + 1, -1, weights, program->states * program->stride - 1);
    for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
        nlp->kernels->combine(total + group->variable, total + group->variable, group->sign,
                              weights + group->constraint, group->count);
}

void nlp_add_jacobian_product(const Nlp *nlp, const double *step, double *total) {
    const Program *program = nlp->program;
    for (int t = 0; t < TERM_COUNT; t++)
        nlp_add_applied(nlp, t, step, total);
    for (int i = 0; i < program->states; i++) {
        double *row = program_row(program, total, i);
        nlp->kernels->combine(row, row, -1, program_row(program, step, i) + 1, program->stages);
    }
    for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
        nlp->kernels->combine(total + group->constraint, total + group->constraint, group->sign,
                              step + group->variable, group->count);
}

typedef void AddProduct(double *total, const double *entries, const double *operand, int count);

static void multiply_hessian(const Nlp *nlp, AddProduct *add, const double *operand, double *total) {
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &nlp->program->terms[t];
        for (int i = 0; term->map && i < term->map->hessian.count; i++) {
            const Entry entry = term->map->hessian.items[i];
            const int row = entry.row * nlp->program->stride + term->first_node,
                      column = entry.column * nlp->program->stride + term->first_node;
            add(total + row, nlp->work[t].hessian[i], operand + column, term->nodes);
            if (row != column)
                add(total + column, nlp->work[t].hessian[i], operand + row, term->nodes);
        }
    }
}

void nlp_add_hessian_product(const Nlp *nlp, const double *step, double *total) {
    multiply_hessian(nlp, nlp->kernels->add_product, step, total);
}

static void add_magnitudes(double *total, const double *entries, const double *operand, int count) {
    for (int k = 0; k < count; k++)
        total[k] += operand[k] > 0 ? fabs(entries[k]) * operand[k] : 0;
}

void nlp_bound_hessian(const Nlp *nlp, const double *scale, double *diagonal) {
    memset(diagonal, 0, (size_t)nlp->variable_count * sizeof(double));
    multiply_hessian(nlp, add_magnitudes, scale, diagonal);
    for (int i = 0; i < nlp->variable_count; i++)
        diagonal[i] = scale[i] > 0 ? diagonal[i] / scale[i] : 0;
}
