#include "nlp/scaling.h"

#include <float.h>

#include "base/numbers.h"
#include "base/row_measures.h"
#include "nlp/extents.h"
#include "nlp/first_scales.h"

/* As NOISE_FRACTION, for the cost's scale: 100 times the solvers' tolerance. */
static const double COST_NOISE_FRACTION = 1e-6;
/* A round choice: of the largest force on a state, what counts as its range if the forces cancel. */
static const double BALANCED_FRACTION = 1e-3;
/* A node has a scale of its own where a constraint varies by less than this of its row's. Ordinary rows do
 * not. */
static const double LOCAL_FRACTION = 0.03;
/* A cost this far below its scale is scaled again. It trades further solves against lost digits. */
static const double OVERSIZED = 300;

static double scale_of(const Program *program, int row) {
    return *program_row(program, program->scale, row);
}

static void set_scale(const Program *program, int row, double scale) {
    row_fill(program_row(program, program->scale, row), program->stride, scale);
}

/* The mean change of a term's output at a node, when its variables change by their scales. */
static double variation(const Nlp *nlp, int t, int output) {
    const Term *term = &nlp->program->terms[t];
    const Pattern *jacobian = &term->map->jacobian;
    double total = 0;
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].row == output)
            total += row_mean_magnitude(nlp->work[t].jacobian[i], term->nodes) *
                     scale_of(nlp->program, jacobian->items[i].column);
    return total;
}

static double constraint_scale(const Nlp *nlp, int t, int constraint) {
    const Program *program = nlp->program;
    const Term *term = &program->terms[t];
    const double *values = nlp->work[t].values[constraint];
    const int first = program_value_row(program, term, constraint);
    double excess = 0;
    for (int k = 0; k < term->nodes; k++)
        excess += fabs(values[k] - clamp(values[k], program->lower[first + k], program->upper[first + k]));
    double scale = greater(isfinite(excess) ? excess / term->nodes : 0, variation(nlp, t, constraint));
    if (scale == 0)
        scale = bound_distance(program, first, values[0]);
    scale = greater(ROUNDING_FRACTION * row_mean_magnitude(values, term->nodes), scale);
    return scale > 0 ? scale : 1;
}

/* A row's scale comes from the whole motion, and may dwarf what matters near its limit, as for a small
 * obstacle on a long path. So a node where the constraint varies far less, and is that near its limit, gets a
 * scale of its own. */
static void scale_nodes(const Nlp *nlp, int constraint) {
    const Program *program = nlp->program;
    const Term *term = &program->terms[TERM_PATH];
    const TermWork *work = &nlp->work[TERM_PATH];
    const Pattern *jacobian = &term->map->jacobian;
    for (int k = 0, at = program_value_row(program, term, constraint); k < term->nodes; k++, at++) {
        const double value = work->values[constraint][k];
        double local = bound_distance(program, at, value) + ROUNDING_FRACTION * fabs(value);
        for (int i = 0; i < jacobian->count && local < LOCAL_FRACTION * program->scale[at]; i++)
            if (jacobian->items[i].row == constraint)
                local += fabs(work->jacobian[i][k]) * scale_of(program, jacobian->items[i].column);
        if (local > 0)
            program->scale[at] = lesser(local / LOCAL_FRACTION, program->scale[at]);
    }
}

static void scale_constraints(const Nlp *nlp) {
    const Program *program = nlp->program;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < program->terms[t].constraints; i++)
            row_fill(program->scale + program_value_row(program, &program->terms[t], i),
                     program->terms[t].nodes, constraint_scale(nlp, t, i));
    for (int i = 0; i < program->terms[TERM_PATH].constraints; i++)
        scale_nodes(nlp, i);
}

/* Needs the derivatives of the cost alone. */
static double scale_cost(const Nlp *nlp) {
    const Program *program = nlp->program;
    double total = 0;
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        if (!term->map)
            continue;
        double change = variation(nlp, t, term->constraints);
        for (int i = 0; i < term->map->hessian.count; i++) {
            const Entry entry = term->map->hessian.items[i];
            if (entry.row == entry.column)
                change += TYPICAL_FRACTION / 2 * row_mean_magnitude(nlp->work[t].hessian[i], term->nodes) *
                          square(scale_of(program, entry.row));
        }
        total += change * term->nodes;
    }
    return total > 0 && total < INFINITY ? total / program->stages : 1;
}

static void differentiate_cost(Arena *arena, Nlp *nlp, const double *w) {
    nlp_differentiate(nlp, w, 1, NEW(arena, double, nlp->constraint_count),
                      NEW(arena, double, nlp->constraint_count));
}

double scaling_estimate(Arena *arena, Nlp *nlp, const double *w) {
    const ArenaMark mark = arena_mark(arena);
    differentiate_cost(arena, nlp, w);
    const Program *program = nlp->program;
    if (program->first_scales[0] == 0)
        first_scales_estimate(arena, nlp, w);
    for (int row = 0; row < program->states + program->controls; row++)
        set_scale(program, row, greater(variable_extent(program, w, row), program->first_scales[row]));
    scale_constraints(nlp);
    nlp_take_scales(nlp);
    nlp_take_bounds(nlp);
    arena_rewind(arena, mark);
    return nlp->elasticity.weight > 0 ? 1 : scale_cost(nlp);
}

/* The furthest that some variables have moved since the solve began. */
static double travel(const Nlp *nlp, const double *w, int first, int count) {
    double most = 0;
    for (int i = first; i < first + count; i++)
        most = greater(fabs(w[i] - nlp->origin[i]), most);
    return most;
}

double scaling_travel(const Nlp *nlp, const double *w) {
    double most = 0;
    VECTORIZE(reduction(max : most))
    for (int i = 0; i < nlp->variable_count; i++)
        most = greater(nlp->lower[i] < nlp->upper[i] ? fabs(w[i] - nlp->origin[i]) / nlp->scale[i] : 0, most);
    return most;
}

double scaling_growth(const Program *program) {
    double most = 1;
    for (int row = 0; row < program->states + program->controls; row++)
        most = greater(scale_of(program, row) / program->first_scales[row], most);
    return most;
}

/* Whether a constraint compares a state with its frozen copy. */
static bool has_copy(const Program *program, const Term *term, int constraint) {
    const Pattern *jacobian = &term->map->jacobian;
    for (const Entry *entry = jacobian->items; entry < jacobian->items + jacobian->count; entry++)
        if (entry->row == constraint && variable_original(program, entry->column) != entry->column)
            return true;
    return false;
}

double scaling_grow(Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    double most = 1;
    for (int row = 0; row < program->states + program->controls; row++) {
        const double moved = travel(nlp, w, row * program->stride, program_row_nodes(program, row));
        most = greater(most, moved / scale_of(program, row));
        set_scale(program, row, greater(moved, scale_of(program, row)));
    }
    for (const Term *term = &program->terms[TERM_PATH]; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const int row = program_value_row(program, term, i);
            double scale = row_largest(program->scale + row, term->nodes);
            if (has_copy(program, term, i)) /* its value is fixed, so it shows no travel */
                scale = greater(variation(nlp, (int)(term - program->terms), i), scale);
            for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
                scale = greater(
                    travel(nlp, w, group->variable + term_row(term, i) - group->constraint, term->nodes),
                    scale);
            row_fill(program->scale + row, term->nodes, scale);
        }
    nlp_take_scales(nlp);
    return nlp->growth *= most;
}

double scaling_state_scale(const Program *program, const double *w, int state) {
    /* A state that a varying load moves only between the nodes shows no range at them. */
    const double push = program->pushes[state];
    const bool balanced = variable_motion(program, w, state) < BALANCED_FRACTION * ROUNDING_FRACTION * push;
    /* A decay from 1 to a half is as much a motion of size 1 as a decay to 0 is. */
    const double moved = greater(variable_extent(program, w, state), balanced ? BALANCED_FRACTION * push : 0);
    return greater(clamp(variable_magnitude(program, w, state), moved, 2 * moved),
                   NOISE_FRACTION * scale_of(program, state));
}

double scaling_cost_size(const Nlp *nlp) {
    const double change = nlp->kernels->norms(nlp->cost_gradient, nlp->scale, nlp->program->first_value).sum;
    return lesser(change, nlp->cost_magnitude) / nlp->program->stages;
}

double scaling_slope_rounding(const Nlp *nlp) {
    const Program *program = nlp->program;
    double total = 0;
    for (int t = 0; t < TERM_COUNT && nlp->far_from_zero; t++)
        for (int i = 0; program->terms[t].map && i < program->terms[t].map->hessian.count; i++) {
            const Entry entry = program->terms[t].map->hessian.items[i];
            total += row_largest(nlp->work[t].hessian[i], program->terms[t].nodes) *
                     (fabs(*program_row(program, nlp->origin, entry.row)) * scale_of(program, entry.column) +
                      fabs(*program_row(program, nlp->origin, entry.column)) * scale_of(program, entry.row));
        }
    return isfinite(total) ? DBL_EPSILON * total : 0;
}

static bool is_oversized(const Program *program, const double *w) {
    for (int i = 0; i < program->states; i++)
        if (variable_extent(program, w, i) < 10 * NOISE_FRACTION * scale_of(program, i))
            return true;
    return false;
}

/* Shrinks the scales to a solution's. A state that is nearly zero may be only the rounding error of what
 * drives it, so it keeps the scale that it could reach. A control that is nearly zero may be needed in the
 * next solve, so it shrinks by at most NOISE_FRACTION at a time. So does a state that nothing has moved, if
 * the cost is `cheap`: far below its scale, which that state's may have inflated. */
static void shrink(Arena *arena, Nlp *nlp, const double *w, bool cheap) {
    const Program *program = nlp->program;
    const int count = program->states + program->controls;
    differentiate_cost(arena, nlp, w);
    const double *gains = step_mean_gains(arena, nlp);
    measure_pushes(arena, program, w, gains);
    double *actual = NEW(arena, double, count);
    for (int row = 0; row < count; row++)
        actual[row] = variable_extent(program, w, row);
    for (int row = program->states; row < count; row++)
        actual[row] = steady_control_scale(program, w, gains, actual, row);
    for (int row = 0; row < count; row++) {
        const double moved = row < program->states ? state_reach(nlp, w, gains, actual, row) : 0;
        const bool gradually = row >= program->states || (cheap && moved + actual[row] == 0);
        const double scale =
            greater(gradually ? NOISE_FRACTION * scale_of(program, row) : moved, actual[row]);
        if (scale > 1e-100 && scale < scale_of(program, row))
            set_scale(program, row, scale);
    }
    scale_constraints(nlp);
    nlp_take_scales(nlp);
}

void scaling_shrink(Arena *arena, Nlp *nlp, const double *w) {
    const ArenaMark mark = arena_mark(arena);
    if (is_oversized(nlp->program, w))
        shrink(arena, nlp, w, false);
    arena_rewind(arena, mark);
}

bool scaling_tighten(Arena *arena, Nlp *nlp, const double *w, double tolerance, double least_cost_scale,
                     double *cost_scale) {
    const Program *program = nlp->program;
    const ArenaMark mark = arena_mark(arena);
    double *constraints = NEW(arena, double, nlp->constraint_count);
    nlp_evaluate(nlp, w, constraints);
    const bool cheap = scaling_cost_size(nlp) < *cost_scale / OVERSIZED;
    if (cheap || is_oversized(program, w))
        shrink(arena, nlp, w, cheap);

    bool loose = nlp->kernels->norms(constraints, nlp->inverse_constraint_scale, nlp->constraint_count).max >
                 10 * tolerance;
    for (int i = 0; i < program->states; i++)
        if (row_largest(program_row(program, constraints, i), program->stages) >
            10 * tolerance * scaling_state_scale(program, w, i)) {
            set_scale(program, i, scaling_state_scale(program, w, i));
            loose = true;
        }
    const double scale = cheap ? greater(greater(10 * scaling_cost_size(nlp), least_cost_scale),
                                         COST_NOISE_FRACTION * scale_cost(nlp))
                               : *cost_scale;
    if (scale < *cost_scale / 10) {
        *cost_scale = scale;
        loose = true;
    }
    arena_rewind(arena, mark);
    return loose;
}
