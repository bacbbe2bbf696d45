/* Eliminating a slack variable of curvature d adds 1/d to its constraint's entry of S. Call the sum the
 * constraint's compliance, and one over that its stiffness. Eliminating its multiplier then adds stiffness
 * J'J to its stage's Hessian. An elastic transition instead gets an extra control per state, of that
 * curvature. */
#include "linear/newton.h"

#include "base/numbers.h"
#include "linear/riccati.h"
#include "linear/shift_riccati.h"

static const double CALL_COST = 20; /* roughly, in cycles, of one update on rows before its first lane */
enum { SHORT_ROW = 8 }; /* constraints with no more entries than this have too few pairs to repay a product */

/* A row of the Hessian that several sources add to. */
typedef struct {
    double *row;
    const double *from_step;
} AssembledRow;

/* target += a, or with b, target += a * b * stiffness */
typedef struct {
    double *target;
    const double *a, *b, *stiffness;
    int count;
} HessianUpdate;

/* row += an entry of a matrix */
typedef struct {
    double *row;
    int offset;
} MatrixEntry;

/* A term's J' stiffness J as a matrix product at each node, where that beats an update per pair of entries.
 */
typedef struct {
    int term, width;
    SparseProduct product;
    double *jacobian, *weighted, *result;
    LIST(MatrixEntry) targets;
} ProductUpdate;

struct Newton {
    const Nlp *nlp;
    Riccati *riccati;
    ShiftRiccati *shifting; /* if not NULL, it solves that problem */
    int first_regularised;  /* the first constraint with a compliance */
    const double *curvature;
    double *ones, *compliance, *stiffness; /* per constraint */
    double *shifted, *weights;             /* per constraint */
    double *gradient;                      /* per state and control */
    LIST(AssembledRow) assembled;
    LIST(HessianUpdate) updates;
    LIST(ProductUpdate) products;
};

static double *assembled_row(Arena *arena, Newton *newton, bool *owned, int i, int j) {
    const int index = max_int(i, j) * newton->riccati->width + min_int(i, j);
    double **row = &newton->riccati->hessian[index];
    if (!owned[index]) {
        owned[index] = true;
        const AssembledRow assembled = {NEW(arena, double, newton->nlp->program->stride), *row};
        *PUSH(arena, newton->assembled) = assembled;
        *row = assembled.row;
    }
    return *row;
}

/* The entries of a term's Jacobian that are its constraints'. */
static int constraint_entries(const Term *term) {
    int count = term->map->jacobian.count;
    while (count > 0 && term->map->jacobian.items[count - 1].row == term->constraints)
        count--;
    return count;
}

/* False, with nothing allocated, if updates on rows are cheaper. */
static bool plan_product_update(Arena *arena, Newton *newton, bool *owned, int t) {
    const Term *term = &newton->nlp->program->terms[t];
    const int n = term->map->shape.variables, m = term->constraints, entries = constraint_entries(term);
    const ArenaMark mark = arena_mark(arena);
    const FactorRow *rows = product_rows(arena, 0, m, n);
    const IndexSet *result = sets_create(arena, n, n);
    double pairs = 0, moves = 2. * entries;
    for (const Entry *entry = term->map->jacobian.items; entry < term->map->jacobian.items + entries; entry++)
        set_add(rows[entry->row].columns, entry->column);
    for (const FactorRow *row = rows; row < rows + m; row++) {
        pairs += square(set_count(row->columns)) / 2;
        EACH_MEMBER (i, row->columns, n)
            set_add_all(result[i], row->columns);
    }
    for (int i = 0; i < n; i++)
        moves += set_count(result[i]) / 2.;
    ProductUpdate update = {t, product_width(n),
                            .product = product_plan(arena, (ProductShape){0, n, n, true, m, rows, rows})};
    if (pairs * (CALL_COST / term->nodes + ROW_TERM_COST) <=
        MOVE_COST * moves + MULTIPLICATION_COST * update.product.multiplications) {
        arena_rewind(arena, mark);
        return false;
    }
    update.jacobian = NEW(arena, double, (size_t)m *update.width);
    update.weighted = NEW(arena, double, (size_t)m *update.width);
    update.result = RESERVE(arena, double, (size_t)n *update.width);
    for (int i = 0; i < n; i++)
        EACH_MEMBER (j, result[i], i + 1) {
            double *row = assembled_row(arena, newton, owned, i, j);
            *PUSH(arena, update.targets) = (MatrixEntry){row + term->first_node, i * update.width + j};
        }
    *PUSH(arena, newton->products) = update;
    return true;
}

static void plan_updates(Arena *arena, Newton *newton, bool *owned, int t) {
    const Term *term = &newton->nlp->program->terms[t];
    const TermWork *work = &newton->nlp->work[t];
    const Pattern *hessian = &term->map->hessian, *jacobian = &term->map->jacobian;
    for (int i = 0; i < hessian->count; i++) {
        double *row = assembled_row(arena, newton, owned, hessian->items[i].row, hessian->items[i].column);
        *PUSH(arena, newton->updates) =
            (HessianUpdate){row + term->first_node, work->hessian[i], .count = term->nodes};
    }
    const int entries = constraint_entries(term);
    if (entries > SHORT_ROW * term->constraints && plan_product_update(arena, newton, owned, t))
        return;
    for (int i = 0; i < entries; i++)
        for (int j = i; j >= 0 && jacobian->items[j].row == jacobian->items[i].row; j--) {
            double *row =
                assembled_row(arena, newton, owned, jacobian->items[i].column, jacobian->items[j].column);
            *PUSH(arena, newton->updates) =
                (HessianUpdate){row + term->first_node, work->jacobian[i], work->jacobian[j],
                                newton->stiffness + term_row(term, jacobian->items[i].row), term->nodes};
        }
}

static void connect_matrices(Arena *arena, Newton *newton) {
    const Program *program = newton->nlp->program;
    const Map *step = program->terms[TERM_STEP].map;
    const TermWork *work = &newton->nlp->work[TERM_STEP];
    Riccati *riccati = newton->riccati;
    const int width = riccati->width, variables = step->shape.variables;
    for (int i = 0; i < step->jacobian.count && step->jacobian.items[i].row < program->states; i++)
        riccati->transition[step->jacobian.items[i].row * width + step->jacobian.items[i].column] =
            work->jacobian[i];
    for (int i = 0; i < step->hessian.count; i++)
        riccati->hessian[step->hessian.items[i].row * width + step->hessian.items[i].column] =
            work->hessian[i];

    bool *owned = NEW(arena, bool, variables *width);
    for (int i = 0; i < variables; i++)
        assembled_row(arena, newton, owned, i, i);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            plan_updates(arena, newton, owned, t);

    for (int extra = variables; extra < riccati->states + riccati->controls; extra++) {
        riccati->transition[(extra - variables) * width + extra] = newton->ones;
        riccati->hessian[extra * width + extra] = program_row(program, newton->stiffness, extra - variables);
    }
}

static Newton *create(Arena *arena, const Nlp *nlp, bool elastic_steps) {
    const Program *program = nlp->program;
    const int n = program->states, m = nlp->constraint_count;
    bool free_start = false;
    for (int i = 0; i < n; i++)
        free_start |= *program_row(program, nlp->lower, i) < *program_row(program, nlp->upper, i);

    const int *copies =
        elastic_steps ? NULL : shift_riccati_find_copies(arena, program->terms[TERM_STEP].map, n);
    Newton *newton = NEW(arena, Newton, 1);
    *newton =
        (Newton){.nlp = nlp,
                 .riccati = (copies ? riccati_create_problem : riccati_create)(
                     arena, n, program->controls + (elastic_steps ? n : 0), program->stages, free_start),
                 .first_regularised = elastic_steps ? 0 : n * program->stride,
                 .ones = RESERVE(arena, double, m),
                 .compliance = RESERVE(arena, double, m),
                 .stiffness = RESERVE(arena, double, m),
                 .shifted = RESERVE(arena, double, m),
                 .weights = RESERVE(arena, double, m),
                 .gradient = RESERVE(arena, double, program->first_value)};
    row_fill(newton->ones, m, 1);
    connect_matrices(arena, newton);
    if (copies)
        newton->shifting = shift_riccati_create(arena, newton->riccati, copies);
    else
        riccati_plan_products(arena, newton->riccati);
    rows_list(newton->riccati->gradient, newton->gradient, n + program->controls, (size_t)program->stride);
    rows_list(newton->riccati->offset, newton->shifted, n, (size_t)program->stride);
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

static void add_product_update(const Newton *newton, const ProductUpdate *update) {
    const Term *term = &newton->nlp->program->terms[update->term];
    Rows jacobian = newton->nlp->work[update->term].jacobian;
    const int entries = constraint_entries(term);
    for (int k = 0; k < term->nodes; k++) {
        for (int i = 0; i < entries; i++) {
            const Entry entry = term->map->jacobian.items[i];
            const int offset = entry.row * update->width + entry.column;
            update->jacobian[offset] = jacobian[i][k];
            update->weighted[offset] = jacobian[i][k] * newton->stiffness[term_row(term, entry.row) + k];
        }
        product_run(&update->product, (ProductOperands){update->jacobian, update->weighted, NULL,
                                                        update->result, update->width});
        for (int i = 0; i < update->targets.count; i++)
            update->targets.items[i].row[k] += update->result[update->targets.items[i].offset];
    }
}

bool newton_factor(Newton *newton, const double *curvature, double regularisation) {
    const Nlp *nlp = newton->nlp;
    const Program *program = nlp->program;
    const int stages = program->stages;
    newton->curvature = curvature;
    find_stiffness(newton, regularisation);

    /* The step's rows hold junk in the end's lane. */
    const TermWork *step = &nlp->work[TERM_STEP];
    for (int i = 0; i < program->terms[TERM_STEP].map->hessian.count; i++)
        step->hessian[i][stages] = 0;
    for (int i = 0; i < newton->assembled.count; i++) {
        const AssembledRow assembled = newton->assembled.items[i];
        if (i < program->states + program->controls) /* the diagonal */
            nlp->kernels->combine(assembled.row, assembled.from_step, 1, program_row(program, curvature, i),
                                  stages + 1);
        else
            row_copy(assembled.row, assembled.from_step, stages + 1);
    }
    for (int i = 0; i < newton->updates.count; i++) {
        const HessianUpdate add = newton->updates.items[i];
        if (add.b)
            nlp->kernels->add_triple(add.target, add.a, add.b, add.stiffness, add.count);
        else
            nlp->kernels->combine(add.target, add.target, 1, add.a, add.count);
    }
    for (int i = 0; i < newton->products.count; i++)
        add_product_update(newton, &newton->products.items[i]);
    return newton->shifting ? shift_riccati_factor(newton->shifting) : riccati_factor(newton->riccati);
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

    rows_list(newton->riccati->step, step, program->states + program->controls, (size_t)program->stride);
    rows_list(newton->riccati->multipliers, multiplier_step, program->states, (size_t)program->stride);
    if (newton->shifting)
        shift_riccati_solve(newton->shifting);
    else
        riccati_solve(newton->riccati);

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
