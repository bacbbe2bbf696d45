/* A part's response M is the block of its inverse Hessian in its tied values. With C the entries that join a
 * part to the hub, the parts together take T = sum C'MC off the hub's Hessian. If the hub's response is RR',
 * the whole is convex when every part is, and I - R'TR is positive definite. */
#include "linear/tied_riccati.h"

#include "base/dense_matrix.h"
#include "base/names.h"
#include "base/numbers.h"
#include "base/row_sums.h"
#include "sparse/partition.h"

/* Of its diagonal entry: a pivot of the hub's response below this is rounding, as where a state only
 * remembers a control. */
static const double NO_PIVOT = 1e-12;
/* A recursion's stage costs at least as much as one with so many variables, whatever its size. */
enum { STAGE_OVERHEAD = 6 };
enum { HUB = 0 };

/* An entry of the Hessian between a tied variable of a part and one of the hub. */
typedef struct {
    int own, hub; /* among their tied variables */
    const double *row;
} Coupling;

typedef struct {
    Riccati *riccati;
    LIST(int) variables; /* the problem's, in order */
    LIST(int) tied;      /* among those */
    LIST(Coupling) couplings;
    Rows gradients; /* per tied variable, with what the other side adds */
    Riccati head;   /* the same recursion up to the last tie, for responses */
    Rows impulses, responses;
} TiedPart;

struct TiedRiccati {
    const Riccati *problem;
    TiedPart *parts;
    int count, nodes;
    /* The tied values of a part are numbered by variable, and then by node. */
    DenseMatrix taken, root, taken_root, remaining; /* T, R, TR, and the Cholesky factor of I - R'TR */
    double *values, *reduced;
    double *start; /* of one part */
};

static bool is_tie(const Program *program, int row) {
    return row >= program->ties.first && row < program->ties.first + program->ties.count;
}

static void join_by_term(const Program *program, int t, Partition partition) {
    const Term *term = &program->terms[t];
    const Pattern *jacobian = &term->map->jacobian, *hessian = &term->map->hessian;
    for (int i = 0; i < hessian->count; i++)
        partition_join(partition, hessian->items[i].row, hessian->items[i].column);
    for (int i = 0; i < jacobian->count && jacobian->items[i].row < term->constraints; i++) {
        const Entry entry = jacobian->items[i];
        const bool first = i == 0 || jacobian->items[i - 1].row != entry.row;
        if (t == TERM_STEP)
            partition_join(partition, entry.row, entry.column);
        else if (t == TERM_PATH && is_tie(program, entry.row))
            partition_join(partition, entry.column, first ? 0 : entry.column);
        else if (!first)
            partition_join(partition, entry.column, jacobian->items[i - 1].column);
    }
}

/* Per variable, its part. The hub has the first state, the ties' first variables, and any part with no state.
 * An elastic control goes with its state. */
static int *find_parts(Arena *arena, const Riccati *problem, const Program *program, int *count) {
    const int variables = problem->states + problem->controls, own = program->states + program->controls;
    const Partition partition = partition_create(arena, variables);
    for (int i = own; i < variables; i++)
        partition_join(partition, i, i - own);
    for (int t = 0; t < TERM_COUNT; t++)
        if (program->terms[t].map)
            join_by_term(program, t, partition);
    for (int i = problem->states; i < variables; i++)
        if (partition_first(partition, i) >= problem->states)
            partition_join(partition, i, 0);
    return partition_number(arena, partition, count);
}

static double *hessian_row(const Riccati *problem, int i, int j) {
    return problem->hessian[(size_t)max_int(i, j) * problem->width + min_int(i, j)];
}

static int tied_index(Arena *arena, TiedPart *part, int variable) {
    for (int i = 0; i < part->tied.count; i++)
        if (part->variables.items[part->tied.items[i]] == variable)
            return i;
    int own = 0;
    while (part->variables.items[own] != variable)
        own++;
    *PUSH(arena, part->tied) = own;
    return part->tied.count - 1;
}

static void add_coupling(Arena *arena, TiedRiccati *tied, TiedPart *part, int own, int hub) {
    const Coupling coupling = {tied_index(arena, part, own), tied_index(arena, &tied->parts[HUB], hub),
                               hessian_row(tied->problem, own, hub)};
    for (int i = 0; i < part->couplings.count; i++)
        if (part->couplings.items[i].row == coupling.row)
            return;
    *PUSH(arena, part->couplings) = coupling;
}

/* False if a tie joins two parts of which neither is the hub. */
static bool find_couplings(Arena *arena, TiedRiccati *tied, const Program *program, const int *parts) {
    const Entry *entries = program->terms[TERM_PATH].map->jacobian.items;
    for (int i = 0; i < program->terms[TERM_PATH].map->jacobian.count; i++)
        for (int j = i - 1; is_tie(program, entries[i].row) && j >= 0 && entries[j].row == entries[i].row;
             j--) {
            const int a = entries[i].column, b = entries[j].column;
            if (parts[a] == parts[b])
                continue;
            if (parts[a] != HUB && parts[b] != HUB)
                return false;
            const int own = parts[a] == HUB ? b : a;
            add_coupling(arena, tied, &tied->parts[parts[own]], own, a + b - own);
        }
    return true;
}

static double cube(double value) {
    return value * value * value;
}

/* By rough counts of multiplications. */
static bool is_quicker(const TiedRiccati *tied) {
    const Riccati *problem = tied->problem;
    double work = cube(tied->parts[HUB].tied.count * tied->nodes);
    for (const TiedPart *part = tied->parts; part < tied->parts + tied->count; part++) {
        const double size = part->variables.count + STAGE_OVERHEAD;
        work += problem->stages * cube(size) + part->tied.count * square(tied->nodes * size);
    }
    return work < problem->stages * cube(problem->states + problem->controls + STAGE_OVERHEAD) / 2;
}

static void connect_matrices(Arena *arena, const Riccati *problem, TiedPart *part) {
    const int *variables = part->variables.items, count = part->variables.count;
    int states = 0;
    while (states < count && variables[states] < problem->states)
        states++;
    Riccati *riccati = part->riccati = riccati_create(arena, states, count - states, problem->stages, false);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++) {
            double *transition =
                i < states ? problem->transition[(size_t)variables[i] * problem->width + variables[j]] : NULL;
            if (transition && transition != problem->zeros)
                riccati->transition[i * riccati->width + j] = transition;
            if (j <= i && hessian_row(problem, variables[i], variables[j]) != problem->zeros)
                riccati->hessian[i * riccati->width + j] = hessian_row(problem, variables[i], variables[j]);
        }
    riccati_plan_products(arena, riccati);
}

static void connect_head(Arena *arena, int nodes, TiedPart *part) {
    const Riccati *riccati = part->riccati;
    const int lanes = round_up(nodes + 1, LANE_BLOCK);
    Riccati *head = &part->head;
    *head = *riccati;
    head->stages = nodes;
    head->start = NEW(arena, double, riccati->states);
    head->gradient = COPY(arena, double *, riccati->gradient, riccati->width);
    head->offset = COPY(arena, double *, riccati->offset, riccati->width);
    head->step = NEW(arena, double *, part->variables.count);
    head->multipliers = NEW(arena, double *, riccati->states);
    part->gradients = rows_create(arena, part->tied.count, round_up(riccati->stages + 1, LANE_BLOCK));
    part->impulses = rows_create(arena, part->tied.count, lanes);
    part->responses = rows_create(arena, part->tied.count, lanes);
    for (int i = 0; i < part->tied.count; i++) {
        head->gradient[part->tied.items[i]] = part->impulses[i];
        head->step[part->tied.items[i]] = part->responses[i];
    }
}

TiedRiccati *tied_riccati_create(Arena *arena, const Riccati *problem, const Program *program) {
    if (program->ties.count == 0)
        return NULL;
    const ArenaMark mark = arena_mark(arena);
    TiedRiccati *tied = NEW(arena, TiedRiccati, 1);
    const int *parts = find_parts(arena, problem, program, &tied->count);
    tied->problem = problem;
    tied->nodes = program->ties.nodes;
    tied->parts = NEW(arena, TiedPart, tied->count);
    for (int i = 0; i < problem->states + problem->controls; i++)
        *PUSH(arena, tied->parts[parts[i]].variables) = i;
    if (!find_couplings(arena, tied, program, parts) || !is_quicker(tied)) {
        arena_rewind(arena, mark);
        return NULL;
    }
    for (TiedPart *part = tied->parts; part < tied->parts + tied->count; part++) {
        connect_matrices(arena, problem, part);
        connect_head(arena, tied->nodes, part);
    }
    const int size = tied->parts[HUB].tied.count * tied->nodes;
    DenseMatrix *matrices[] = {&tied->taken, &tied->root, &tied->taken_root, &tied->remaining};
    for (int i = 0; i < COUNT_OF(matrices); i++)
        *matrices[i] = matrix_create(arena, size, size);
    tied->values = NEW(arena, double, size);
    tied->reduced = NEW(arena, double, size);
    tied->start = NEW(arena, double, problem->states);
    return tied;
}

/* Leaves a column of M in the part's `responses`. */
static void respond(const TiedPart *part, int variable, int node) {
    part->impulses[variable][node] = -1;
    riccati_solve(&part->head);
    part->impulses[variable][node] = 0;
}

static void take_from_hub(const TiedRiccati *tied, const TiedPart *part) {
    const Coupling *first = part->couplings.items, *end = first + part->couplings.count;
    const int nodes = tied->nodes;
    for (const Coupling *pushed = first; pushed < end; pushed++)
        for (int k = 0; k < nodes; k++) {
            respond(part, pushed->own, k);
            double *row = matrix_row(tied->taken, pushed->hub * nodes + k);
            for (const Coupling *moved = first; moved < end; moved++)
                for (int j = 0; j < nodes; j++)
                    row[moved->hub * nodes + j] +=
                        pushed->row[k] * part->responses[moved->own][j] * moved->row[j];
        }
}

static bool factor_complement(const TiedRiccati *tied) {
    const TiedPart *hub = &tied->parts[HUB];
    const int size = tied->root.rows, nodes = tied->nodes;
    for (int i = 0; i < size; i++) {
        respond(hub, i / nodes, i % nodes);
        for (int j = 0; j < hub->tied.count; j++)
            row_copy(matrix_row(tied->root, i) + (size_t)j * nodes, hub->responses[j], (size_t)nodes);
    }
    matrix_root(tied->root, NO_PIVOT);
    row_clear(tied->taken_root.at, (size_t)size * size);
    row_clear(tied->remaining.at, (size_t)size * size);
    for (int i = 0; i < size; i++) {
        const double *root = matrix_row(tied->root, i);
        double *product = matrix_row(tied->taken_root, i);
        for (int j = 0; j < size; j++)
            row_add_scaled(product, matrix_row(tied->taken, i)[j], matrix_row(tied->root, j), j + 1);
        for (int j = 0; j <= i; j++)
            row_add_scaled(matrix_row(tied->remaining, j), -root[j], product, j + 1);
    }
    for (int i = 0; i < size; i++)
        matrix_row(tied->remaining, i)[i] += 1;
    return matrix_root(tied->remaining, 0);
}

bool tied_riccati_factor(const TiedRiccati *tied) {
    row_clear(tied->taken.at, (size_t)tied->taken.rows * tied->taken.rows);
    for (TiedPart *part = tied->parts; part < tied->parts + tied->count; part++) {
        part->riccati->free_start = part->head.free_start = tied->problem->free_start;
        part->riccati->kept_nodes = tied->problem->kept_nodes;
        if (!riccati_factor(part->riccati))
            return false;
        take_from_hub(tied, part);
    }
    return factor_complement(tied);
}

/* The caller may point the problem's vectors elsewhere between solves. */
static void connect_vectors(const TiedRiccati *tied, const TiedPart *part) {
    const Riccati *problem = tied->problem, *riccati = part->riccati;
    for (int i = 0; i < part->variables.count; i++) {
        const int variable = part->variables.items[i];
        riccati->gradient[i] = problem->gradient[variable];
        riccati->step[i] = problem->step[variable];
        if (i < riccati->states) {
            riccati->offset[i] = problem->offset[variable];
            riccati->multipliers[i] = problem->multipliers[variable];
        }
    }
    for (int i = 0; i < part->tied.count; i++) {
        double **gradient = &riccati->gradient[part->tied.items[i]];
        row_copy(part->gradients[i], *gradient, (size_t)problem->stages + 1);
        *gradient = part->gradients[i];
    }
}

static void solve_part(const TiedRiccati *tied, const TiedPart *part) {
    for (int i = 0; i < part->riccati->states; i++)
        tied->start[i] = given_at(tied->problem->start, part->variables.items[i], 0);
    part->riccati->start = tied->start;
    riccati_solve(part->riccati);
}

static const double *tied_step(const TiedPart *part, int variable) {
    return part->riccati->step[part->tied.items[variable]];
}

/* The hub's tied values v solve v = v0 + RR'Tv, where v0 is what they are without T. Adds -Tv to its
 * gradient.
 */
static void correct_hub(const TiedRiccati *tied) {
    const TiedPart *hub = &tied->parts[HUB];
    const int size = tied->root.rows, nodes = tied->nodes;
    double *reduced = tied->reduced;
    row_clear(reduced, (size_t)size);
    for (int i = 0; i < size; i++) {
        tied->values[i] = tied_step(hub, i / nodes)[i % nodes];
        row_add_scaled(reduced, tied->values[i], matrix_row(tied->taken_root, i), size);
    }
    for (int i = 0; i < size; i++) {
        const double *row = matrix_row(tied->remaining, i);
        reduced[i] = (reduced[i] - row_dot(row, reduced, i)) / row[i];
    }
    for (int i = size - 1; i >= 0; i--) {
        const double *row = matrix_row(tied->remaining, i);
        reduced[i] /= row[i];
        row_add_scaled(reduced, -reduced[i], row, i);
    }
    for (int i = 0; i < size; i++)
        hub->gradients[i / nodes][i % nodes] -= row_dot(matrix_row(tied->taken, i), tied->values, size) +
                                                row_dot(matrix_row(tied->taken_root, i), reduced, size);
}

static void add_coupled(double *gradient, const Coupling *coupling, const double *step, int nodes) {
    for (int k = 0; k < nodes; k++)
        gradient[k] += coupling->row[k] * step[k];
}

void tied_riccati_solve(const TiedRiccati *tied) {
    const TiedPart *hub = &tied->parts[HUB], *end = tied->parts + tied->count;
    connect_vectors(tied, hub);
    for (const TiedPart *part = hub + 1; part < end; part++) {
        connect_vectors(tied, part);
        solve_part(tied, part);
        for (const Coupling *c = part->couplings.items; c < part->couplings.items + part->couplings.count;
             c++)
            add_coupled(hub->gradients[c->hub], c, tied_step(part, c->own), tied->nodes);
    }
    solve_part(tied, hub);
    correct_hub(tied);
    solve_part(tied, hub);
    for (const TiedPart *part = hub + 1; part < end; part++) {
        for (const Coupling *c = part->couplings.items; c < part->couplings.items + part->couplings.count;
             c++)
            add_coupled(part->gradients[c->own], c, tied_step(hub, c->hub), tied->nodes);
        if (part->couplings.count > 0)
            solve_part(tied, part);
    }
}
