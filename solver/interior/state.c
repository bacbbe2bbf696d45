#include "interior/state.h"

#include "base/names.h"
#include "base/numbers.h"

/* Well below the tolerance, so that an equality is met in one step. It is for a hundred stages or more: with
 * fewer, each control moves the end further, and the end's stiffness would drown its curvature.
 */
static const double FIRST_REGULARISATION = 1e-9;

/* A kept Hessian is renewed when the point has moved by this fraction, or after so many steps. On rods and
 * grids of 60 to 200 cells this drift cost no iterations, and 0.1 cost one. */
static const double MOST_DRIFT = 0.03;
enum { MOST_KEPT = 8 };

/* A stage's curvature is in proportion to its length, so its damping must be too, or what suits the long
 * stages would hold the short ones still. */
static void weigh_damping(const Program *program, double *damping) {
    const int stages = program->stages,
              rows = program->states + program->controls + program->terms[TERM_PATH].constraints;
    double mean = 0;
    for (int k = 0; k < stages; k++)
        mean += program->durations[k] / stages;
    for (int k = 0; k <= stages; k++) {
        const double duration = program->durations[min_int(k, stages - 1)];
        for (int row = 0; row < rows && duration > 0; row++)
            program_row(program, damping, row)[k] *= duration / mean;
    }
}

void interior_take_scales(Interior *interior) {
    const Nlp *nlp = interior->nlp;
    const Barrier *b = &interior->barrier;
    int bounds = 0, equalities = 0;
    for (int i = 0; i < b->count; i++) {
        const bool free = nlp->lower[i] < nlp->upper[i];
        b->lower[i] = free ? nlp->lower[i] : -INFINITY;
        b->upper[i] = free ? nlp->upper[i] : INFINITY;
        b->scale[i] = free ? nlp->scale[i] : 0;
        b->inverse_scale[i] = free ? 1 / nlp->scale[i] : 0;
        b->damping[i] = square(b->inverse_scale[i]);
        bounds += (b->lower[i] > -INFINITY) + (b->upper[i] < INFINITY);
    }
    for (int t = 0; t < TERM_COUNT; t++)
        equalities += nlp->program->terms[t].constraints * nlp->program->terms[t].nodes;
    if (nlp->program->durations)
        weigh_damping(nlp->program, b->damping);
    interior->bound_count = bounds;
    interior->equality_count = equalities;
}

Interior *interior_create(Arena *arena, Nlp *nlp, const NlpOptions *options) {
    Interior *interior = NEW(arena, Interior, 1);
    const int n = nlp->variable_count, m = nlp->constraint_count;
    *interior = (Interior){arena, nlp, nlp->kernels, options, newton_create(arena, nlp), .cost_scale = 1};
    interior->regularisation = FIRST_REGULARISATION * square(greater(100.0 / nlp->program->stages, 1));
    Barrier *b = &interior->barrier;
    b->count = n;
    b->origin = nlp->origin;
    double **per_variable[] = {&b->lower,
                               &b->upper,
                               &b->scale,
                               &b->inverse_scale,
                               &b->damping,
                               &b->w,
                               &b->lower_dual,
                               &b->upper_dual,
                               &b->lower_inverse,
                               &b->upper_inverse,
                               &b->lower_dual_step,
                               &b->upper_dual_step,
                               &b->step,
                               &b->lower_correction,
                               &b->upper_correction,
                               &interior->trial,
                               &interior->curvature,
                               &interior->residual};
    double **per_constraint[] = {&interior->multipliers, &interior->multiplier_step, &interior->constraints,
                                 &interior->trial_constraints, &interior->corrected_constraints};
    for (int i = 0; i < COUNT_OF(per_variable); i++)
        *per_variable[i] = NEW(arena, double, n);
    for (int i = 0; i < COUNT_OF(per_constraint); i++)
        *per_constraint[i] = NEW(arena, double, m);
    interior_take_scales(interior);
    return interior;
}

static Norms measure_violation(const Interior *interior, const double *constraints) {
    const Nlp *nlp = interior->nlp;
    return interior->kernels->norms(constraints, nlp->inverse_constraint_scale, nlp->constraint_count);
}

double interior_evaluate(const Interior *interior, const double *w, double *constraints, Norms *violation) {
    const double cost = nlp_evaluate(interior->nlp, w, constraints);
    *violation = measure_violation(interior, constraints);
    return cost;
}

void interior_differentiate(Interior *interior) {
    interior->drift = 0;
    interior->cost = nlp_differentiate(interior->nlp, interior->barrier.w, 1, interior->multipliers,
                                       interior->constraints);
    interior->violation = measure_violation(interior, interior->constraints);
}

void interior_begin(Interior *interior) {
    interior->kernels->accept(&interior->barrier, 0, interior->mu * interior->cost_scale);
    interior_differentiate(interior);
    interior->filter_count = 0;
    /* Their theta_max, but far tighter, since past a scaled 1% the linearisations mislead; and theta_min. */
    interior->most_violation =
        greater(2 * interior->violation.sum, 0.01 * max_int(interior->nlp->program->stages, 100));
    interior->small_violation = 1e-4 * greater(interior->violation.sum, 1);
}

/* The step in the states and controls, and that in the multipliers, each relative to their size. */
static double relative_step(const Interior *interior) {
    const Nlp *nlp = interior->nlp;
    const NlpKernels *kernels = interior->kernels;
    const Barrier *b = &interior->barrier;
    const int m = nlp->constraint_count;
    return greater(kernels->norms(b->step, b->inverse_scale, nlp->program->first_value).max,
                   kernels->norms(interior->multiplier_step, nlp->constraint_scale, m).sum /
                       kernels->norms(interior->multipliers, nlp->constraint_scale, m).sum);
}

/* A costly Hessian is kept while the point stays near where it was found, and all goes well. Newton's method
 * then still gains a digit or two a step. Gradients are always exact, so the solution is the same. */
static bool may_keep_hessian(Interior *interior) {
    if (!nlp_has_costly_hessian(interior->nlp) || interior->outer.advance || interior->damping > 0 ||
        interior->backtracks > 0)
        return false;
    interior->drift += greater(interior->length * relative_step(interior), MOST_DRIFT / MOST_KEPT);
    return interior->drift < MOST_DRIFT;
}

void interior_move(Interior *interior, double length, double dual_length) {
    interior->length = length;
    double *previous = interior->barrier.w;
    interior->barrier.w = interior->trial;
    interior->trial = previous;
    interior->kernels->accept(&interior->barrier, dual_length, interior->mu * interior->cost_scale);
    interior->kernels->combine(interior->multipliers, interior->multipliers, length,
                               interior->multiplier_step, interior->nlp->constraint_count);
    if (!may_keep_hessian(interior)) {
        interior_differentiate(interior);
        return;
    }
    interior->cost =
        nlp_linearize(interior->nlp, interior->barrier.w, interior->multipliers, interior->constraints);
    interior->violation = measure_violation(interior, interior->constraints);
}
