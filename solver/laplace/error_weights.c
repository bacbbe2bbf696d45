#include "laplace/error_weights.h"

#include <cblas.h>

#include "base/numbers.h"

static const double LEAST_NOISE = 1e-12; /* in spreads */
/* Bounds the work of summing autocovariances. */
enum { LONGEST_LAG = 1000 };

/* The spectrum at frequency 0, by Geyer's initial positive sequence. The correlation at one lag alone would
 * miss a slow error that lies under white noise. */
static double long_run_variance(const double *errors, int count) {
    const double variance = cblas_ddot(count, errors, 1, errors, 1);
    double sum = -variance, last = INFINITY;
    for (int lag = 0; lag + 1 < min_int(count, LONGEST_LAG); lag += 2) {
        last = lesser(last, cblas_ddot(count - lag, errors, 1, errors + lag, 1) +
                                cblas_ddot(count - lag - 1, errors, 1, errors + lag + 1, 1));
        if (!(last > 0))
            break;
        sum += 2 * last;
    }
    return greater(sum, variance) / count;
}

/* The variance of what is not white in the errors, less a standard error of that. Single steps are fitted
 * only to data without noise. */
static double smooth_variance(const Rollout *rollout, const double *errors, int count) {
    const double squares = cblas_ddot(count, errors, 1, errors, 1);
    return rollout->windows.anchored
               ? squares / count
               : (cblas_ddot(count - 1, errors, 1, errors + 1, 1) - squares / sqrt(count)) / count;
}

void error_weights(Arena *arena, const Rollout *rollout, double thinning, int terms, double *weights) {
    const int count = rollout->structure.residuals;
    const ArenaMark mark = arena_mark(arena);
    double *own = RESERVE(arena, double, count);
    for (int channel = 0; channel < rollout->flow->records->channel_count; channel++) {
        int length = 0;
        for (int i = 0; i < count; i++)
            if (rollout->channels[i] == channel)
                own[length++] = rollout->errors[i];
        if (length == 0)
            continue;
        const double misfit = smooth_variance(rollout, own, length) * count / terms;
        const double variance = greater(misfit, long_run_variance(own, length) / thinning);
        for (int i = 0; i < count; i++)
            if (rollout->channels[i] == channel)
                weights[i] = 1 / greater(sqrt(variance), LEAST_NOISE);
    }
    arena_rewind(arena, mark);
}
