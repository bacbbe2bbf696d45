#include "nlp/nlp.h"

#include <string.h>

#include "base/numbers.h"
#include "nlp/quadratic.h"

/* Of a variable's scale. Without it, a state that must sit on its bound would leave no interior. Controls get
 * none: they are free to keep inside, and must never be outside. */
static const double BOUND_SLACK = 1e-9;

static const double FIRM_PRICE = 1000; /* times the whole cost's scale */

static void prepare_term(Arena *arena, const Program *program, const Term *term, TermWork *work) {
    const Map *map = term->map;
    work->first_lane = term->first_node / LANE_BLOCK * LANE_BLOCK;
    const int skipped = term->first_node - work->first_lane, results = map_derivative_outputs(map);
    work->lanes = round_up(skipped + term->nodes, LANE_BLOCK);

    work->inputs = NEW(arena, double *, map_derivative_inputs(map));
    for (int i = map->shape.variables; i < map->shape.inputs; i++)
        work->inputs[i] = program->data[i - map->shape.variables] + work->first_lane;
    const size_t lanes = (size_t)(program->stride - work->first_lane); /* every row reaches the last node */
    rows_list(work->inputs + map->shape.inputs, NEW(arena, double, map->outputs *lanes), map->outputs, lanes);

    double *block = NEW(arena, double, results *lanes), **visible = NEW(arena, double *, results);
    work->outputs = NEW(arena, double *, results);
    rows_list(work->outputs, block, results, lanes);
    rows_list(visible, block + skipped, results, lanes);
    work->values = visible;
    work->jacobian = work->values + map->outputs;
    work->hessian = work->jacobian + map->jacobian.count;
}

static void widen(Nlp *nlp, int first, int end) {
    for (int i = first; i < end; i++) {
        const double slack = nlp->lower[i] < nlp->upper[i] ? BOUND_SLACK * nlp->scale[i] : 0;
        nlp->lower[i] -= slack;
        nlp->upper[i] += slack;
    }
}

void nlp_take_bounds(Nlp *nlp) {
    const Program *program = nlp->program;
    memcpy(nlp->lower, program->lower, (size_t)program->variable_count * sizeof(double));
    memcpy(nlp->upper, program->upper, (size_t)program->variable_count * sizeof(double));
    widen(nlp, 0, program->states * program->stride);
    widen(nlp, program->first_value, program->variable_count);
}

/* To one who seeks the least violation, a soft constraint is next to free. */
static double price_of(const Nlp *nlp, int constraint) {
    const double penalty = nlp->program->penalty ? nlp->program->penalty[constraint] : 0;
    if (nlp->elasticity.weight > 0)
        return (penalty > 0 ? 1e-3 : 1) * nlp->elasticity.weight * nlp->inverse_constraint_scale[constraint];
    return penalty == PENALTY_ELASTIC ? nlp->elastic_weight * nlp->inverse_constraint_scale[constraint]
                                      : penalty;
}

void nlp_take_scales(Nlp *nlp) {
    const Program *program = nlp->program;
    const size_t bytes = (size_t)program->variable_count * sizeof(double);
    memcpy(nlp->scale, program->scale, bytes);
    for (const Term *term = program->terms; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const bool step = term == &program->terms[TERM_STEP];
            const double scale =
                program->scale[step ? term_row(term, i) : program_value_row(program, term, i)];
            row_fill(nlp->constraint_scale + term_row(term, i), term->nodes, scale);
            row_fill(nlp->inverse_constraint_scale + term_row(term, i), term->nodes, 1 / scale);
        }
    const SlackGroup excess = nlp->slacks[1];
    nlp->price_sum = 0;
    for (int i = 0; i < excess.count; i++) {
        const double scale = nlp->constraint_scale[excess.constraint + i],
                     price = price_of(nlp, excess.constraint + i);
        for (int at = i; at < 2 * excess.count; at += excess.count) {
            nlp->scale[excess.variable + at] = scale > 0 ? scale : 1;
            nlp->upper[excess.variable + at] = price > 0 ? INFINITY : 0;
            nlp->prices[at] = price;
        }
        nlp->price_sum += 2 * price * scale;
    }
}

void nlp_take_cost_scale(Nlp *nlp, double cost_scale) {
    nlp->elastic_weight = FIRM_PRICE * cost_scale * nlp->program->stages;
    nlp_take_scales(nlp);
}

Nlp *nlp_create(Arena *arena, const Program *program, const Elasticity *elasticity) {
    const int m = program->constraint_count, elastic = nlp_elastic_count(program, elasticity);
    const int own = program->variable_count, n = own + 2 * elastic, first_value = program->first_value;
    Nlp *nlp = NEW(arena, Nlp, 1);
    *nlp = (Nlp){.program = program,
                 .kernels = SIMD_SELECT(nlp_kernels),
                 .variable_count = n,
                 .constraint_count = m,
                 .lower = NEW(arena, double, n),
                 .upper = NEW(arena, double, n),
                 .slacks = {{first_value, m - (own - first_value), own - first_value, -1},
                            {own, m - elastic, elastic, -1},
                            {own + elastic, m - elastic, elastic, 1}},
                 .slack_count = elastic > 0 ? 3 : 1,
                 .elasticity = elasticity ? *elasticity : (Elasticity){m - elastic, 0},
                 .scale = RESERVE(arena, double, n),
                 .constraint_scale = NEW(arena, double, m),
                 .inverse_constraint_scale = NEW(arena, double, m),
                 .growth = 1,
                 .elastic_weight = 1,
                 .prices = NEW(arena, double, 2 * elastic),
                 .cost_gradient = NEW(arena, double, n),
                 .lagrangian_gradient = NEW(arena, double, n)};
    nlp_take_scales(nlp);
    nlp_take_bounds(nlp);
    for (int t = 0; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            prepare_term(arena, program, &program->terms[t], &nlp->work[t]);
    return nlp;
}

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
    const double paid =
        nlp->kernels->norms(w + program->variable_count, nlp->prices, 2 * nlp->slacks[1].count).sum;
    return nlp->elasticity.weight > 0 ? paid : cost + paid;
}

double nlp_evaluate(Nlp *nlp, const double *w, double *constraints) {
    if (quadratic_is_ready(nlp->model)) {
        const double cost = collect_values(nlp, w, constraints);
        return cost + quadratic_extrapolate(nlp, w, constraints);
    }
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

static void push_inside(const Nlp *nlp, double *w, int first, int end, double share) {
    VECTORIZE()
    for (int i = first; i < end; i++) {
        const double margin = share * lesser(nlp->scale[i], nlp->upper[i] - nlp->lower[i]);
        w[i] = clamp(w[i], nlp->lower[i] + margin, nlp->upper[i] - margin);
    }
}

static void push_rows_inside(const Nlp *nlp, double *w, double share) {
    const Program *program = nlp->program;
    for (int row = 0, first = 0; first < program->first_value; row++, first += program->stride)
        push_inside(nlp, w, first, first + program_row_nodes(program, row), share);
}

void nlp_clamp(const Nlp *nlp, double *w) {
    push_rows_inside(nlp, w, 0);
    push_inside(nlp, w, nlp->program->first_value, nlp->program->variable_count, 0);
}

void nlp_start_inside(Nlp *nlp, double *w, double share, double *constraints) {
    const SlackGroup values = nlp->slacks[0];
    push_rows_inside(nlp, w, share);
    memset(w + values.variable, 0, (size_t)(nlp->variable_count - values.variable) * sizeof(double));
    if (values.count == 0)
        return;
    nlp_evaluate(nlp, w, constraints);
    memcpy(w + values.variable, constraints + values.constraint, (size_t)values.count * sizeof(double));
    push_inside(nlp, w, values.variable, values.variable + values.count, share);
}

static void differentiate_term(const Nlp *nlp, int t, const double *w, double cost_weight,
                               const double *multipliers) {
    const Term *term = &nlp->program->terms[t];
    const TermWork *work = &nlp->work[t];
    Rows weights = work->inputs + term->map->shape.inputs;
    for (int i = 0; i < term->constraints; i++)
        memcpy(weights[i] + (term->first_node - work->first_lane), multipliers + term_row(term, i),
               (size_t)term->nodes * sizeof(double));
    if (weights[term->constraints][0] != cost_weight)
        row_fill(weights[term->constraints], work->lanes, cost_weight);
    point_inputs(nlp, work, w);
    kernel_run(term->map->differentiate, work->inputs, work->outputs, work->lanes);

    const Pattern *jacobian = &term->map->jacobian;
    for (int i = jacobian->count - 1;
         cost_weight != 0 && i >= 0 && jacobian->items[i].row == term->constraints; i--) {
        double *total =
            program_row(nlp->program, nlp->cost_gradient, jacobian->items[i].column) + term->first_node;
        nlp->kernels->combine(total, total, 1, work->jacobian[i], term->nodes);
    }
}

double nlp_differentiate(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                         double *constraints) {
    const Program *program = nlp->program;
    const size_t own = (size_t)program->variable_count, n = (size_t)nlp->variable_count;
    double cost;
    if (quadratic_is_ready(nlp->model)) {
        cost = nlp_evaluate(nlp, w, constraints);
        quadratic_gradient(nlp);
    } else {
        memset(nlp->cost_gradient, 0, own * sizeof(double));
        for (int t = 0; t < TERM_COUNT; t++)
            if (program->terms[t].map)
                differentiate_term(nlp, t, w, nlp->elasticity.weight > 0 ? 0 : cost_weight, multipliers);
        cost = collect_values(nlp, w, constraints);
        if (nlp->model)
            quadratic_record(nlp, w);
    }
    memcpy(nlp->cost_gradient + own, nlp->prices, (n - own) * sizeof(double));

    memcpy(nlp->lagrangian_gradient, nlp->cost_gradient, n * sizeof(double));
    nlp_add_transposed_product(nlp, multipliers, nlp->lagrangian_gradient);
    return cost;
}
