#include "estimate/estimator.h"

#include <string.h>

#include "base/blas.h"
#include "base/numbers.h"
#include "base/simd.h"

/* The defaults, as fractions of a scale: a sensor's noise, and how far a state and a disturbance stray over
 * one horizon. They make the filter settle within a fraction of the horizon, in any units. */
static const double SENSOR_FRACTION = 3e-3, STATE_FRACTION = 0.03, DISTURBANCE_FRACTION = 0.3;
static const double TRUSTED_FRACTION = 1e-6; /* the noise of a state that is given */
static const double OUTLIER_DEVIATIONS =
    30; /* far beyond any noise, even when the defaults are ten times too small */
/* As a stiffness_bound(): the longest time in which drift is taken to add up undamped; and the longest over
 * which RK4 and Simpson's rule give its damping to 1%. */
static const double UNDAMPED = 2, SHORT_TIME = 1;
enum { MOST_DOUBLINGS = 60 };
enum { LONGEST_GAP = 1000 }; /* periods; after a longer one, nothing is known */

static Belief create_belief(Arena *arena, int count) {
    return (Belief){NEW(arena, double, count), NEW(arena, double, count *count)};
}

static void copy_belief(const Estimator *estimator, Belief to, Belief from) {
    const size_t count = (size_t)estimator->process->unknowns;
    memcpy(to.mean, from.mean, count * sizeof(double));
    memcpy(to.covariance, from.covariance, count * count * sizeof(double));
}

/* An output that did not move in the nominal plan is as large as the states can make it. */
static void scale_resting_outputs(const Estimator *estimator) {
    const ProcessModel *process = estimator->process;
    const int n = process->system->spec.state_count, count = process->unknowns;
    double *values = estimator->scratch, *jacobian = values + estimator->channels;
    if (estimator->channels > n)
        process_sense(process, estimator->belief.mean, 0, values, jacobian);
    for (int c = n; c < estimator->channels; c++) {
        double change = 0;
        for (int j = 0; j < n; j++)
            change += fabs(jacobian[(c - n) * count + j]) * estimator->scales[j];
        if (estimator->scales[c] == 0)
            estimator->scales[c] = change > 0 && isfinite(change) ? change : 1;
    }
}

Estimator estimator_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                           const double *first, const double *scales, double horizon) {
    const int n = process->system->spec.state_count, count = process->unknowns,
              outputs = process->system->spec.output_count;
    Estimator estimator = {.process = process,
                           .channels = n + outputs,
                           .belief = create_belief(arena, count),
                           .prior = create_belief(arena, count),
                           .first = memcpy(NEW(arena, double, count), first, (size_t)n * sizeof(double)),
                           .first_deviation = NEW(arena, double, count),
                           .drift = NEW(arena, double, count),
                           .noise = NEW(arena, double, n + outputs),
                           .scales = COPY(arena, double, scales, n + outputs),
                           .matrices = RESERVE(arena, double, (4 * (size_t)count * count)),
                           .scratch = NEW(arena, double, (n + outputs + 3) * (count + 1))};
    for (int i = 0; i < n; i++) {
        estimator.first_deviation[i] = scales[i];
        estimator.drift[i] =
            square(given_at(spec->process_noise, i, STATE_FRACTION * scales[i] / sqrt(horizon)));
    }
    for (int i = n; i < count; i++) {
        const int source = process->disturbed[i - n];
        const double setting = source < n ? 0 : fabs(forecast_at(process->forecast, source - n, 0));
        const double scale = source < n ? scales[source] / horizon : setting > 0 ? setting : 1;
        estimator.drift[i] =
            square(given_at(spec->disturbances, source, DISTURBANCE_FRACTION * scale / sqrt(horizon)));
        estimator.first_deviation[i] =
            greater(sqrt(estimator.drift[i] * horizon), DISTURBANCE_FRACTION * scale);
    }
    estimator_reset(&estimator, 0);
    scale_resting_outputs(&estimator);
    for (int i = 0; i < estimator.channels; i++)
        estimator.noise[i] = given_at(spec->measurement_noise, i, SENSOR_FRACTION * estimator.scales[i]);
    return estimator;
}

/* Makes an unknown as uncertain as it was at first, and independent of the others. */
static void reset_unknown(const Estimator *estimator, int unknown, double mean) {
    const int count = estimator->process->unknowns;
    double *covariance = estimator->belief.covariance;
    for (int j = 0; j < count; j++)
        covariance[unknown * count + j] = covariance[j * count + unknown] =
            j == unknown ? square(estimator->first_deviation[j]) : 0;
    estimator->belief.mean[unknown] = mean;
}

void estimator_reset(Estimator *estimator, double time) {
    const ProcessModel *process = estimator->process;
    const int n = process->system->spec.state_count;
    for (int i = 0; i < process->unknowns; i++) {
        const int setting = i < n ? -1 : process->disturbed[i - n] - n;
        reset_unknown(estimator, i,
                      setting < 0 ? estimator->first[i] : forecast_at(process->forecast, setting, time));
    }
    copy_belief(estimator, estimator->prior, estimator->belief);
    estimator->rejected = true; /* whatever comes first is believed */
}

void estimator_reset_setting(Estimator *estimator, int setting, double time) {
    const ProcessModel *process = estimator->process;
    const int n = process->system->spec.state_count;
    for (int i = n; i < process->unknowns; i++)
        if (process->disturbed[i - n] == n + setting)
            reset_unknown(estimator, i, forecast_at(process->forecast, setting, time));
}

static bool is_finite(const Estimator *estimator) {
    const int count = estimator->process->unknowns;
    double total = 0;
    for (int i = 0; i < count; i++)
        total += estimator->belief.mean[i] + estimator->belief.covariance[i * count + i];
    return isfinite(total);
}

/* Square ones, with a row per unknown. The last is for transform(). */
static double *matrix(const Estimator *estimator, int index) {
    return estimator->matrices + (size_t)index * estimator->process->unknowns * estimator->process->unknowns;
}

/* Adds the disturbances' rows to a transition. */
static void complete(const Estimator *estimator, double *transition) {
    const int count = estimator->process->unknowns;
    for (int i = estimator->process->ode.states; i < count; i++)
        for (int j = 0; j < count; j++)
            transition[i * count + j] = i == j;
}

/* product = a b + kept * product, where b may be transposed */
static void multiply(int count, const double *a, const double *b, enum CBLAS_TRANSPOSE of_b, double kept,
                     double *product) {
    WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasNoTrans, of_b, count, count, count, 1, a, count, b,
                                 count, kept, product, count));
}

/* P = F P F' + kept * P */
static void transform(const Estimator *estimator, const double *transition, double *covariance, double kept) {
    const int count = estimator->process->unknowns;
    multiply(count, transition, covariance, CblasNoTrans, 0, matrix(estimator, 3));
    multiply(count, matrix(estimator, 3), transition, CblasTrans, kept, covariance);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++)
            covariance[i * count + j] = covariance[j * count + i];
}

static void add_diagonal(const Estimator *estimator, double duration, double *covariance) {
    const int count = estimator->process->unknowns;
    for (int i = 0; i < count; i++)
        covariance[i * count + i] += estimator->drift[i] * duration;
}

/* The integral of F(s) Q F(s)' over a duration that ends now, for the drift Q and the transition F of the
 * present linearisation. Simpson's rule gives it for a short time h, and then W(2h) = W(h) + F(h) W(h) F(h)'.
 */
static const double *damped_drift(const Estimator *estimator, double now, double duration, double stiffness) {
    const int count = estimator->process->unknowns;
    const int doublings = clamp_to_int(ceil(log2(stiffness / SHORT_TIME)), 0, MOST_DOUBLINGS);
    const double h = ldexp(duration, -doublings);
    double *transition = matrix(estimator, 0), *squared = matrix(estimator, 1), *total = matrix(estimator, 2);
    process_linearize(estimator->process, estimator->belief.mean, now, h / 2, transition);
    complete(estimator, transition);
    row_clear(total, (size_t)count * count);
    add_diagonal(estimator, h / 6, total);
    transform(estimator, transition, total, 0);
    add_diagonal(estimator, 4 * h / 6, total);
    transform(estimator, transition, total, 0);
    add_diagonal(estimator, h / 6, total);
    for (int i = 0; i < doublings; i++) {
        multiply(count, transition, transition, CblasNoTrans, 0, squared);
        transform(estimator, squared, total, 1);
        double *spare = transition;
        transition = squared;
        squared = spare;
    }
    return total;
}

/* A fast mode forgets its drift long before the step ends. An unstable one, as at an ignition, does not stay
 * so for long, so where its linearisation overflows the drift is taken as undamped. */
static void add_drift(const Estimator *estimator, double from, double to) {
    const int size = estimator->process->unknowns * estimator->process->unknowns;
    const double stiffness = process_stiffness(estimator->process, estimator->belief.mean, to, to - from);
    const double *damped = stiffness > UNDAMPED ? damped_drift(estimator, to, to - from, stiffness) : NULL;
    if (damped && isfinite(cblas_dasum(size, damped, 1)))
        cblas_daxpy(size, 1, damped, 1, estimator->belief.covariance, 1);
    else
        add_diagonal(estimator, to - from, estimator->belief.covariance);
}

void estimator_predict(Estimator *estimator, double from, double to) {
    const ProcessModel *process = estimator->process;
    if (from == to) {
        copy_belief(estimator, estimator->belief, estimator->prior);
        return;
    }
    const bool in_reach = to - from <= LONGEST_GAP * process->period;
    if (in_reach) {
        double *transition = matrix(estimator, 0);
        process_advance(process, estimator->belief.mean, from, to, transition);
        complete(estimator, transition);
        transform(estimator, transition, estimator->belief.covariance, 0);
        add_drift(estimator, from, to);
    }
    if (!in_reach || !is_finite(estimator))
        estimator_reset(estimator, to);
    copy_belief(estimator, estimator->prior, estimator->belief);
}

/* Takes one measurement whose derivatives are `jacobian`. Returns its innovation's deviation. */
static double update(const Estimator *estimator, const double *jacobian, double innovation, double noise,
                     double *gain) {
    const int count = estimator->process->unknowns;
    double *covariance = estimator->belief.covariance, variance = 0;
    row_clear(gain, count);
    for (int j = 0; j < count; j++)
        if (jacobian[j] != 0) /* a channel seldom sees more than a few unknowns */
            cblas_daxpy(count, jacobian[j], covariance + j * count, 1, gain, 1);
    for (int i = 0; i < count; i++)
        variance += jacobian[i] * gain[i];
    variance = greater(variance, 0) + square(noise);
    const double precision = 1 / variance;
    for (int i = 0; i < count; i++) {
        const double own = gain[i];
        estimator->belief.mean[i] += own * precision * innovation;
        VECTORIZE()
        for (int j = 0; j < count; j++)
            covariance[i * count + j] -= own * gain[j] * precision;
    }
    return sqrt(variance);
}

/* Channel by channel, with every output linearised where the belief was before. False if one is implausible.
 */
static bool update_all(const Estimator *estimator, const double *measurements, int channels, bool trusted,
                       double time) {
    const ProcessModel *process = estimator->process;
    const int n = process->system->spec.state_count, count = process->unknowns;
    double *gain = estimator->scratch, *before = gain + count, *expected = before + count,
           *jacobian = expected + channels;
    memcpy(before, estimator->belief.mean, (size_t)count * sizeof(double));
    memcpy(expected, before, (size_t)n * sizeof(double));
    for (int i = 0; i < n * count; i++)
        jacobian[i] = i / count == i % count;
    if (channels > n)
        process_sense(process, before, time, expected + n, jacobian + n * count);

    bool plausible = true;
    for (int c = 0; c < channels; c++) {
        double innovation = measurements[c] - expected[c];
        for (int j = 0; j < count; j++)
            innovation -= jacobian[c * count + j] * (estimator->belief.mean[j] - before[j]);
        if (!isfinite(innovation))
            continue;
        const double noise = trusted ? TRUSTED_FRACTION * estimator->scales[c]
                                     : greater(estimator->noise[c], TRUSTED_FRACTION * estimator->scales[c]);
        const double deviation = update(estimator, jacobian + c * count, innovation, noise, gain);
        plausible &= fabs(innovation) <= greater(OUTLIER_DEVIATIONS * deviation, estimator->scales[c]);
    }
    return plausible && is_finite(estimator);
}

/* An implausible measurement is passed over once. If the next is implausible too, the plant really has
 * jumped: the states start afresh, and the disturbances are not blamed. */
static void filter(Estimator *estimator, const double *measurements, int channels, bool trusted,
                   double time) {
    const bool was_rejected = estimator->rejected;
    estimator->rejected = !update_all(estimator, measurements, channels, trusted, time);
    if (!estimator->rejected)
        return;
    copy_belief(estimator, estimator->belief, estimator->prior);
    if (!was_rejected && !trusted)
        return;
    for (int i = 0; i < estimator->process->system->spec.state_count; i++)
        reset_unknown(estimator, i, given_or(measurements[i], estimator->first[i]));
    update_all(estimator, measurements, channels, trusted, time);
    if (!is_finite(estimator))
        estimator_reset(estimator, time);
}

void estimator_measure(Estimator *estimator, const double *measurements, double time) {
    filter(estimator, measurements, estimator->channels, false, time);
}

void estimator_take_state(Estimator *estimator, const double *state, double time) {
    const int n = estimator->process->system->spec.state_count, count = estimator->process->unknowns;
    if (count > n)
        filter(estimator, state, n, true, time);
    for (int i = 0; i < n; i++) {
        reset_unknown(estimator, i, state[i]);
        estimator->belief.covariance[i * count + i] = square(TRUSTED_FRACTION * estimator->scales[i]);
    }
    estimator->rejected = count == n || estimator->rejected;
}

int estimator_saved_count(const Estimator *estimator) {
    const int count = estimator->process->unknowns;
    return 1 + 2 * count * (count + 1);
}

static Belief saved_belief(const Estimator *estimator, const double *numbers, int index) {
    const int count = estimator->process->unknowns;
    double *mean = (double *)numbers + 1 + index * count * (count + 1);
    return (Belief){mean, mean + count};
}

void estimator_save(const Estimator *estimator, double *numbers) {
    numbers[0] = estimator->rejected;
    copy_belief(estimator, saved_belief(estimator, numbers, 0), estimator->belief);
    copy_belief(estimator, saved_belief(estimator, numbers, 1), estimator->prior);
}

bool estimator_restore(Estimator *estimator, const double *numbers, int count) {
    if (count != estimator_saved_count(estimator) || !isfinite(cblas_dasum(count, numbers, 1)))
        return false;
    estimator->rejected = numbers[0] != 0;
    copy_belief(estimator, estimator->belief, saved_belief(estimator, numbers, 0));
    copy_belief(estimator, estimator->prior, saved_belief(estimator, numbers, 1));
    return true;
}
