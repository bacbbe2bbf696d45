/* With S the rows of G that copy, and D the others,
 *
 *   G'PG = S'PS + D'Y + Y'D,   where Y = (P's rows for D) (S + D/2).
 *
 * S'PS is P itself, once each variable is given the *slot* of the state that copies it. The other variables
 * get the slots that are left, cleared. D has few columns, so the rest changes only a few rows.
 *
 * A solve has no P with which to carry the offsets c back. So it first runs forward through them under the
 * feedback, which is stable even if the system is not, and then finds the correction to that run. */
#include "linear/shift_riccati.h"

#include <string.h>

#include "base/blas.h"
#include "base/numbers.h"

/* Measured on a lag with one delay: where the two recursions take the same time. */
enum { FEWEST_COPIES = 24 };
/* Each column of D, and each control, costs a pass over a row or over the matrix. */
enum { COPIES_PER_COLUMN = 3 };

/* Of G or H, with a lane per node. */
typedef struct {
    int row, column;
    const double *values;
} StageEntry;

typedef LIST(StageEntry) StageEntries;

struct ShiftRiccati {
    const Riccati *problem;
    int n, size; /* the states, and all variables */
    const int *copies;
    int *computed, computed_count; /* the states that are no copies */
    StageEntries transition;       /* their rows, numbered as in that list, by column */
    StageEntries hessian;

    double *matrix;     /* by slots: its lower triangle, in rows `size` apart */
    int *slots, *spare; /* per variable */
    double *crossed;    /* Y, by variable */
    double *row, *column;

    /* Rows of feedback by variable, each with its pivot's reciprocal on the diagonal. */
    double *gains, *start_gains;
    double *run, *correction; /* per node, z */
};

const int *shift_riccati_find_copies(Arena *arena, const Map *step, int states) {
    if (states < FEWEST_COPIES)
        return NULL;
    const int size = step->shape.variables;
    const Entry *entries = step->jacobian.items;
    int *copies = RESERVE(arena, int, states), count = 0, columns = size - states;
    bool *copied = NEW(arena, bool, size), *read = NEW(arena, bool, size);
    for (int i = 0, end = 0; i < states; i++) {
        const int first = end;
        while (end < step->jacobian.count && entries[end].row == i)
            end++;
        const bool copy = end == first + 1 && entries[first].constant == 1 && !copied[entries[first].column];
        copies[i] = copy ? entries[first].column : NOT_A_COPY;
        count += copy;
        for (int at = first; at < end; at++) {
            bool *seen = &(copy ? copied : read)[entries[at].column];
            columns += !copy && !*seen;
            *seen = true;
        }
    }
    return count >= FEWEST_COPIES && count >= COPIES_PER_COLUMN * columns ? copies : NULL;
}

static void list_entries(Arena *arena, ShiftRiccati *r) {
    const Riccati *problem = r->problem;
    for (int i = 0; i < r->n; i++)
        if (r->copies[i] == NOT_A_COPY)
            r->computed[r->computed_count++] = i;
    for (int j = 0; j < r->size; j++) {
        for (int i = 0; i < r->computed_count; i++) {
            const double *values = problem->transition[r->computed[i] * problem->width + j];
            if (values != problem->zeros)
                *PUSH(arena, r->transition) = (StageEntry){i, j, values};
        }
        for (int i = 0; i <= j; i++)
            if (problem->hessian[j * problem->width + i] != problem->zeros)
                *PUSH(arena, r->hessian) = (StageEntry){j, i, problem->hessian[j * problem->width + i]};
    }
}

ShiftRiccati *shift_riccati_create(Arena *arena, const Riccati *problem, const int *copies) {
    const size_t n = (size_t)problem->states, size = n + problem->controls,
                 nodes = (size_t)problem->stages + 1;
    ShiftRiccati *r = NEW(arena, ShiftRiccati, 1);
    *r = (ShiftRiccati){problem,
                        (int)n,
                        (int)size,
                        copies,
                        RESERVE(arena, int, n),
                        .matrix = RESERVE(arena, double, size *size),
                        .slots = RESERVE(arena, int, size),
                        .spare = RESERVE(arena, int, 2 * size),
                        .row = RESERVE(arena, double, size),
                        .column = RESERVE(arena, double, size),
                        .gains = RESERVE(arena, double, nodes * problem->controls * size),
                        .start_gains = RESERVE(arena, double, problem->free_start ? n *size : 0),
                        .run = RESERVE(arena, double, nodes *size),
                        .correction = RESERVE(arena, double, nodes *size)};
    list_entries(arena, r);
    r->crossed = RESERVE(arena, double, r->computed_count *size);
    return r;
}

static double *entry_of(const ShiftRiccati *r, int variable, int other) {
    const int a = r->slots[variable], b = r->slots[other];
    return r->matrix + (size_t)max_int(a, b) * r->size + min_int(a, b);
}

/* That of a control at a stage. */
static double *gain_at(const ShiftRiccati *r, int stage, int variable) {
    return r->gains + ((size_t)stage * r->problem->controls + variable - r->n) * r->size;
}

static void find_crossed(const ShiftRiccati *r, int k) {
    for (int d = 0; d < r->computed_count; d++) {
        double *crossed = r->crossed + (size_t)d * r->size;
        row_clear(crossed, (size_t)r->size);
        for (int i = 0; i < r->n; i++)
            if (r->copies[i] != NOT_A_COPY)
                crossed[r->copies[i]] = *entry_of(r, r->computed[d], i);
        for (const StageEntry *g = r->transition.items; g < r->transition.items + r->transition.count; g++)
            crossed[g->column] += *entry_of(r, r->computed[d], r->computed[g->row]) * g->values[k] / 2;
    }
}

static void clear_slot(const ShiftRiccati *r, int slot) {
    row_clear(r->matrix + (size_t)slot * r->size, (size_t)slot);
    for (int i = slot; i < r->size; i++)
        r->matrix[(size_t)i * r->size + slot] = 0;
}

static void pass_slots_back(const ShiftRiccati *r) {
    int *before = memcpy(r->spare, r->slots, (size_t)r->size * sizeof(int)), *left = r->spare + r->size;
    for (int i = 0; i < r->size; i++)
        r->slots[i] = -1;
    for (int i = 0; i < r->size; i++)
        if (i < r->n && r->copies[i] != NOT_A_COPY)
            r->slots[r->copies[i]] = before[i];
        else
            *left++ = before[i];
    for (int i = 0; i < r->size; i++)
        if (r->slots[i] < 0)
            clear_slot(r, r->slots[i] = *--left);
}

static void add_crossed(const ShiftRiccati *r, int k) {
    const StageEntry *g = r->transition.items, *end = g + r->transition.count;
    while (g < end) {
        const int column = g->column;
        row_clear(r->row, (size_t)r->size);
        for (; g < end && g->column == column; g++)
            cblas_daxpy(r->size, g->values[k], r->crossed + (size_t)g->row * r->size, 1, r->row, 1);
        r->row[column] *= 2;
        for (int i = 0; i < r->size; i++)
            *entry_of(r, column, i) += r->row[i];
    }
}

static void add_hessian(const ShiftRiccati *r, int k, int variables) {
    for (const StageEntry *h = r->hessian.items;
         h < r->hessian.items + r->hessian.count && h->row < variables; h++)
        *entry_of(r, h->row, h->column) += h->values[k];
}

/* Eliminates a variable from those before it. */
static bool eliminate(const ShiftRiccati *r, int variable, double *gain) {
    const double pivot = *entry_of(r, variable, variable);
    if (!(pivot > 0))
        return false;
    const double reciprocal = gain[variable] = 1 / pivot;
    row_clear(r->column, (size_t)r->size);
    for (int i = 0; i < variable; i++)
        gain[i] = -reciprocal * (r->column[r->slots[i]] = *entry_of(r, variable, i));
    WITH_BLAS_BUFFER(
        cblas_dsyr(CblasRowMajor, CblasLower, r->size, -reciprocal, r->column, 1, r->matrix, r->size));
    return true;
}

bool shift_riccati_factor(ShiftRiccati *r) {
    row_clear(r->matrix, (size_t)r->size * r->size);
    for (int i = 0; i < r->size; i++)
        r->slots[i] = i;
    add_hessian(r, r->problem->stages, r->n);
    for (int k = r->problem->stages - 1; k >= 0; k--) {
        find_crossed(r, k);
        pass_slots_back(r);
        add_crossed(r, k);
        add_hessian(r, k, r->size);
        for (int j = r->size - 1; j >= r->n; j--)
            if (!eliminate(r, j, gain_at(r, k, j)))
                return false;
    }
    for (int j = r->n - 1; r->problem->free_start && j >= 0; j--)
        if (!eliminate(r, j, r->start_gains + (size_t)j * r->size))
            return false;
    return true;
}

/* Adds the feedback to each node's controls, and takes the steps; with `offsets`, through those. */
static void run_forward(const ShiftRiccati *r, double *z, Rows offsets) {
    for (int k = 0; k < r->problem->stages; k++, z += r->size) {
        double *next = z + r->size;
        for (int j = r->n; j < r->size; j++)
            z[j] += cblas_ddot(j, gain_at(r, k, j), 1, z, 1);
        for (int i = 0; i < r->n; i++)
            next[i] = (offsets ? offsets[i][k] : 0) + (r->copies[i] != NOT_A_COPY ? z[r->copies[i]] : 0);
        for (const StageEntry *g = r->transition.items; g < r->transition.items + r->transition.count; g++)
            next[r->computed[g->row]] += g->values[k] * z[g->column];
    }
}

/* Carries slopes through an elimination. Returns the part of the variable that is not feedback. */
static double eliminate_slope(double *slopes, int variable, const double *gain) {
    cblas_daxpy(variable, slopes[variable], gain, 1, slopes, 1);
    return -slopes[variable] * gain[variable];
}

/* The slopes at a node of the cost from there on, along the run. `next` has those of the next node. */
static void find_slopes(const ShiftRiccati *r, int k, const double *next, double *slopes) {
    const int variables = next ? r->size : r->n;
    const double *z = r->run + (size_t)k * r->size;
    for (int i = 0; i < variables; i++)
        slopes[i] = r->problem->gradient[i][k];
    for (const StageEntry *h = r->hessian.items;
         h < r->hessian.items + r->hessian.count && h->row < variables; h++) {
        slopes[h->row] += h->values[k] * z[h->column];
        slopes[h->column] += h->row != h->column ? h->values[k] * z[h->row] : 0;
    }
    if (!next)
        return;
    for (int i = 0; i < r->n; i++)
        if (r->copies[i] != NOT_A_COPY)
            slopes[r->copies[i]] += next[i];
    for (const StageEntry *g = r->transition.items; g < r->transition.items + r->transition.count; g++)
        slopes[g->column] += g->values[k] * next[r->computed[g->row]];
}

/* Writes the correction's controls before feedback, and the `multipliers` if they are given. Returns the
 * slopes at the start. */
static double *run_backward(const ShiftRiccati *r, Rows multipliers) {
    double *slopes = r->row, *next = r->column;
    find_slopes(r, r->problem->stages, NULL, slopes);
    for (int k = r->problem->stages - 1; k >= 0; k--) {
        double *spare = next;
        next = slopes;
        slopes = spare;
        for (int i = 0; multipliers && i < r->n; i++)
            if (multipliers[i])
                multipliers[i][k] = next[i];
        find_slopes(r, k, next, slopes);
        for (int j = r->size - 1; j >= r->n; j--)
            r->correction[(size_t)k * r->size + j] = eliminate_slope(slopes, j, gain_at(r, k, j));
    }
    return slopes;
}

static void correct_start(const ShiftRiccati *r, double *slopes) {
    for (int j = r->n - 1; j >= 0; j--)
        r->correction[j] = eliminate_slope(slopes, j, r->start_gains + (size_t)j * r->size);
    for (int j = 0; j < r->n; j++)
        r->correction[j] += cblas_ddot(j, r->start_gains + (size_t)j * r->size, 1, r->correction, 1);
}

void shift_riccati_solve(const ShiftRiccati *r) {
    const Riccati *problem = r->problem;
    const size_t all = (size_t)(problem->stages + 1) * r->size;
    row_clear(r->run, all);
    row_clear(r->correction, all);
    if (problem->start)
        row_copy(r->run, problem->start, (size_t)r->n);
    run_forward(r, r->run, problem->offset);
    double *slopes = run_backward(r, NULL);
    if (problem->free_start)
        correct_start(r, slopes);
    run_forward(r, r->correction, NULL);
    for (size_t i = 0; i < all; i++)
        r->run[i] += r->correction[i];
    for (int first = 0; first <= problem->stages; first += LANE_BLOCK)
        for (int i = 0; i < r->size; i++)
            for (int k = first; problem->step[i] && k < min_int(first + LANE_BLOCK, problem->stages + 1); k++)
                problem->step[i][k] = r->run[(size_t)k * r->size + i];
    run_backward(r, problem->multipliers);
}
