#include "nlp/scaling.h"

#include <string.h>

#include "base/numbers.h"

/* Of an estimated scale, the least fraction that counts as more than noise: 100 to 1,000 times the solvers'
 * tolerance of 1e-8, so that what is scaled by it keeps some digits. */
static const double NOISE_FRACTION = 1e-5, COST_NOISE_FRACTION = 1e-6;
static const double TYPICAL_FRACTION = 0.2; /* a variable's mean over its largest; only the order matters */
/* A cost this far below its scale is scaled again. It trades further solves against lost digits. */
static const double OVERSIZED = 300;

static double largest(const double *values, int count) {
    double most = 0;
    for (int k = 0; k < count; k++)
        most = greater(fabs(values[k]), most);
    return most;
}

static double mean_magnitude(const double *values, int count) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int k = 0; k < count; k++)
        sum += fabs(values[k]);
    return isfinite(sum) ? sum / count : 0;
}

static double row_magnitude(const Program *program, const double *w, int row) {
    return largest(program_row(program, w, row), program_row_nodes(program, row));
}

static double scale_of(const Program *program, int row) {
    return *program_row(program, program->scale, row);
}

static double least_scale(const Program *program, int row) {
    return program->least_scales && row < program->states ? program->least_scales[row] : 0;
}

static void set_scale(const Program *program, int row, double scale) {
    row_fill(program_row(program, program->scale, row), program->stride, scale);
}

/* The most that the bounds allow, or infinity. A state's first and last may be special. */
static double bound_magnitude(const Program *program, int row) {
    const int node = program->stages / 2 + (row < program->states && program->stages == 1);
    const double most = greater(fabs(program_row(program, program->lower, row)[node]),
                                fabs(program_row(program, program->upper, row)[node]));
    return most < NO_REAL_BOUND ? most : INFINITY;
}

/* How far a state could move over the horizon, pushed by the variables that have scales so far. */
static double reach(const Nlp *nlp, const double *w, const double *gains, const double *scales, int state) {
    const Program *program = nlp->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    const double *x = program_row(program, w, state), *next = nlp->work[TERM_STEP].values[state];
    double drive = 0, decay = 1;
    for (int k = 0; k < program->stages; k++)
        drive += fabs(next[k] - x[k]) / program->stages;
    drive = isfinite(drive) ? drive : 0;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        if (entry.row == state && entry.column == state)
            decay = fabs(1 - gains[i]);
        else if (entry.row == state)
            drive += TYPICAL_FRACTION * gains[i] * scales[entry.column];
    }
    return drive / greater(decay, 1.0 / program->stages);
}

/* For a control without bounds or a guess: the scale at which it moves some state by that state's scale. */
static double useful_control(const Program *program, const double *gains, const double *scales, int control) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double scale = INFINITY;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        if (entry.column == control && entry.row < program->states && gains[i] > 0 && scales[entry.row] > 0)
            scale = lesser(scale, scales[entry.row] / (gains[i] * program->stages));
    }
    return scale < INFINITY ? scale : 0;
}

/* Per entry of the step's Jacobian, its mean magnitude. */
static double *mean_gains(Arena *arena, const Nlp *nlp) {
    const int count = nlp->program->terms[TERM_STEP].map->jacobian.count;
    double *gains = NEW(arena, double, count);
    for (int i = 0; i < count; i++)
        gains[i] = mean_magnitude(nlp->work[TERM_STEP].jacobian[i], nlp->program->stages);
    return gains;
}

static void scale_variables(Arena *arena, const Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    const int n = program->states, count = n + program->controls;
    const double *gains = mean_gains(arena, nlp);
    double *given = NEW(arena, double, count);
    for (int row = 0; row < count; row++) {
        const double bound = bound_magnitude(program, row);
        given[row] = row >= n && bound < INFINITY
                         ? bound
                         : greater(row_magnitude(program, w, row), least_scale(program, row));
    }

    /* Later rounds reach what only other unknown variables drive. A state gets its scale once, or scales
     * would feed on one another. */
    double *known = COPY(arena, double, given, count), *scales = COPY(arena, double, given, count);
    for (int round = 0; round < 3; round++) {
        for (int row = 0; row < count; row++)
            if (row < n && (round == 0 || known[row] == 0))
                scales[row] = greater(
                    given[row], lesser(reach(nlp, w, gains, known, row), bound_magnitude(program, row)));
            else if (row >= n && given[row] == 0)
                scales[row] = useful_control(program, gains, known, row);
        memcpy(known, scales, (size_t)count * sizeof(double));
    }
    for (int row = 0; row < count; row++) {
        const double bound = bound_magnitude(program, row);
        program->first_scales[row] = scales[row] > 0                 ? scales[row]
                                     : bound > 0 && bound < INFINITY ? bound
                                                                     : 1;
    }
}

/* The mean change of a term's output at a node, when its variables change by their scales. */
static double variation(const Nlp *nlp, int t, int output) {
    const Term *term = &nlp->program->terms[t];
    const Pattern *jacobian = &term->map->jacobian;
    double total = 0;
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].row == output)
            total += mean_magnitude(nlp->work[t].jacobian[i], term->nodes) *
                     scale_of(nlp->program, jacobian->items[i].column);
    return total;
}

static void scale_constraints(const Nlp *nlp) {
    const Program *program = nlp->program;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < program->terms[t].constraints; i++) {
            const Term *term = &program->terms[t];
            const double scale =
                greater(variation(nlp, t, i), mean_magnitude(nlp->work[t].values[i], term->nodes));
            row_fill(program->scale + program_value_row(program, term, i), term->nodes,
                     scale > 0 ? scale : 1);
        }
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
                change += TYPICAL_FRACTION / 2 * mean_magnitude(nlp->work[t].hessian[i], term->nodes) *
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
        scale_variables(arena, nlp, w);
    for (int row = 0; row < program->states + program->controls; row++)
        set_scale(program, row, greater(row_magnitude(program, w, row), program->first_scales[row]));
    scale_constraints(nlp);
    nlp_take_scales(nlp);
    nlp_take_bounds(nlp);
    arena_rewind(arena, mark);
    return nlp->elasticity.weight > 0 ? 1 : scale_cost(nlp);
}

double scaling_grow(Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    double most = 1;
    for (int row = 0; row < program->states + program->controls; row++) {
        const double magnitude = row_magnitude(program, w, row);
        most = greater(most, magnitude / scale_of(program, row));
        set_scale(program, row, greater(magnitude, scale_of(program, row)));
    }
    for (const Term *term = &program->terms[TERM_PATH]; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const int row = program_value_row(program, term, i);
            double scale = program->scale[row];
            for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
                scale = greater(
                    largest(w + group->variable + term_row(term, i) - group->constraint, term->nodes), scale);
            row_fill(program->scale + row, term->nodes, scale);
        }
    nlp_take_scales(nlp);
    return nlp->growth *= most;
}

double scaling_state_scale(const Program *program, const double *w, int state) {
    return greater(row_magnitude(program, w, state),
                   greater(NOISE_FRACTION * scale_of(program, state), least_scale(program, state)));
}

static bool is_oversized(const Program *program, const double *w) {
    for (int i = 0; i < program->states; i++)
        if (greater(row_magnitude(program, w, i), least_scale(program, i)) <
            10 * NOISE_FRACTION * scale_of(program, i))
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
    const double *gains = mean_gains(arena, nlp);
    double *actual = NEW(arena, double, count);
    for (int row = 0; row < count; row++)
        actual[row] = greater(row_magnitude(program, w, row), least_scale(program, row));
    for (int row = 0; row < count; row++) {
        const double moved = row < program->states ? reach(nlp, w, gains, actual, row) : 0;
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
    const double actual_cost = nlp->cost_magnitude / program->stages;
    const bool cheap = actual_cost < *cost_scale / OVERSIZED;
    if (cheap || is_oversized(program, w))
        shrink(arena, nlp, w, cheap);

    bool loose = nlp->kernels->norms(constraints, nlp->inverse_constraint_scale, nlp->constraint_count).max >
                 10 * tolerance;
    for (int i = 0; i < program->states; i++)
        if (largest(program_row(program, constraints, i), program->stages) >
            10 * tolerance * scaling_state_scale(program, w, i)) {
            set_scale(program, i, scaling_state_scale(program, w, i));
            loose = true;
        }
    const double scale =
        cheap ? greater(greater(10 * actual_cost, least_cost_scale), COST_NOISE_FRACTION * scale_cost(nlp))
              : *cost_scale;
    if (scale < *cost_scale / 10) {
        *cost_scale = scale;
        loose = true;
    }
    arena_rewind(arena, mark);
    return loose;
}
