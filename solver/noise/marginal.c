#include "noise/marginal.h"

#include "base/blas.h"
#include "filter/belief.h"

/* Strengths are tried at so many powers of this ratio on each side, which span the doubt that 100 rows leave.
 */
static const double RATIO = 1.7;
enum { MOST_POWERS = 3 };
enum { PLENTY = 2000 }; /* measurements for each parameter, which leave no doubt that matters */
static const double NEGLIGIBLE = 0.02; /* a weight, beside that of the likeliest strength */

bool marginal_identifies_alike(const double *covariance, const double *other, int count) {
    for (int i = 0; i < count * count; i++)
        if (!isfinite(covariance[i]) != !isfinite(other[i]))
            return false;
    return true;
}

double marginal_log_volume(Arena *arena, const double *covariance, int count) {
    double *root = COPY(arena, double, covariance, (count * count)), total = 0;
    for (int i = 0; i < count * count; i++)
        root[i] = isfinite(root[i]) ? root[i] : 0;
    covariance_root(count, root, root);
    for (int i = 0; i < count; i++)
        total += root[i * count + i] > 0 ? log(root[i * count + i]) : 0;
    return total;
}

/* Returns the logarithm of the strength's weight, less a constant; NAN if the same parameters are not
 * identified. */
static double try_strength(Arena *arena, FilterOptimum optimum, double strength, const double *likeliest,
                           const Monitor *monitor, double *covariance) {
    const Flow *flow = optimum.model->flow;
    const ArenaMark mark = arena_mark(arena);
    const Levels levels = levels_create(arena, flow);
    row_copy(levels.all, optimum.levels.all, levels.count);
    cblas_dscal(flow->records->channel_count, strength, levels.coloured, 1);
    cblas_dscal(flow->states, strength, levels.process, 1);
    const FilterOutputs outputs = {
        RESERVE(arena, double, (size_t)optimum.model->intervals.count * flow->states),
        .normal = optimum.information.normal};
    double weight = -innovations_run(optimum.filter, levels, outputs);
    if (isfinite(weight)) {
        uncertainty_invert(arena, optimum.information, optimum.parameters, flow->parameters, monitor,
                           covariance);
        weight += marginal_log_volume(arena, covariance, flow->parameters);
    }
    arena_rewind(arena, mark);
    return marginal_identifies_alike(covariance, likeliest, flow->parameters) ? weight : NAN;
}

void marginal_covariance(Arena *arena, FilterOptimum optimum, const Monitor *monitor, double *covariance) {
    const int count = optimum.model->flow->parameters, size = count * count;
    uncertainty_invert(arena, optimum.information, optimum.parameters, count, monitor, covariance);
    if (count == 0 || optimum.model->measurements > PLENTY * count)
        return;
    const double centre = marginal_log_volume(arena, covariance, count) - optimum.cost;
    double *other = NEW(arena, double, size), total = 1;
    for (int side = -1; side <= 1; side += 2)
        for (int power = 1; power <= MOST_POWERS; power++) {
            const double weight = exp(
                try_strength(arena, optimum, pow(RATIO, side * power), covariance, monitor, other) - centre);
            if (!(weight > NEGLIGIBLE && isfinite(weight)))
                break;
            total += weight;
            for (int i = 0; i < size; i++)
                covariance[i] += isfinite(other[i]) ? weight / total * (other[i] - covariance[i]) : 0;
        }
}
