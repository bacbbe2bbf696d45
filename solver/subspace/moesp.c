#include "subspace/moesp.h"

#include "base/blas.h"

enum {
    LONGEST_FILLED = 8, /* cells; a longer step begins a new span */
    MAX_LAGS = 500,
};
/* A share of the variance. It lets a constant input, or data with no noise, be factored. */
static const double RIDGE = 1e-10;

/* Turns a column's sums into means, and interpolates where there were none. */
static void fill_column(DenseMatrix cells, DenseMatrix counts, Span span, int column) {
    int known = -1;
    for (int k = span.first; k < span.end; k++) {
        if (matrix_row(counts, k)[column] == 0)
            continue;
        const double value = matrix_row(cells, k)[column] /= matrix_row(counts, k)[column];
        for (int between = max_int(known + 1, span.first); between < k; between++)
            matrix_row(cells, between)[column] =
                known < 0 ? value
                          : value + (matrix_row(cells, known)[column] - value) * (k - between) / (k - known);
        known = k;
    }
    for (int k = known + 1; known >= 0 && k < span.end; k++)
        matrix_row(cells, k)[column] = matrix_row(cells, known)[column];
}

CellGrid cell_grid_create(Arena *arena, const Drive *drive, double spacing) {
    const LinearLog *log = drive->excerpt->log;
    int *cell_of = RESERVE(arena, int, drive->count);
    LIST(Span) spans = {0};
    double position = 0;
    int cell_count = 0;
    for (int k = 0; k < drive->count; k++) {
        const int length = drive->steps[k].length;
        if (k == 0 || length == STRETCH_START || drive->lengths[length] > LONGEST_FILLED * spacing) {
            *PUSH(arena, spans) = (Span){cell_count, cell_count};
            position = cell_count + lesser(0.5, 0.5 / spacing);
        } else {
            position += drive->lengths[length] / spacing;
        }
        cell_of[k] = (int)position;
        spans.items[spans.count - 1].end = cell_count = cell_of[k] + 1;
    }
    const DenseMatrix cells = matrix_create(arena, cell_count, log->inputs + log->outputs);
    const DenseMatrix counts = matrix_create(arena, cell_count, cells.columns);
    for (int k = 0; k < drive->count; k++) {
        double *sums = matrix_row(cells, cell_of[k]), *count = matrix_row(counts, cell_of[k]);
        const int next = k + 1 < drive->count ? drive->steps[k + 1].length : STRETCH_START;
        for (int j = 0; next != STRETCH_START && j < log->inputs; j++) {
            const struct InputLine line = drive_lines(drive, k + 1)[j];
            sums[j] += (line.level + line.slope * drive->lengths[next] / 2) * drive->lengths[next];
            count[j] += drive->lengths[next];
        }
        for (int i = 0; i < log->outputs; i++)
            if (!isnan(drive_outputs(drive, k)[i])) {
                sums[log->inputs + i] += drive_outputs(drive, k)[i];
                count[log->inputs + i]++;
            }
    }
    for (int k = 0; k < spans.count; k++)
        for (int column = 0; column < cells.columns; column++)
            fill_column(cells, counts, spans.items[k], column);
    return (CellGrid){log, spacing, cells, spans.items, spans.count};
}

static int window_count(const CellGrid *grid, int horizon) {
    int count = 0;
    for (int k = 0; k < grid->span_count; k++)
        count += max_int(0, grid->spans[k].end - grid->spans[k].first - 2 * horizon + 1);
    return count;
}

/* Where a column at a place in the window goes: the future inputs, the whole past, the future outputs. */
static int position_of(const LinearLog *log, int horizon, int place, int column) {
    const int inputs = log->inputs, width = inputs + log->outputs;
    if (place < horizon)
        return horizon * inputs + place * width + column;
    return column < inputs ? (place - horizon) * inputs + column
                           : horizon * (inputs + width) + (place - horizon) * log->outputs + column - inputs;
}

/* Adds a span's windows to the sums, and to the lower triangle of the products. From one place in the window
 * to the next, each of them only loses a term and gains one. */
static void add_windows(const CellGrid *grid, Span span, int horizon, DenseMatrix products, double *sums) {
    const int width = grid->cells.columns, windows = span.end - span.first - 2 * horizon + 1;
    const size_t last = (size_t)windows * width;
    for (int a = 0; windows > 0 && a < width; a++) {
        const double *x = matrix_row(grid->cells, span.first) + a;
        double sum = cblas_ddot(windows, x, width, &(double){1}, 0);
        for (int place = 0; place < 2 * horizon; place++) {
            sum += place ? x[last + (size_t)(place - 1) * width] - x[(size_t)(place - 1) * width] : 0;
            sums[position_of(grid->log, horizon, place, a)] += sum;
        }
        for (int later = a; later < 2 * horizon * width; later++) {
            const int lag = later / width;
            const double *y = x + later - a;
            double product = cblas_ddot(windows, x, width, y, width);
            for (int place = 0; place + lag < 2 * horizon; place++) {
                const size_t at = (size_t)max_int(place - 1, 0) * width;
                product += place ? x[last + at] * y[last + at] - x[at] * y[at] : 0;
                const int i = position_of(grid->log, horizon, place, a);
                const int j = position_of(grid->log, horizon, place + lag, later % width);
                matrix_row(products, max_int(i, j))[min_int(i, j)] += product;
            }
        }
    }
}

DenseMatrix moesp_directions(Arena *arena, const CellGrid *grid, int horizon) {
    const int width = grid->cells.columns;
    while (horizon >= 2 && window_count(grid, horizon) < 3 * horizon * width) /* 1.5 per unknown */
        horizon--;
    if (horizon < 2)
        return (DenseMatrix){0};
    const int size = 2 * horizon * width, windows = window_count(grid, horizon);
    const DenseMatrix covariance = matrix_create(arena, size, size);
    double *sums = NEW(arena, double, size);
    for (int k = 0; k < grid->span_count; k++)
        add_windows(grid, grid->spans[k], horizon, covariance, sums);
    for (int i = 0; i < size; i++)
        for (int j = 0; j <= i; j++)
            matrix_row(covariance, i)[j] =
                (matrix_row(covariance, i)[j] - sums[i] * sums[j] / windows) / windows;
    /* Its Cholesky factor is the L of the data's LQ factorisation. */
    if (!matrix_cholesky(covariance, RIDGE))
        return (DenseMatrix){0};
    const int future = horizon * grid->log->outputs;
    const DenseMatrix explained =
        matrix_part(arena, covariance, size - future, future, horizon * grid->log->inputs, horizon * width);
    const DenseMatrix directions = matrix_gram(arena, matrix_transposed(arena, explained));
    return matrix_symmetric_eigen(arena, directions, NEW(arena, double, future)) ? directions
                                                                                 : (DenseMatrix){0};
}

/* No real pole gives a sign that alternates, so a negative root keeps only its rate of decay. */
static double complex pole_of_root(const CellGrid *grid, double complex root) {
    if (grid->log->discrete && grid->spacing == 1)
        return root;
    const double complex pole =
        (log(greater(cabs(root), 1e-9)) + (cimag(root) == 0 ? 0 : carg(root)) * I) / grid->spacing;
    return grid->log->discrete ? cexp(pole) : pole;
}

PoleList moesp_poles(Arena *arena, const CellGrid *grid, DenseMatrix directions, int order) {
    const int outputs = grid->log->outputs, shifted = directions.columns - outputs;
    if (order > shifted)
        return (PoleList){0};
    /* The directions are the columns of an observability matrix, which the state matrix shifts by a step. */
    const DenseMatrix early = matrix_part(arena, directions, 0, order, 0, shifted);
    const DenseMatrix late = matrix_part(arena, directions, 0, order, outputs, shifted);
    const DenseMatrix gram = matrix_gram(arena, matrix_transposed(arena, early));
    for (int i = 0; i < order; i++)
        matrix_row(gram, i)[i] += RIDGE;
    DenseMatrix a = matrix_product(arena, early, matrix_transposed(arena, late));
    double complex *roots = NEW(arena, double complex, order);
    double complex *vectors = NEW(arena, double complex, (order * order));
    if (!matrix_solve(arena, gram, &a) || !matrix_eigen(arena, a, roots, vectors))
        return (PoleList){0};
    PoleList poles = {NEW(arena, Pole, order), 0};
    for (int k = 0; k < order; k++) {
        if (cimag(roots[k]) < 0)
            continue;
        double complex *shape = NEW(arena, double complex, outputs);
        for (int i = 0; i < outputs; i++)
            for (int j = 0; j < order; j++)
                shape[i] += matrix_row(directions, j)[i] * vectors[k * order + j];
        poles.items[poles.count++] = (Pole){pole_of_root(grid, roots[k]), shape};
    }
    return poles;
}

int cell_grid_lag(Arena *arena, const CellGrid *grid, int input, int most) {
    const int lags = min_int(MAX_LAGS, (int)(most / grid->spacing)) + 1, count = grid->cells.rows;
    const DenseMatrix changes = matrix_create(arena, grid->cells.columns, count);
    for (const Span *span = grid->spans; span < grid->spans + grid->span_count; span++)
        for (int k = span->first + 1; k < span->end; k++)
            for (int i = 0; i < changes.rows; i++)
                matrix_row(changes, i)[k] = matrix_row(grid->cells, k)[i] - matrix_row(grid->cells, k - 1)[i];
    double *strengths = NEW(arena, double, lags), strongest = 0;
    for (int lag = 0; lag < min_int(lags, count); lag++) {
        for (int i = grid->log->inputs; i < changes.rows; i++)
            strengths[lag] += square(
                cblas_ddot(count - lag, matrix_row(changes, input), 1, matrix_row(changes, i) + lag, 1));
        strongest = greater(strongest, strengths[lag]);
    }
    int lag = 0;
    while (strengths[lag] < 0.75 * strongest) /* a periodic input has later peaks that are as strong */
        lag++;
    return (int)(max_int(lag - 1, 0) * grid->spacing);
}
