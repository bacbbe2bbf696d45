#include "data/likely_lag.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/rows.h"

enum { MOST_SAMPLES = 4000 }; /* a round choice, which bounds the work on a long log */
/* The regressors that are the same at every lag, and then what they are to explain. */
enum { CONSTANT, PRESENT, PREVIOUS, CHANGE, COLUMNS };

typedef struct {
    const Records *records;
    LagQuery query;
    int count;
    int *rows, *firsts; /* per sample: its row, and the first of its trajectory */
    double *columns[COLUMNS];
    double *sums; /* per row, of the source before it */
} LagRegression;

/* Each row has the latest measurement in its trajectory, or NAN before the first. */
static double *hold_measurements(Arena *arena, const Records *records, int channel) {
    double *values = RESERVE(arena, double, records->rows);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row < run->end; row++)
            values[row] =
                given_or(records_measured(records, row)[channel], row > run->first ? values[row - 1] : NAN);
    return values;
}

static void take_samples(Arena *arena, LagRegression *regression) {
    const Records *records = regression->records;
    const int span = regression->query.span, stride = 1 + records->rows / MOST_SAMPLES;
    const double *y = hold_measurements(arena, records, regression->query.channel);
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first; row + span < run->end; row++) {
            const double previous = y[max_int(row - span, run->first)];
            if (row % stride != 0 || isnan(previous))
                continue;
            const int at = regression->count++;
            regression->rows[at] = row;
            regression->firsts[at] = run->first;
            regression->columns[CONSTANT][at] = 1;
            regression->columns[PRESENT][at] = y[row];
            regression->columns[PREVIOUS][at] = previous;
            regression->columns[CHANGE][at] = y[row + span] - y[row];
        }
}

/* Takes out of `x` its parts along the first so many columns, which are orthonormal. Returns its length then,
 * or 0 if only rounding is left. */
static double orthogonalize(const LagRegression *regression, int columns, double *x) {
    const int count = regression->count;
    const double before = cblas_ddot(count, x, 1, x, 1);
    for (int i = 0; i < columns; i++)
        cblas_daxpy(count, -cblas_ddot(count, regression->columns[i], 1, x, 1), regression->columns[i], 1, x,
                    1);
    const double after = cblas_ddot(count, x, 1, x, 1);
    return after > 1e-20 * before ? sqrt(after) : 0;
}

/* Of the source up to a row, which may be before its trajectory. */
static double sum_before(const LagRegression *regression, int row, int first) {
    const double *sums = regression->sums;
    return row >= first ? sums[row] : sums[first] - (first - row) * (sums[first + 1] - sums[first]);
}

static double explained_at(const LagRegression *regression, int lag, double *x) {
    for (int i = 0; i < regression->count; i++) {
        const int sent = regression->rows[i] - lag, first = regression->firsts[i];
        x[i] = sum_before(regression, sent + regression->query.span, first) -
               sum_before(regression, sent, first);
    }
    const double length = orthogonalize(regression, CHANGE, x);
    return length > 0 ? fabs(cblas_ddot(regression->count, x, 1, regression->columns[CHANGE], 1)) / length
                      : 0;
}

int likely_lag(Arena *arena, const Records *records, LagQuery query) {
    const ArenaMark mark = arena_mark(arena);
    LagRegression regression = {records, query, .rows = RESERVE(arena, int, MOST_SAMPLES),
                                .firsts = RESERVE(arena, int, MOST_SAMPLES),
                                .sums = NEW(arena, double, records->rows + 1)};
    for (int row = 0; row < records->rows; row++)
        regression.sums[row + 1] = regression.sums[row] + records_forcing(records, row)[query.source] -
                                   records_forcing(records, 0)[query.source];
    for (int i = 0; i < COLUMNS; i++)
        regression.columns[i] = RESERVE(arena, double, MOST_SAMPLES);
    take_samples(arena, &regression);
    for (int i = 0; i < COLUMNS; i++) {
        const double length = orthogonalize(&regression, i, regression.columns[i]);
        cblas_dscal(regression.count, length > 0 ? 1 / length : 0, regression.columns[i], 1);
    }
    double *x = RESERVE(arena, double, MOST_SAMPLES), most = 0;
    int best = 0;
    for (int lag = 0; lag < query.lags; lag++) {
        const double explained = explained_at(&regression, lag, x);
        best = explained > most ? lag : best;
        most = greater(explained, most);
    }
    arena_rewind(arena, mark);
    return best;
}
