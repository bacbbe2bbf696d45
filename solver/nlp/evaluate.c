#include "nlp/evaluate.h"

#include <string.h>

#include "base/numbers.h"

/* Of a Hessian, as for 32 variables. A smaller one costs about as little as the rest of an iteration. */
enum { COSTLY_ENTRIES = 500 };

static void point_inputs(const Nlp *nlp, const TermWork *work, const double *w) {
    const Program *program = nlp->program;
    rows_list(work->inputs, w + work->first_lane, program->states + program->controls,
              (size_t)program->stride);
}

static double collect_values(Nlp *nlp, const double *w, double *constraints) {
    const Program *program = nlp->program;
    double cost = 0, magnitude = 0;
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        for (int i = 0; i < term->constraints; i++) {
            const double *target =
                t == TERM_STEP ? program_row(program, w, i) + 1 : w + program_value_row(program, term, i);
            nlp->kernels->combine(constraints + term_row(term, i), nlp->work[t].values[i], -1, target,
                                  term->nodes);
        }
        const double *costs = term->map ? nlp->work[t].values[term->constraints] : NULL;
        VECTORIZE(reduction(+ : cost, magnitude))
        for (int k = 0; k < (costs ? term->nodes : 0); k++) {
            cost += costs[k];
            magnitude += fabs(costs[k]);
        }
    }
    nlp->cost_magnitude = magnitude;
    for (const SlackGroup *group = nlp->slacks + 1; group < nlp->slacks + nlp->slack_count; group++)
        nlp->kernels->combine(constraints + group->constraint, constraints + group->constraint, group->sign,
                              w + group->variable, group->count);
    const double penalty =
        nlp->kernels->norms(w + program->variable_count, nlp->elastic_weights, 2 * nlp->slacks[1].count).sum;
    return nlp->elasticity.weight > 0 ? penalty : cost + penalty;
}

double nlp_evaluate(Nlp *nlp, const double *w, double *constraints) {
    for (int t = 0; t < TERM_COUNT; t++) {
        const Map *map = nlp->program->terms[t].map;
        const TermWork *work = &nlp->work[t];
        if (map) {
            point_inputs(nlp, work, w);
            kernel_run(map->evaluate, work->inputs, work->outputs, work->lanes);
        }
    }
    return collect_values(nlp, w, constraints);
}

static void push_inside(const Nlp *nlp, double *w, int first, int end, double fraction) {
    VECTORIZE()
    for (int i = first; i < end; i++) {
        const double margin = fraction * lesser(nlp->scale[i], nlp->upper[i] - nlp->lower[i]);
        w[i] = clamp(w[i], nlp->lower[i] + margin, nlp->upper[i] - margin);
    }
}

static void push_rows_inside(const Nlp *nlp, double *w, double fraction) {
    const Program *program = nlp->program;
    for (int row = 0, first = 0; first < program->first_value; row++, first += program->stride)
        push_inside(nlp, w, first, first + program_row_nodes(program, row), fraction);
}

void nlp_clamp(const Nlp *nlp, double *w) {
    push_rows_inside(nlp, w, 0);
    push_inside(nlp, w, nlp->program->first_value, nlp->program->variable_count, 0);
}

void nlp_start_inside(Nlp *nlp, double *w, double fraction, double *constraints) {
    const SlackGroup values = nlp->slacks[0];
    push_rows_inside(nlp, w, fraction);
    memset(w + values.variable, 0, (size_t)(nlp->variable_count - values.variable) * sizeof(double));
    if (values.count == 0)
        return;
    nlp_evaluate(nlp, w, constraints);
    memcpy(w + values.variable, constraints + values.constraint, (size_t)values.count * sizeof(double));
    push_inside(nlp, w, values.variable, values.variable + values.count, fraction);
}

static void differentiate_term(const Nlp *nlp, int t, const double *w, double cost_weight,
                               const double *multipliers, bool lazy) {
    const Term *term = &nlp->program->terms[t];
    const TermWork *work = &nlp->work[t];
    Rows weights = work->inputs + term->map->shape.inputs;
    for (int i = 0; i < term->constraints; i++)
        memcpy(weights[i] + (term->first_node - work->first_lane), multipliers + term_row(term, i),
               (size_t)term->nodes * sizeof(double));
    if (weights[term->constraints][0] != cost_weight)
        row_fill(weights[term->constraints], work->lanes, cost_weight);
    point_inputs(nlp, work, w);
    kernel_run(lazy ? map_linearizer(term->map) : term->map->differentiate, work->inputs, work->outputs,
               work->lanes);

    const Pattern *jacobian = &term->map->jacobian;
    for (int i = jacobian->count - 1;
         cost_weight != 0 && i >= 0 && jacobian->items[i].row == term->constraints; i--) {
        double *total =
            program_row(nlp->program, nlp->cost_gradient, jacobian->items[i].column) + term->first_node;
        nlp->kernels->combine(total, total, 1, work->jacobian[i], term->nodes);
    }
}

static double expand(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                     double *constraints, bool lazy) {
    const Program *program = nlp->program;
    row_clear(nlp->cost_gradient, (size_t)program->variable_count);
    for (int t = 0; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            differentiate_term(nlp, t, w, nlp->elasticity.weight > 0 ? 0 : cost_weight, multipliers, lazy);
    return collect_values(nlp, w, constraints);
}

double nlp_expand(Nlp *nlp, const double *w, const double *multipliers, double *constraints) {
    return expand(nlp, w, 1, multipliers, constraints, false);
}

static double differentiate(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                            double *constraints, bool lazy) {
    const size_t own = (size_t)nlp->program->variable_count, n = (size_t)nlp->variable_count;
    const double cost = expand(nlp, w, cost_weight, multipliers, constraints, lazy);
    memcpy(nlp->cost_gradient + own, nlp->elastic_weights, (n - own) * sizeof(double));
    memcpy(nlp->lagrangian_gradient, nlp->cost_gradient, n * sizeof(double));
    nlp_add_transposed_product(nlp, multipliers, nlp->lagrangian_gradient);
    return cost;
}

double nlp_differentiate(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                         double *constraints) {
    return differentiate(nlp, w, cost_weight, multipliers, constraints, false);
}

double nlp_linearize(Nlp *nlp, const double *w, const double *multipliers, double *constraints) {
    return differentiate(nlp, w, 1, multipliers, constraints, true);
}

bool nlp_has_costly_hessian(const Nlp *nlp) {
    for (const Term *term = nlp->program->terms; term < nlp->program->terms + TERM_COUNT; term++)
        if (term->map && term->map->linearize.run && term->map->hessian.count >= COSTLY_ENTRIES)
            return true;
    return false;
}
