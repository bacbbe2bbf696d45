/* Eliminating a slack variable of curvature d adds 1/d to its constraint's entry of S. Call the sum the
 * constraint's compliance, and one over that its stiffness. Eliminating its multiplier then adds stiffness
 * J'J to its stage's Hessian. An elastic transition instead gets an extra control per state, of that
 * curvature. */
#include "linear/newton.h"

#include "base/numbers.h"
#include "linear/condensed.h"

struct Newton {
    const Nlp *nlp;
    Condensed *condensed;
    int first_regularised; /* the first constraint with a compliance */
    const double *curvature;
    double *ones, *compliance, *stiffness; /* per constraint */
    double *shifted, *weights;             /* per constraint */
    double *gradient;                      /* per state and control */
};

static Newton *create(Arena *arena, const Nlp *nlp, bool elastic_steps) {
    const Program *program = nlp->program;
    const int n = program->states, m = nlp->constraint_count;
    bool free_start = false;
    for (int i = 0; i < n; i++)
        free_start |= *program_row(program, nlp->lower, i) < *program_row(program, nlp->upper, i);

    Newton *newton = NEW(arena, Newton, 1);
    *newton = (Newton){.nlp = nlp,
                       .first_regularised = elastic_steps ? 0 : n * program->stride,
                       .ones = RESERVE(arena, double, m),
                       .compliance = RESERVE(arena, double, m),
                       .stiffness = RESERVE(arena, double, m),
                       .shifted = RESERVE(arena, double, m),
                       .weights = RESERVE(arena, double, m),
                       .gradient = RESERVE(arena, double, program->first_value)};
    row_fill(newton->ones, m, 1);
    newton->condensed =
        condensed_create(arena, nlp, newton->stiffness, (CondensedForm){free_start, elastic_steps});
    const Riccati *riccati = condensed_problem(newton->condensed);
    rows_list(riccati->gradient, newton->gradient, n + program->controls, (size_t)program->stride);
    rows_list(riccati->offset, newton->shifted, n, (size_t)program->stride);
    return newton;
}

Newton *newton_create(Arena *arena, const Nlp *nlp) {
    return create(arena, nlp, nlp->elasticity.first_constraint == 0);
}

Newton *newton_create_regularised(Arena *arena, const Nlp *nlp) {
    return create(arena, nlp, true);
}

static void find_stiffness(Newton *newton, double regularisation) {
    const Nlp *nlp = newton->nlp;
    const int first = newton->first_regularised, count = nlp->constraint_count - first;
    VECTORIZE()
    for (int i = first; i < nlp->constraint_count; i++) {
        newton->compliance[i] = regularisation * square(nlp->constraint_scale[i]);
        newton->stiffness[i] = 0;
    }
    for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
        nlp->kernels->add_quotient(newton->compliance + group->constraint, 1, newton->ones,
                                   newton->curvature + group->variable, group->count);
    nlp->kernels->add_quotient(newton->stiffness + first, 1, newton->ones, newton->compliance + first, count);
}

bool newton_factor(Newton *newton, const double *curvature, double regularisation) {
    newton->curvature = curvature;
    find_stiffness(newton, regularisation);
    return condensed_factor(newton->condensed, curvature);
}

/* total = a * b, for the constraints from `first` on */
static void multiply_from(const Newton *newton, int first, double *total, const double *a, const double *b) {
    const int count = newton->nlp->constraint_count - first;
    row_clear(total + first, count);
    newton->nlp->kernels->add_product(total + first, a + first, b + first, count);
}

void newton_solve(Newton *newton, const double *residual, const double *constraints, double *step,
                  double *multiplier_step) {
    const Nlp *nlp = newton->nlp;
    const Program *program = nlp->program;
    const NlpKernels *kernels = nlp->kernels;
    const SlackGroup *const last_group = nlp->slacks + nlp->slack_count;
    const int first_condensed = program->terms[TERM_PATH].offset;

    row_copy(newton->shifted, constraints, nlp->constraint_count);
    for (const SlackGroup *group = nlp->slacks; group < last_group; group++)
        kernels->add_quotient(newton->shifted + group->constraint, -group->sign, residual + group->variable,
                              newton->curvature + group->variable, group->count);
    multiply_from(newton, first_condensed, newton->weights, newton->stiffness, newton->shifted);
    row_copy(newton->gradient, residual, program->first_value);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        nlp_add_transposed(nlp, t, newton->weights, newton->gradient);

    const Riccati *riccati = condensed_problem(newton->condensed);
    rows_list(riccati->step, step, program->states + program->controls, (size_t)program->stride);
    rows_list(riccati->multipliers, multiplier_step, program->states, (size_t)program->stride);
    condensed_solve(newton->condensed);

    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        nlp_add_applied(nlp, t, step, newton->shifted);
    multiply_from(newton, first_condensed, multiplier_step, newton->stiffness, newton->shifted);
    for (const SlackGroup *group = nlp->slacks; group < last_group; group++) {
        kernels->combine(newton->weights, residual + group->variable, group->sign,
                         multiplier_step + group->constraint, group->count);
        row_clear(step + group->variable, group->count);
        kernels->add_quotient(step + group->variable, -1, newton->weights,
                              newton->curvature + group->variable, group->count);
    }
}
