#include "filter/belief.h"

#include "base/blas.h"
#include "base/dense_matrix.h"
#include "base/numbers.h"
#include "base/rows.h"
#include "base/simd.h"

/* Of a variance. If the unknowns before it explain all but this, the rest is rounding. */
static const double SINGULAR = 1e-14;

void belief_copy(Belief to, Belief from) {
    row_copy(to.mean, from.mean, (size_t)belief_numbers(from.count));
}

bool belief_is_finite(Belief belief) {
    double total = 0;
    for (int i = 0; i < belief.count; i++)
        total += belief.mean[i] + belief_variance(belief, i);
    return isfinite(total);
}

void belief_reset(Belief belief, int unknown, double mean, double deviation) {
    for (int j = 0; j < belief.count; j++)
        belief.covariance[unknown * belief.count + j] = belief.covariance[j * belief.count + unknown] =
            j == unknown ? square(deviation) : 0;
    belief.mean[unknown] = mean;
}

Innovation belief_observe(Belief belief, Observation observation, double *scratch) {
    const int count = belief.count;
    const double *jacobian = observation.jacobian;
    double *gain = scratch, innovation = observation.residual, variance = 0;
    for (int j = 0; j < count; j++)
        innovation -= jacobian[j] * (belief.mean[j] - observation.point[j]);
    if (!isfinite(innovation))
        return (Innovation){NAN, NAN};
    row_clear(gain, count);
    for (int j = 0; j < count; j++)
        if (jacobian[j] != 0) /* a channel seldom sees more than a few unknowns */
            cblas_daxpy(count, jacobian[j], belief.covariance + j * count, 1, gain, 1);
    for (int i = 0; i < count; i++)
        variance += jacobian[i] * gain[i];
    variance = greater(variance, 0) + square(observation.noise);
    const double precision = 1 / variance;
    for (int i = 0; i < count; i++) {
        const double own = gain[i];
        belief.mean[i] += own * precision * innovation;
        VECTORIZE()
        for (int j = 0; j < count; j++)
            belief.covariance[i * count + j] -= own * gain[j] * precision;
    }
    return (Innovation){innovation, sqrt(variance)};
}

/* product = a b + kept * product, where b may be transposed */
static void multiply(int count, const double *a, const double *b, enum CBLAS_TRANSPOSE of_b, double kept,
                     double *product) {
    WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasNoTrans, of_b, count, count, count, 1, a, count, b,
                                 count, kept, product, count));
}

void matrix_multiply(int count, const double *a, const double *b, double *product) {
    multiply(count, a, b, CblasNoTrans, 0, product);
}

void covariance_transform(int count, const double *transition, double *covariance, double kept,
                          double *scratch) {
    matrix_multiply(count, transition, covariance, scratch);
    multiply(count, scratch, transition, CblasTrans, kept, covariance);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            covariance[i * count + j] = covariance[j * count + i];
}

void covariance_root(int count, const double *covariance, double *root) {
    if (root != covariance)
        row_copy(root, covariance, (size_t)count * count);
    matrix_root((DenseMatrix){count, count, root}, SINGULAR);
}
