#include "subspace/basis.h"

#include "base/numbers.h"
#include "base/rows.h"

/* A share of the states' variance, which stands in for that of a direction that the data never moves in. */
static const double LEAST_VARIANCE = 1e-10;
/* A measured state that is constant, or follows from the others, is given so much motion of its own. */
static const double OWN_PART = 1e-4;

void state_space_center(Arena *arena, StateSpace *model, int rows) {
    const int n = model->order;
    const DenseMatrix path = {rows, n, model->path}, mean = matrix_create(arena, n, 1);
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < n; i++)
            mean.at[i] += matrix_row(path, row)[i] / rows;
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < n; i++)
            matrix_row(path, row)[i] -= mean.at[i];
    const DenseMatrix rates = matrix_product(arena, (DenseMatrix){n, n, model->a}, mean);
    const DenseMatrix outputs = matrix_product(arena, (DenseMatrix){model->outputs, n, model->c}, mean);
    for (int i = 0; i < n; i++)
        model->drift[i] += rates.at[i] - (model->discrete ? mean.at[i] : 0);
    for (int i = 0; i < model->outputs; i++)
        model->output_offset[i] += model->output_scale[i] * outputs.at[i];
}

/* Replaces it by matrix inverse(basis). */
static bool divide(Arena *arena, DenseMatrix *matrix, DenseMatrix basis) {
    DenseMatrix columns = matrix_transposed(arena, *matrix);
    const bool solved = matrix_solve(arena, matrix_transposed(arena, basis), &columns);
    *matrix = matrix_transposed(arena, columns);
    return solved;
}

DenseMatrix basis_similar(Arena *arena, DenseMatrix basis, DenseMatrix matrix) {
    divide(arena, &matrix, basis);
    return matrix_product(arena, basis, matrix);
}

static void store(double *to, DenseMatrix matrix) {
    row_copy(to, matrix.at, (size_t)matrix.rows * matrix.columns);
}

bool state_space_change_basis(Arena *arena, StateSpace *model, int rows, DenseMatrix basis) {
    const int n = model->order;
    const ArenaMark mark = arena_mark(arena);
    DenseMatrix c = {model->outputs, n, model->c};
    const bool regular = divide(arena, &c, basis);
    if (regular) {
        store(model->a, basis_similar(arena, basis, (DenseMatrix){n, n, model->a}));
        store(model->b, matrix_product(arena, basis, (DenseMatrix){n, model->inputs, model->b}));
        store(model->c, c);
        store(model->drift, matrix_product(arena, basis, (DenseMatrix){n, 1, model->drift}));
        store(model->path,
              matrix_product(arena, (DenseMatrix){rows, n, model->path}, matrix_transposed(arena, basis)));
    }
    arena_rewind(arena, mark);
    return regular;
}

DenseMatrix basis_balanced(Arena *arena, DenseMatrix path, DenseMatrix observability) {
    const int n = path.columns;
    const DenseMatrix root = matrix_gram(arena, path);
    for (int i = 0; i < n * n; i++)
        root.at[i] /= path.rows;
    for (int i = 0; i < n; i++) {
        double *variance = &matrix_row(root, i)[i];
        *variance += LEAST_VARIANCE * *variance + square(LEAST_VARIANCE);
    }
    if (!matrix_cholesky(root, 0))
        return matrix_identity(arena, n);
    DenseMatrix basis =
        matrix_product(arena, matrix_transposed(arena, root), matrix_product(arena, observability, root));
    return matrix_symmetric_eigen(arena, basis, NEW(arena, double, n)) && divide(arena, &basis, root)
               ? basis
               : matrix_identity(arena, n);
}

/* Takes from a vector its part in some orthonormal rows, and returns the square of what is left. */
static double orthogonalize(DenseMatrix rows, int count, double *vector) {
    for (int k = 0; k < count; k++) {
        double part = 0;
        for (int i = 0; i < rows.columns; i++)
            part += matrix_row(rows, k)[i] * vector[i];
        for (int i = 0; i < rows.columns; i++)
            vector[i] -= part * matrix_row(rows, k)[i];
    }
    double left = 0;
    for (int i = 0; i < rows.columns; i++)
        left += square(vector[i]);
    return left;
}

/* Adds a row along what is left of a vector, unless that is less than `least`. */
static bool extend(DenseMatrix rows, int *count, const double *vector, double least) {
    double *row = matrix_row(rows, *count);
    row_copy(row, vector, (size_t)rows.columns);
    const double left = orthogonalize(rows, *count, row);
    if (!(left > least))
        return false;
    for (int i = 0; i < rows.columns; i++)
        row[i] /= sqrt(left);
    ++*count;
    return true;
}

/* Adds any row that is missing. While one is, some axis has a share of 1/n in it. */
static const double *extend_freely(DenseMatrix rows, int *count, DenseMatrix identity) {
    int axis = 0;
    while (!extend(rows, count, matrix_row(identity, axis), 0.5 / rows.rows))
        axis++;
    return matrix_row(rows, *count - 1);
}

bool state_space_measure_states(Arena *arena, StateSpace *model, int rows, const int *states) {
    const int n = model->order;
    const DenseMatrix c = {model->outputs, n, model->c}, identity = matrix_identity(arena, n);
    const DenseMatrix basis = matrix_create(arena, n, n), spanned = matrix_create(arena, n, n);
    bool *measured = NEW(arena, bool, n), *dependent = NEW(arena, bool, n);
    int count = 0;
    for (int i = 0; i < model->outputs; i++) {
        if (states[i] < 0)
            continue;
        row_copy(matrix_row(basis, states[i]), matrix_row(c, i), (size_t)n);
        measured[states[i]] = true;
        dependent[states[i]] = !extend(spanned, &count, matrix_row(c, i), square(OWN_PART));
    }
    for (int state = 0; state < n; state++) {
        if (measured[state] && !dependent[state])
            continue;
        const double *missing = extend_freely(spanned, &count, identity);
        for (int j = 0; j < n; j++)
            matrix_row(basis, state)[j] += (dependent[state] ? OWN_PART : 1) * missing[j];
    }
    if (!state_space_change_basis(arena, model, rows, basis))
        return false;
    double *noise = NEW(arena, double, n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            noise[i] = hypot(noise[i], matrix_row(basis, i)[j] * model->process_noise[j]);
    row_copy(model->process_noise, noise, (size_t)n);
    return true;
}
