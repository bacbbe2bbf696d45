#include "linear/condensed.h"

#include "base/numbers.h"
#include "linear/shift_riccati.h"
#include "linear/tied_riccati.h"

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

struct Condensed {
    const Nlp *nlp;
    Riccati *riccati;
    ShiftRiccati *shifting; /* if not NULL, it solves that problem, */
    TiedRiccati *tied;      /* or else this */
    const double *stiffness;
    LIST(AssembledRow) assembled;
    LIST(HessianUpdate) updates;
    LIST(ProductUpdate) products;
};

static double *assembled_row(Arena *arena, Condensed *condensed, bool *owned, int i, int j) {
    const int index = max_int(i, j) * condensed->riccati->width + min_int(i, j);
    double **row = &condensed->riccati->hessian[index];
    if (!owned[index]) {
        owned[index] = true;
        const AssembledRow assembled = {NEW(arena, double, condensed->nlp->program->stride), *row};
        *PUSH(arena, condensed->assembled) = assembled;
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
static bool plan_product_update(Arena *arena, Condensed *condensed, bool *owned, int t) {
    const Term *term = &condensed->nlp->program->terms[t];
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
            double *row = assembled_row(arena, condensed, owned, i, j);
            *PUSH(arena, update.targets) = (MatrixEntry){row + term->first_node, i * update.width + j};
        }
    *PUSH(arena, condensed->products) = update;
    return true;
}

static void plan_updates(Arena *arena, Condensed *condensed, bool *owned, int t) {
    const Term *term = &condensed->nlp->program->terms[t];
    const TermWork *work = &condensed->nlp->work[t];
    const Pattern *hessian = &term->map->hessian, *jacobian = &term->map->jacobian;
    for (int i = 0; i < hessian->count; i++) {
        double *row = assembled_row(arena, condensed, owned, hessian->items[i].row, hessian->items[i].column);
        *PUSH(arena, condensed->updates) =
            (HessianUpdate){row + term->first_node, work->hessian[i], .count = term->nodes};
    }
    const int entries = constraint_entries(term);
    if (entries > SHORT_ROW * term->constraints && plan_product_update(arena, condensed, owned, t))
        return;
    for (int i = 0; i < entries; i++)
        for (int j = i; j >= 0 && jacobian->items[j].row == jacobian->items[i].row; j--) {
            double *row =
                assembled_row(arena, condensed, owned, jacobian->items[i].column, jacobian->items[j].column);
            *PUSH(arena, condensed->updates) =
                (HessianUpdate){row + term->first_node, work->jacobian[i], work->jacobian[j],
                                condensed->stiffness + term_row(term, jacobian->items[i].row), term->nodes};
        }
}

static void connect_matrices(Arena *arena, Condensed *condensed) {
    const Program *program = condensed->nlp->program;
    const Map *step = program->terms[TERM_STEP].map;
    const TermWork *work = &condensed->nlp->work[TERM_STEP];
    Riccati *riccati = condensed->riccati;
    const int width = riccati->width, variables = step->shape.variables;
    for (int i = 0; i < step->jacobian.count && step->jacobian.items[i].row < program->states; i++)
        riccati->transition[step->jacobian.items[i].row * width + step->jacobian.items[i].column] =
            work->jacobian[i];
    for (int i = 0; i < step->hessian.count; i++)
        riccati->hessian[step->hessian.items[i].row * width + step->hessian.items[i].column] =
            work->hessian[i];

    bool *owned = NEW(arena, bool, variables *width);
    for (int i = 0; i < variables; i++)
        assembled_row(arena, condensed, owned, i, i);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            plan_updates(arena, condensed, owned, t);

    double *ones = RESERVE(arena, double, program->stride);
    row_fill(ones, program->stride, 1);
    for (int extra = variables; extra < riccati->states + riccati->controls; extra++) {
        riccati->transition[(extra - variables) * width + extra] = ones;
        riccati->hessian[extra * width + extra] =
            program_row(program, condensed->stiffness, extra - variables);
    }
}

Condensed *condensed_create(Arena *arena, const Nlp *nlp, const double *stiffness, CondensedForm form) {
    const Program *program = nlp->program;
    const int n = program->states;
    Condensed *condensed = NEW(arena, Condensed, 1);
    *condensed = (Condensed){
        .nlp = nlp,
        .riccati = riccati_create_problem(arena, n, program->controls + (form.elastic_steps ? n : 0),
                                          program->stages, form.free_start),
        .stiffness = stiffness};
    connect_matrices(arena, condensed);
    condensed->tied = tied_riccati_create(arena, condensed->riccati, program);
    const int *copies = form.elastic_steps || condensed->tied
                            ? NULL
                            : shift_riccati_find_copies(arena, program->terms[TERM_STEP].map, n);
    if (copies) {
        condensed->shifting = shift_riccati_create(arena, condensed->riccati, copies);
    } else if (!condensed->tied) {
        riccati_add_factors(arena, condensed->riccati);
        riccati_plan_products(arena, condensed->riccati);
    }
    return condensed;
}

Riccati *condensed_problem(const Condensed *condensed) {
    return condensed->riccati;
}

static void add_product_update(const Condensed *condensed, const ProductUpdate *update) {
    const Term *term = &condensed->nlp->program->terms[update->term];
    Rows jacobian = condensed->nlp->work[update->term].jacobian;
    const int entries = constraint_entries(term);
    for (int k = 0; k < term->nodes; k++) {
        for (int i = 0; i < entries; i++) {
            const Entry entry = term->map->jacobian.items[i];
            const int offset = entry.row * update->width + entry.column;
            update->jacobian[offset] = jacobian[i][k];
            update->weighted[offset] = jacobian[i][k] * condensed->stiffness[term_row(term, entry.row) + k];
        }
        product_run(&update->product, (ProductOperands){update->jacobian, update->weighted, NULL,
                                                        update->result, update->width});
        for (int i = 0; i < update->targets.count; i++)
            update->targets.items[i].row[k] += update->result[update->targets.items[i].offset];
    }
}

bool condensed_factor(Condensed *condensed, const double *curvature) {
    const Nlp *nlp = condensed->nlp;
    const Program *program = nlp->program;
    const int stages = program->stages;

    /* The step's rows hold junk in the end's lane. */
    const TermWork *step = &nlp->work[TERM_STEP];
    for (int i = 0; i < program->terms[TERM_STEP].map->hessian.count; i++)
        step->hessian[i][stages] = 0;
    for (int i = 0; i < condensed->assembled.count; i++) {
        const AssembledRow assembled = condensed->assembled.items[i];
        if (i < program->states + program->controls) /* the diagonal */
            nlp->kernels->combine(assembled.row, assembled.from_step, 1, program_row(program, curvature, i),
                                  stages + 1);
        else
            row_copy(assembled.row, assembled.from_step, stages + 1);
    }
    for (int i = 0; i < condensed->updates.count; i++) {
        const HessianUpdate add = condensed->updates.items[i];
        if (add.b)
            nlp->kernels->add_triple(add.target, add.a, add.b, add.stiffness, add.count);
        else
            nlp->kernels->combine(add.target, add.target, 1, add.a, add.count);
    }
    for (int i = 0; i < condensed->products.count; i++)
        add_product_update(condensed, &condensed->products.items[i]);
    return condensed->tied       ? tied_riccati_factor(condensed->tied)
           : condensed->shifting ? shift_riccati_factor(condensed->shifting)
                                 : riccati_factor(condensed->riccati);
}

void condensed_solve(const Condensed *condensed) {
    if (condensed->tied)
        tied_riccati_solve(condensed->tied);
    else if (condensed->shifting)
        shift_riccati_solve(condensed->shifting);
    else
        riccati_solve(condensed->riccati);
}
