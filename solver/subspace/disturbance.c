#include "subspace/disturbance.h"

#include "base/names.h"
#include "base/numbers.h"

/* With a higher ratio, a fit would heed little but the next value. On random plants with drifts, 30 did as
 * well as 1000, and it ran better on held-back parts of measured, nonlinear ones. */
static const double LEAST_RATIO = 0.1, MOST_RATIO = 30;
static const double FACTOR = 2.5;  /* between the ratios, and the time constants, that are tried */
static const double STEADY = 1e-3; /* a change in the filter's variance that is not worth a new gain */

ErrorFit disturbance_filter(ErrorSeries errors, OutputDisturbance disturbance) {
    double squares = 0, products = 0, logs = 0, unfiltered = 0;
    for (int stretch = 0, k = 0; stretch < errors.stretches; stretch++) {
        double variance = disturbance.ratio, before = -1, estimate = 0, last = 0, log_scale = 0;
        DisturbanceGain step = {0};
        for (; k < errors.ends[stretch]; k++) {
            if (fabs(variance - before) > STEADY * variance) {
                before = variance;
                step = disturbance_step(disturbance, &variance);
                log_scale = log(step.scale);
            }
            const double error = errors.values[k], innovation = step.scale * (error - estimate);
            estimate = disturbance.decay * (1 - step.gain) * estimate + disturbance.decay * step.gain * error;
            unfiltered += square(error);
            squares += square(innovation);
            products += innovation * last;
            logs += log_scale;
            last = innovation;
        }
    }
    const int count = max_int(1, errors.ends[errors.stretches - 1]);
    return (ErrorFit){disturbance, squares / count * exp(-2 * logs / count), squares / count,
                      squares > 0 ? products / squares : 0, unfiltered / count};
}

ErrorFit disturbance_fit(ErrorSeries errors, OutputDisturbance first) {
    /* Powers of the factor, for the time constant and the ratio. A random walk lies along the first. */
    static const int MOVES[][2] = {{1, 1}, {0, 1}, {1, 0}, {-1, -1}, {0, -1}, {-1, 0}};
    const int count = max_int(2, errors.ends[errors.stretches - 1]), moves = COUNT_OF(MOVES);
    ErrorFit best = disturbance_filter(errors, first.ratio > 0 ? first : (OutputDisturbance){0.9, 1});
    for (int move = 0, failures = 0; failures < moves;) {
        const OutputDisturbance now = best.disturbance;
        const OutputDisturbance next = {
            1 - clamp((1 - now.decay) / pow(FACTOR, MOVES[move][0]), 1.0 / count, 0.5),
            clamp(now.ratio * pow(FACTOR, MOVES[move][1]), LEAST_RATIO, MOST_RATIO)};
        const ErrorFit other =
            next.decay == now.decay && next.ratio == now.ratio ? best : disturbance_filter(errors, next);
        if (other.variance < best.variance * (1 - 0.2 / count)) { /* a tenth of a unit of log-likelihood */
            best = other;
            failures = 0;
        } else {
            failures++;
            move = (move + 1) % moves;
        }
    }
    /* Schwarz's criterion, for two parameters. */
    return best.variance < best.unfiltered * exp(-2 * log(count) / count)
               ? best
               : disturbance_filter(errors, (OutputDisturbance){0});
}
