#include "nlp/kernels.h"

#include <float.h>

#include "base/numbers.h"
#include "base/vector_math.h"
#include "base/vector_ops.h"

static const double DUAL_BAND = 1e10; /* Waechter and Biegler's kappa_Sigma */

/* GCC keeps reductions in registers only if they are spelt as vectors. */
#define AT(array) (*(Vector *)((array) + i))
#define EACH_VECTOR(count) for (int i = 0; i < (count); i += SIMD_WIDTH)

ALWAYS_INLINE Vector larger(Vector a, Vector b) {
    Vector result;
    VECTORIZE()
    for (int k = 0; k < SIMD_WIDTH; k++)
        result[k] = greater(a[k], b[k]);
    return result;
}

ALWAYS_INLINE Vector smaller(Vector a, Vector b) {
    Vector result;
    VECTORIZE()
    for (int k = 0; k < SIMD_WIDTH; k++)
        result[k] = lesser(a[k], b[k]);
    return result;
}

ALWAYS_INLINE double sum_of(Vector a) {
    double sum = a[0];
    for (int k = 1; k < SIMD_WIDTH; k++)
        sum += a[k];
    return sum;
}

ALWAYS_INLINE double max_of(Vector a) {
    double max = a[0];
    for (int k = 1; k < SIMD_WIDTH; k++)
        max = greater(a[k], max);
    return max;
}

static BarrierMeasures measure(const Barrier *barrier, const double *lagrangian_gradient) {
    const Barrier b = *barrier;
    Vector error = {0}, duals = {0}, least = broadcast(INFINITY), most = {0}, products = {0}, largest = {0},
           nan = {0};
    EACH_VECTOR (b.count) {
        const Vector below = AT(b.lower_dual), above = AT(b.upper_dual), w = AT(b.w);
        const LaneMask has_lower = AT(b.lower_inverse) > 0, has_upper = AT(b.upper_inverse) > 0;
        const Vector low = below * (w - AT(b.lower)), high = above * (AT(b.upper) - w);
        const Vector slope = where(AT(b.scale) > 0, AT(lagrangian_gradient) - below + above, broadcast(0));
        nan += 0 * slope;
        error = larger(magnitude(slope) * AT(b.scale), error);
        duals += (below + above) * AT(b.scale);
        least = smaller(
            smaller(where(has_lower, low, broadcast(INFINITY)), where(has_upper, high, broadcast(INFINITY))),
            least);
        const Vector ulp = DBL_EPSILON * magnitude(w); /* a distance to a bound is no more exact than this */
        most = larger(larger(where(has_lower, low - below * ulp, broadcast(0)),
                             where(has_upper, high - above * ulp, broadcast(0))),
                      most);
        products += where(has_lower, low, broadcast(0)) + where(has_upper, high, broadcast(0));
        largest = larger(magnitude(w - AT(b.origin)) * AT(b.inverse_scale), largest);
    }
    return (BarrierMeasures){max_of(error) + sum_of(nan),
                             sum_of(duals),
                             -max_of(-least),
                             max_of(most),
                             sum_of(products),
                             max_of(largest)};
}

static void curvature(const Barrier *barrier, double damping, double *diagonal) {
    const Barrier b = *barrier;
    EACH_VECTOR (b.count) {
        const Vector bounds = AT(b.lower_dual) * AT(b.lower_inverse) + AT(b.upper_dual) * AT(b.upper_inverse);
        AT(diagonal) = where(AT(b.scale) > 0, bounds + damping * AT(b.damping), broadcast(FIXED_CURVATURE));
    }
}

static void residual(const Barrier *barrier, const double *lagrangian_gradient, Centering centering,
                     double *result) {
    const Barrier b = *barrier;
    EACH_VECTOR (b.count) {
        const Vector down =
            (centering.mu - centering.fraction * AT(b.upper_correction)) * AT(b.upper_inverse);
        const Vector up = (centering.mu - centering.fraction * AT(b.lower_correction)) * AT(b.lower_inverse);
        AT(result) = where(AT(b.scale) > 0, AT(lagrangian_gradient) + down - up, broadcast(0));
    }
}

static StepMeasures complete_step(const Barrier *barrier, const double *cost_gradient, Centering centering) {
    const Barrier b = *barrier;
    Vector primal = {0}, dual = {0}, slope = {0}, length = {0};
    EACH_VECTOR (b.count) {
        const Vector step = AT(b.step) = where(AT(b.scale) > 0, AT(b.step), broadcast(0));
        const Vector low = AT(b.lower_inverse), high = AT(b.upper_inverse);
        const Vector below = AT(b.lower_dual), above = AT(b.upper_dual);
        const Vector below_step = AT(b.lower_dual_step) =
            (centering.mu - centering.fraction * AT(b.lower_correction) - below * step) * low - below;
        const Vector above_step = AT(b.upper_dual_step) =
            (centering.mu - centering.fraction * AT(b.upper_correction) + above * step) * high - above;
        primal = larger(larger(-step * low, step * high), primal);
        /* 0/0 where there is no bound, which larger() passes over */
        dual = larger(-below_step / below, larger(-above_step / above, dual));
        slope += (AT(cost_gradient) + centering.mu * (high - low)) * step;
        length = larger(magnitude(step) * AT(b.inverse_scale), length);
    }
    return (StepMeasures){max_of(primal), max_of(dual), sum_of(slope), max_of(length)};
}

static ProductChange predict(const Barrier *barrier) {
    const Barrier b = *barrier;
    Vector primal = {0}, dual = {0}, both = {0};
    EACH_VECTOR (b.count) {
        const Vector step = AT(b.step), below = AT(b.lower_dual_step), above = AT(b.upper_dual_step);
        both += (AT(b.lower_correction) = step * below) + (AT(b.upper_correction) = -step * above);
        primal += step * (AT(b.lower_dual) - AT(b.upper_dual));
        dual += where(AT(b.lower_inverse) > 0, below * (AT(b.w) - AT(b.lower)), broadcast(0)) +
                where(AT(b.upper_inverse) > 0, above * (AT(b.upper) - AT(b.w)), broadcast(0));
    }
    return (ProductChange){sum_of(primal), sum_of(dual), sum_of(both)};
}

/* Rounding can land a variable on its bound. It then counts as this far inside. */
ALWAYS_INLINE Vector least_distance(Vector w) {
    return 0.25 * DBL_EPSILON * magnitude(w);
}

/* The log of a product, to save on logs. A few ratios at a time cannot overflow. */
static double log_gain(const Barrier *barrier, const double *trial) {
    enum { GROUP = 8 * SIMD_WIDTH };
    const Barrier b = *barrier;
    Vector total = {0};
    for (int first = 0; first < b.count; first += GROUP) {
        Vector product = broadcast(1);
        for (int i = first; i < min_int(first + GROUP, b.count); i += SIMD_WIDTH) {
            const Vector change = AT(trial) - AT(b.w);
            const Vector low = AT(b.lower_inverse), high = AT(b.upper_inverse),
                         least = least_distance(AT(trial));
            product *= larger(least * low, 1 + change * low) * larger(least * high, 1 - change * high);
        }
        VECTORIZE()
        for (int k = 0; k < SIMD_WIDTH; k++)
            total[k] += log(product[k]);
    }
    return sum_of(total);
}

static void accept(const Barrier *barrier, double dual_step, double mu) {
    const Barrier b = *barrier;
    EACH_VECTOR (b.count) {
        const Vector w = AT(b.w), least = least_distance(w) + 1e-30 * AT(b.scale);
        const Vector low = AT(b.lower_inverse) = 1 / larger(w - AT(b.lower), least);
        const Vector high = AT(b.upper_inverse) = 1 / larger(AT(b.upper) - w, least);
        const Vector below = AT(b.lower_dual) + dual_step * AT(b.lower_dual_step);
        const Vector above = AT(b.upper_dual) + dual_step * AT(b.upper_dual_step);
        AT(b.lower_dual) = smaller(larger(below, mu / DUAL_BAND * low), mu * DUAL_BAND * low);
        AT(b.upper_dual) = smaller(larger(above, mu / DUAL_BAND * high), mu * DUAL_BAND * high);
    }
}

static void recenter(const Barrier *barrier, double mu, double fraction) {
    const Barrier b = *barrier;
    EACH_VECTOR (b.count) {
        const Vector lower = AT(b.lower), upper = AT(b.upper),
                     most = smaller(fraction * AT(b.scale), 0.25 * (upper - lower));
        const Vector w = AT(b.w) =
            smaller(larger(AT(b.w), lower + smaller(mu / magnitude(AT(b.lower_dual)), most)),
                    upper - smaller(mu / magnitude(AT(b.upper_dual)), most));
        AT(b.lower_dual) = larger(AT(b.lower_dual), mu / (w - lower));
        AT(b.upper_dual) = larger(AT(b.upper_dual), mu / (upper - w));
    }
}

static Norms norms(const double *values, const double *weights, int count) {
    Vector sum = {0}, max = {0};
    EACH_VECTOR (count) {
        const Vector entry = magnitude(AT(values)) * AT(weights);
        sum += entry;
        max = larger(entry, max);
    }
    return (Norms){sum_of(sum), max_of(max)};
}

static void combine(double *result, const double *a, double factor, const double *b, int count) {
    EACH_LANE (count)
        result[k] = a[k] + factor * b[k];
}

static void add_product(double *total, const double *a, const double *b, int count) {
    EACH_LANE (count)
        total[k] += a[k] * b[k];
}

static void add_triple(double *total, const double *a, const double *b, const double *c, int count) {
    EACH_LANE (count)
        total[k] += a[k] * b[k] * c[k];
}

static void add_quotient(double *total, double factor, const double *a, const double *b, int count) {
    EACH_LANE (count)
        total[k] += factor * a[k] / b[k];
}

const NlpKernels SIMD_NAME(nlp_kernels) = {measure,     curvature,  residual,    complete_step, predict,
                                           log_gain,    accept,     recenter,    norms,         combine,
                                           add_product, add_triple, add_quotient};
