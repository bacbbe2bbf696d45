#include "mpc/estimator.h"

#include <string.h>

#include "base/numbers.h"

/* The defaults, as shares of a scale: a sensor's noise, and how far a state and a disturbance stray over one
 * horizon. */
static const double SENSOR_SHARE = 3e-3, STATE_SHARE = 0.03, DISTURBANCE_SHARE = 0.3;
static const double TRUSTED_SHARE = 1e-6; /* the noise of a state that is given */
static const double OUTLIER_DEVIATIONS = 30;
enum { LONGEST_GAP = 1000 }; /* periods; after a longer one, nothing is known */

static Belief create_belief(Arena *arena, int count) {
    return (Belief){NEW(arena, double, count), NEW(arena, double, count *count)};
}

static void copy_belief(const Estimator *estimator, Belief to, Belief from) {
    const size_t count = (size_t)estimator->motion->unknowns;
    memcpy(to.mean, from.mean, count * sizeof(double));
    memcpy(to.covariance, from.covariance, count * count * sizeof(double));
}

Estimator estimator_create(Arena *arena, const Motion *motion, const EstimatorSpec *spec, const double *first,
                           const double *scales, double horizon) {
    const int n = motion->system->spec.state_count, count = motion->unknowns,
              outputs = motion->system->spec.output_count;
    Estimator estimator = {.motion = motion,
                           .channels = n + outputs,
                           .belief = create_belief(arena, count),
                           .prior = create_belief(arena, count),
                           .first = memcpy(NEW(arena, double, count), first, (size_t)n * sizeof(double)),
                           .spread = NEW(arena, double, count),
                           .wander = NEW(arena, double, count),
                           .noise = NEW(arena, double, n + outputs),
                           .scales = COPY(arena, double, scales, n + outputs),
                           .scratch = NEW(arena, double, (2 * n + outputs + 2) * (count + 1))};
    for (int i = 0; i < estimator.channels; i++)
        estimator.noise[i] = given_at(spec->measurement_noise, i, SENSOR_SHARE * scales[i]);
    for (int i = 0; i < n; i++) {
        estimator.spread[i] = scales[i];
        estimator.wander[i] =
            square(given_at(spec->process_noise, i, STATE_SHARE * scales[i] / sqrt(horizon)));
    }
    for (int i = n; i < count; i++) {
        const int source = motion->disturbed[i - n];
        const double setting = source < n ? 0 : fabs(forecast_at(motion->forecast, source - n, 0));
        const double scale = source < n ? scales[source] / horizon : setting > 0 ? setting : 1;
        estimator.wander[i] =
            square(given_at(spec->disturbances, source, DISTURBANCE_SHARE * scale / sqrt(horizon)));
        estimator.spread[i] = greater(sqrt(estimator.wander[i] * horizon), DISTURBANCE_SHARE * scale);
    }
    return estimator;
}

/* Makes an unknown as uncertain as it was at first, and independent of the others. */
static void loosen(const Estimator *estimator, int unknown, double mean) {
    const int count = estimator->motion->unknowns;
    double *covariance = estimator->belief.covariance;
    for (int j = 0; j < count; j++)
        covariance[unknown * count + j] = covariance[j * count + unknown] =
            j == unknown ? square(estimator->spread[j]) : 0;
    estimator->belief.mean[unknown] = mean;
}

void estimator_reset(Estimator *estimator, double time) {
    const Motion *motion = estimator->motion;
    const int n = motion->system->spec.state_count;
    for (int i = 0; i < motion->unknowns; i++) {
        const int setting = i < n ? -1 : motion->disturbed[i - n] - n;
        loosen(estimator, i,
               setting < 0 ? estimator->first[i] : forecast_at(motion->forecast, setting, time));
    }
    copy_belief(estimator, estimator->prior, estimator->belief);
    estimator->doubted = true; /* whatever comes first is believed */
}

void estimator_reset_setting(Estimator *estimator, int setting, double time) {
    const Motion *motion = estimator->motion;
    const int n = motion->system->spec.state_count;
    for (int i = n; i < motion->unknowns; i++)
        if (motion->disturbed[i - n] == n + setting)
            loosen(estimator, i, forecast_at(motion->forecast, setting, time));
}

static bool is_finite(const Estimator *estimator) {
    const int count = estimator->motion->unknowns;
    double total = 0;
    for (int i = 0; i < count; i++)
        total += estimator->belief.mean[i] + estimator->belief.covariance[i * count + i];
    return isfinite(total);
}

/* P = F P F', where F is `transition` on top of the identity's last rows. */
static void spread_through(const Estimator *estimator, const double *transition, double *half) {
    const int n = estimator->motion->system->spec.state_count, count = estimator->motion->unknowns;
    double *covariance = estimator->belief.covariance;
    memset(half, 0, (size_t)n * count * sizeof(double));
    for (int i = 0; i < n; i++)
        for (int k = 0; k < count; k++)
            for (int j = 0; j < count; j++)
                half[i * count + j] += transition[i * count + k] * covariance[k * count + j];
    for (int i = 0; i < n; i++)
        for (int j = i; j < count; j++) {
            double entry = j < n ? 0 : half[i * count + j];
            for (int k = 0; j < n && k < count; k++)
                entry += half[i * count + k] * transition[j * count + k];
            covariance[i * count + j] = covariance[j * count + i] = entry;
        }
}

void estimator_predict(Estimator *estimator, double from, double to) {
    const Motion *motion = estimator->motion;
    const int count = motion->unknowns;
    if (from == to) {
        copy_belief(estimator, estimator->belief, estimator->prior);
        return;
    }
    const bool in_reach = to - from <= LONGEST_GAP * motion->period;
    if (in_reach) {
        double *transition = estimator->scratch;
        motion_advance(motion, estimator->belief.mean, from, to, transition);
        spread_through(estimator, transition, transition + motion->system->spec.state_count * count);
        for (int i = 0; i < count; i++)
            estimator->belief.covariance[i * count + i] += estimator->wander[i] * (to - from);
    }
    if (!in_reach || !is_finite(estimator))
        estimator_reset(estimator, to);
    copy_belief(estimator, estimator->prior, estimator->belief);
}

/* Takes one measurement whose derivatives are `slopes`. Returns its innovation's deviation. */
static double update(const Estimator *estimator, const double *slopes, double innovation, double noise,
                     double *gain) {
    const int count = estimator->motion->unknowns;
    double *covariance = estimator->belief.covariance, variance = 0;
    for (int i = 0; i < count; i++) {
        gain[i] = 0;
        for (int j = 0; j < count; j++)
            gain[i] += covariance[i * count + j] * slopes[j];
        variance += slopes[i] * gain[i];
    }
    variance = greater(variance, 0) + square(noise);
    for (int i = 0; i < count; i++) {
        estimator->belief.mean[i] += gain[i] / variance * innovation;
        for (int j = 0; j < count; j++)
            covariance[i * count + j] -= gain[i] * gain[j] / variance;
    }
    return sqrt(variance);
}

/* Channel by channel, with every output linearised where the belief was before. False if one is wild. */
static bool update_all(const Estimator *estimator, const double *measurements, int channels, bool trusted,
                       double time) {
    const Motion *motion = estimator->motion;
    const int n = motion->system->spec.state_count, count = motion->unknowns;
    double *gain = estimator->scratch, *before = gain + count, *expected = before + count,
           *slopes = expected + channels;
    memcpy(before, estimator->belief.mean, (size_t)count * sizeof(double));
    memcpy(expected, before, (size_t)n * sizeof(double));
    for (int i = 0; i < n * count; i++)
        slopes[i] = i / count == i % count;
    if (channels > n)
        motion_sense(motion, before, time, expected + n, slopes + n * count);

    bool tame = true;
    for (int c = 0; c < channels; c++) {
        double innovation = measurements[c] - expected[c];
        for (int j = 0; j < count; j++)
            innovation -= slopes[c * count + j] * (estimator->belief.mean[j] - before[j]);
        if (!isfinite(innovation))
            continue;
        const double noise = trusted ? TRUSTED_SHARE * estimator->scales[c]
                                     : greater(estimator->noise[c], TRUSTED_SHARE * estimator->scales[c]);
        const double deviation = update(estimator, slopes + c * count, innovation, noise, gain);
        tame &= fabs(innovation) <= greater(OUTLIER_DEVIATIONS * deviation, estimator->scales[c]);
    }
    return tame && is_finite(estimator);
}

/* A wild measurement is passed over once. If the next is wild too, the plant really has jumped: the states
 * start afresh, and the disturbances are not blamed. */
static void filter(Estimator *estimator, const double *measurements, int channels, bool trusted,
                   double time) {
    const bool was_doubted = estimator->doubted;
    estimator->doubted = !update_all(estimator, measurements, channels, trusted, time);
    if (!estimator->doubted)
        return;
    copy_belief(estimator, estimator->belief, estimator->prior);
    if (!was_doubted && !trusted)
        return;
    for (int i = 0; i < estimator->motion->system->spec.state_count; i++)
        loosen(estimator, i, given_or(measurements[i], estimator->first[i]));
    update_all(estimator, measurements, channels, trusted, time);
    if (!is_finite(estimator))
        estimator_reset(estimator, time);
}

void estimator_measure(Estimator *estimator, const double *measurements, double time) {
    filter(estimator, measurements, estimator->channels, false, time);
}

void estimator_take_state(Estimator *estimator, const double *state, double time) {
    const int n = estimator->motion->system->spec.state_count, count = estimator->motion->unknowns;
    if (count > n)
        filter(estimator, state, n, true, time);
    for (int i = 0; i < n; i++) {
        loosen(estimator, i, state[i]);
        estimator->belief.covariance[i * count + i] = square(TRUSTED_SHARE * estimator->scales[i]);
    }
    estimator->doubted = count == n || estimator->doubted;
}
