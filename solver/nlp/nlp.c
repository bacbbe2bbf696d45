#include "nlp/nlp.h"

#include <string.h>

#include "base/numbers.h"

/* The penalty is exact only above the constraint's multiplier, and a higher one is worse conditioned. Times
 * the whole cost's scale, this is Ipopt's weight in restoration. */
static const double ELASTIC_PENALTY = 1000;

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

void nlp_set_origin(Nlp *nlp, const double *w) {
    memcpy(nlp->origin, w, (size_t)nlp->variable_count * sizeof(double));
    nlp->far_from_zero = false;
    for (int i = 0; i < nlp->program->first_value; i += nlp->program->stride)
        nlp->far_from_zero |= fabs(w[i]) > 10 * nlp->scale[i];
}

static bool has_free_values(const Program *program) {
    int count = 0;
    VECTORIZE(reduction(+ : count))
    for (int i = program->first_value; i < program->variable_count; i++)
        count += (program->lower[i] == -INFINITY) & (program->upper[i] == INFINITY);
    return count > 0;
}

void nlp_take_bounds(Nlp *nlp) {
    const Program *program = nlp->program;
    memcpy(nlp->lower, program->lower, (size_t)program->variable_count * sizeof(double));
    memcpy(nlp->upper, program->upper, (size_t)program->variable_count * sizeof(double));
    widen(nlp, 0, program->states * program->stride);
    widen(nlp, program->first_value, program->variable_count);
    nlp->has_free_values = has_free_values(program);
    const Term *end = &program->terms[TERM_END];
    for (int i = 0, at = program_value_row(program, end, 0);
         nlp->targets == TARGETS_RELEASED && i < end->constraints; i++, at++) {
        nlp->lower[at] -= nlp->released[i] ? nlp->scale[at] : 0;
        nlp->upper[at] += nlp->released[i] ? nlp->scale[at] : 0;
    }
}

/* In a feasibility problem, a soft constraint is all but ignored. */
static double penalty_weight(const Nlp *nlp, int constraint) {
    const double penalty = nlp->program->penalty ? nlp->program->penalty[constraint] : 0;
    if (nlp->elasticity.weight > 0)
        return (penalty > 0 ? 1e-3 : 1) * nlp->elasticity.weight * nlp->inverse_constraint_scale[constraint];
    return penalty == PENALTY_ELASTIC ? nlp->elastic_penalty * nlp->inverse_constraint_scale[constraint]
                                      : penalty;
}

void nlp_take_scales(Nlp *nlp) {
    const Program *program = nlp->program;
    const size_t bytes = (size_t)program->variable_count * sizeof(double);
    memcpy(nlp->scale, program->scale, bytes);
    for (const Term *term = program->terms; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const bool step = term == &program->terms[TERM_STEP];
            const double *scale =
                program->scale + (step ? term_row(term, i) : program_value_row(program, term, i));
            VECTORIZE()
            for (int k = 0; k < term->nodes; k++) {
                nlp->constraint_scale[term_row(term, i) + k] = scale[k];
                nlp->inverse_constraint_scale[term_row(term, i) + k] = 1 / scale[k];
            }
        }
    const SlackGroup excess = nlp->slacks[1];
    nlp->elastic_weight_sum = 0;
    for (int i = 0; i < excess.count; i++) {
        const double scale = nlp->constraint_scale[excess.constraint + i],
                     weight = penalty_weight(nlp, excess.constraint + i);
        for (int at = i; at < 2 * excess.count; at += excess.count) {
            nlp->scale[excess.variable + at] = scale > 0 ? scale : 1;
            nlp->upper[excess.variable + at] = weight > 0 ? INFINITY : 0;
            nlp->elastic_weights[at] = weight;
        }
        nlp->elastic_weight_sum += 2 * weight * scale;
    }
}

double nlp_elastic_penalty(const Program *program, double cost_scale) {
    return ELASTIC_PENALTY * cost_scale * program->stages;
}

void nlp_take_cost_scale(Nlp *nlp, double cost_scale) {
    nlp->elastic_penalty = nlp_elastic_penalty(nlp->program, cost_scale);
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
                 .origin = NEW(arena, double, n),
                 .released = NEW(arena, bool, program->terms[TERM_END].constraints),
                 .growth = 1,
                 .elastic_penalty = 1,
                 .elastic_weights = NEW(arena, double, 2 * elastic),
                 .cost_gradient = NEW(arena, double, n),
                 .lagrangian_gradient = NEW(arena, double, n)};
    nlp_take_scales(nlp);
    nlp_take_bounds(nlp);
    for (int t = 0; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            prepare_term(arena, program, &program->terms[t], &nlp->work[t]);
    return nlp;
}
