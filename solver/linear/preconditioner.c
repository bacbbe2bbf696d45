/* For the transitions the estimate is A D^-1 A', with A their Jacobian in the states. Undoing A is a sweep
 * along the linearised dynamics and undoing A' a sweep back, so nothing is factored, and the iterations
 * hardly grow with the stages (Rees, Dollar and Wathen 2010). The other constraints get their diagonal. That
 * fails where the dynamics are very unstable, or lie in those other constraints, as in collocation. */
#include "linear/preconditioner.h"

#include "base/numbers.h"

/* Stands in for the curvature that comes through J, which scaling makes of order 1. */
static const double LEAST_DIAGONAL = 0.3;

Preconditioner preconditioner_create(Arena *arena, const Nlp *nlp) {
    const Program *program = nlp->program;
    Preconditioner self = {.nlp = nlp,
                           .gram = gram_create(arena, nlp),
                           .diagonal = RESERVE(arena, double, nlp->variable_count),
                           .inverse = RESERVE(arena, double, nlp->variable_count + nlp->constraint_count)};
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        if (entry.row < program->states && entry.column < program->states)
            *PUSH(arena, self.couplings) =
                (StateCoupling){entry.column * program->stride, entry.row * program->stride,
                                nlp->work[TERM_STEP].jacobian[i]};
    }
    return self;
}

bool preconditioner_strengthen(Preconditioner *self) {
    const bool was_weak = !self->strong;
    self->strong = true;
    return was_weak;
}

static void estimate_diagonal(const Preconditioner *self) {
    const Nlp *nlp = self->nlp;
    const Program *program = nlp->program;
    double *inverse = self->inverse, *compliance = inverse + nlp->variable_count;
    row_clear(compliance, nlp->constraint_count);
    for (int t = TERM_PATH; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        for (int i = 0; term->map && i < term->map->jacobian.count; i++) {
            const Entry entry = term->map->jacobian.items[i];
            const double *slope = nlp->work[t].jacobian[i];
            if (entry.row < term->constraints)
                nlp->kernels->add_triple(compliance + term_row(term, entry.row), slope, slope,
                                         program_row(program, inverse, entry.column) + term->first_node,
                                         term->nodes);
        }
    }
    for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
        nlp->kernels->combine(compliance + group->constraint, compliance + group->constraint, 1,
                              inverse + group->variable, group->count);
    for (int i = 0; i < nlp->constraint_count; i++)
        compliance[i] = compliance[i] > 0 ? 1 / compliance[i] : 0;
}

void preconditioner_fit(Preconditioner *self, const Barrier *barrier, const double *curvature,
                        double cost_scale) {
    nlp_bound_hessian(self->nlp, barrier->scale, self->diagonal);
    for (int i = 0; i < barrier->count; i++) {
        self->diagonal[i] += curvature[i] + LEAST_DIAGONAL * cost_scale * square(barrier->inverse_scale[i]);
        self->inverse[i] = barrier->scale[i] > 0 ? 1 / self->diagonal[i] : 0;
    }
    self->factored = self->strong && gram_factor(self->gram, barrier->w, self->diagonal, cost_scale);
    estimate_diagonal(self);
}

/* In place. Lane k belongs to the state at node k + 1. */
static void sweep(const Preconditioner *self, double *values) {
    const Program *program = self->nlp->program;
    const StateCoupling *first = self->couplings.items, *end = first + self->couplings.count;
    for (int k = 1; k < program->stages; k++)
        for (const StateCoupling *coupling = first; coupling < end; coupling++)
            values[coupling->to + k] += coupling->gain[k] * values[coupling->from + k - 1];
    for (int i = 0; i < program->states; i++)
        for (int k = i * program->stride; k < i * program->stride + program->stages; k++)
            values[k] *= self->diagonal[k + 1];
    for (int k = program->stages - 1; k > 0; k--)
        for (const StateCoupling *coupling = first; coupling < end; coupling++)
            values[coupling->from + k - 1] += coupling->gain[k] * values[coupling->to + k];
}

void preconditioner_solve(const Preconditioner *self, const double *vector, double *result) {
    const Nlp *nlp = self->nlp;
    const int n = nlp->variable_count, count = n + nlp->constraint_count;
    row_clear(result, count);
    nlp->kernels->add_product(result, vector, self->inverse, count);
    if (self->factored) {
        gram_solve(self->gram, vector + n, result + n);
    } else {
        row_copy(result + n, vector + n, nlp->program->terms[TERM_PATH].offset);
        sweep(self, result + n);
    }
}
