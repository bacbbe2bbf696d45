#include "noise/dependence.h"

#include "base/blas.h"
#include "base/rows.h"
#include "data/moments.h"
#include "filter/belief.h"

/* A term sums the lags from one edge up to the next. */
static const int EDGES[] = {0, 1, 2, 3, 4, 8, 16, 32, 64};
enum { MOST_TERMS = 8, VALUES_PER_TERM = 8, FEWEST_VALUES = 10 };
/* Values for each lag that is reached. Long sums of a series' own past are biased by its fitted mean: at 4,
 * false alarms were three times too many. */
enum { VALUES_PER_OWN_LAG = 32, VALUES_PER_OTHER_LAG = 4 };
static const double ROUNDING = 1e-10; /* of a sum of squares: with less left, there is nothing to explain */

/* The regressors and then the series, a column each. */
typedef struct {
    TestedSeries series;
    double *columns, *sums;
    int width;
    int given_lags; /* of the series' own, that are not under test */
} LaggedRegression;

static LaggedRegression regression_create(Arena *arena, TestedSeries series) {
    return (LaggedRegression){series, RESERVE(arena, double, (size_t)(2 * MOST_TERMS + 2) * series.count),
                              NEW(arena, double, series.count + 1), 0, 0};
}

static double *add_column(LaggedRegression *regression) {
    return regression->columns + (size_t)regression->width++ * regression->series.count;
}

/* Returns how many lags it reaches. */
static int add_past(LaggedRegression *regression, const double *values, double mean, int first_lag,
                    int per_lag) {
    const TestedSeries series = regression->series;
    int terms = 1;
    while (terms < MOST_TERMS &&
           max_int(VALUES_PER_TERM * (terms + 1), per_lag * EDGES[terms + 1]) <= series.count)
        terms++;
    double *sums = regression->sums;
    for (int k = 0; k < series.count; k++)
        sums[k + 1] = sums[k] + values[k] - mean;
    for (int term = 0; term < terms; term++) {
        double *column = add_column(regression);
        for (int k = 0; k < series.count; k++) {
            const int start = k - series.ages[k], end = k + 1 - first_lag;
            column[k] = sums[max_int(start, end - EDGES[term])] - sums[max_int(start, end - EDGES[term + 1])];
        }
    }
    return EDGES[terms];
}

/* The upper tail of the chi-squared distribution, by Wilson and Hilferty's cube root. */
static double chi_squared_tail(double value, int freedom) {
    const double variance = 2. / (9 * freedom);
    return erfc((cbrt(value / freedom) - 1 + variance) / sqrt(2 * variance)) / 2;
}

/* Tests the columns after the first `given`, by the ratio of likelihoods with Bartlett's correction. Slow
 * columns bias each given lag's weight by up to their number over the count, which would pass for a gain. */
static Dependence test(Arena *arena, LaggedRegression *regression, int given, double mean) {
    const int count = regression->series.count;
    double *target = add_column(regression);
    for (int k = 0; k < count; k++)
        target[k] = regression->series.values[k] - mean;
    const int width = regression->width, last = width - 1;
    double *root = NEW(arena, double, (width * width));
    WITH_BLAS_BUFFER(cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, width, count, 1,
                                 regression->columns, count, 0, root, width));
    const double total = root[last * width + last];
    covariance_root(width, root, root);
    double explained = 0;
    int freedom = 0;
    for (int j = given; j < last; j++) {
        explained += square(root[last * width + j]);
        freedom += root[j * width + j] > 0;
    }
    const double rest = square(root[last * width + last]), before = explained + rest;
    if (freedom == 0 || !(before > ROUNDING * total))
        return (Dependence){0, 1, 0};
    const double left = count - given, bias = (double)regression->given_lags * freedom / count;
    const double statistic = (left - freedom / 2. - 1) * log(before / rest) / (1 + bias);
    return (Dependence){greater(0, 1 - rest / before * left / (left - freedom)),
                        chi_squared_tail(statistic, freedom), explained / count};
}

Dependence dependence_on_own_past(Arena *arena, TestedSeries series) {
    if (series.count < FEWEST_VALUES)
        return (Dependence){NAN, NAN, NAN};
    const ArenaMark mark = arena_mark(arena);
    LaggedRegression regression = regression_create(arena, series);
    add_past(&regression, series.values, 0, 1, VALUES_PER_OWN_LAG);
    const Dependence found = test(arena, &regression, 0, 0);
    arena_rewind(arena, mark);
    return found;
}

Dependence dependence_on_other(Arena *arena, TestedSeries series, const double *other, int first_lag) {
    if (series.count < FEWEST_VALUES)
        return (Dependence){NAN, NAN, NAN};
    const Moments others = moments_of(other, series.count, 1);
    if (others.min == others.max)
        return (Dependence){0, 1, 0};
    const ArenaMark mark = arena_mark(arena);
    const double mean = moments_of(series.values, series.count, 1).mean;
    LaggedRegression regression = regression_create(arena, series);
    row_fill(add_column(&regression), series.count, 1);
    regression.given_lags =
        add_past(&regression, series.values, mean, 1, series.smooth ? VALUES_PER_TERM : VALUES_PER_OWN_LAG);
    const int given = regression.width;
    add_past(&regression, other, others.mean, first_lag, VALUES_PER_OTHER_LAG);
    const Dependence found = test(arena, &regression, given, mean);
    arena_rewind(arena, mark);
    return found;
}

void dependence_dry_run(Arena *arena, int count) {
    const ArenaMark mark = arena_mark(arena);
    regression_create(arena, (TestedSeries){.count = count});
    arena_rewind(arena, mark);
}
