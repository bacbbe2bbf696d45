#include "posterior/normal_scores.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/rows.h"

static const double CERTAIN = 8; /* standard deviations, past which a bound changes nothing in a double */
/* A shuffle is kept once this share of its square is uncorrelated with the earlier rows; else the best of so
 * many is. Either leaves its strata nearly as they were. */
static const double FRESH_ENOUGH = 0.9;
enum { SHUFFLES = 8 };

static double share_below(double score) {
    return erfc(-score / M_SQRT2) / 2;
}

/* Newton's method on the logarithm, which is concave, so it converges from anywhere. */
double normal_quantile(double probability) {
    if (probability > 0.5)
        return -normal_quantile(1 - probability);
    const double wanted = log(greater(probability, share_below(-CERTAIN)));
    double score = -sqrt(-2 * wanted), step = INFINITY;
    for (int i = 0; i < 50 && fabs(step) > 1e-12; i++) {
        const double share = share_below(score), density = exp(-square(score) / 2) / sqrt(2 * M_PI);
        score += step = (wanted - log(share)) * share / density;
    }
    return score;
}

double normal_truncated(double score, double low, double high) {
    if (low < -CERTAIN && high > CERTAIN)
        return clamp(score, low, high);
    const double cut = share_below(low);
    return clamp(normal_quantile(cut + (share_below(high) - cut) * share_below(score)), low, high);
}

static void shuffle(double *values, int count, Random *random) {
    for (int i = count - 1; i > 0; i--) {
        const int other = random_index(random, i + 1);
        const double kept = values[i];
        values[i] = values[other];
        values[other] = kept;
    }
}

/* Takes out of `row` what lies along some rows of unit length, and returns the length that is left. */
static double orthogonalise(double *row, const double *earlier, int count, int length) {
    for (int i = 0; i < count; i++, earlier += length)
        cblas_daxpy(length, -cblas_ddot(length, row, 1, earlier, 1), earlier, 1, row, 1);
    return cblas_dnrm2(length, row, 1);
}

/* Writes a row of unit length after `count` others. `strata` has unit length too. */
static void add_row(double *row, int count, double *strata, double *trial, int points, Random *random) {
    double best = 0;
    for (int i = 0; best < 1e-6 || (i < SHUFFLES && square(best) < FRESH_ENOUGH); i++) {
        shuffle(strata + 1, points - 1, random);
        row_copy(trial, strata, points);
        const double left = orthogonalise(trial, row - (size_t)count * points, count, points);
        if (left > best)
            row_copy(row, trial, points);
        best = greater(left, best);
    }
    cblas_dscal(points, 1 / best, row, 1);
}

DenseMatrix normal_scores(Arena *arena, int dimensions, int points, Random *random) {
    const DenseMatrix scores = matrix_create(arena, dimensions, points);
    for (int i = 0; points == 2 && i < dimensions; i++)
        matrix_row(scores, i)[1] = random_index(random, 2) ? 1 : -1;
    if (points < 3)
        return scores;
    double *strata = NEW(arena, double, points), *trial = RESERVE(arena, double, points);
    for (int i = 1; i < points; i++)
        strata[i] = normal_quantile((i - 0.5) / (points - 1));
    cblas_dscal(points, 1 / cblas_dnrm2(points, strata, 1), strata, 1);
    for (int i = 0; i < dimensions; i++)
        add_row(matrix_row(scores, i), i % (points - 2), strata, trial, points, random);
    cblas_dscal(dimensions * points, sqrt(points), scores.at, 1);
    return scores;
}
