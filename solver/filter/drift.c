#include "filter/drift.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "filter/belief.h"

/* As a stiffness_bound(): the longest time in which drift is taken to add up undamped; and the longest over
 * which RK4 and Simpson's rule give its damping to 1%. */
static const double UNDAMPED = 2, SHORT_TIME = 1;
enum { MOST_DOUBLINGS = 60 };

static void add_undamped(int count, const double *rates, double duration, double *covariance) {
    cblas_daxpy(count * count, duration, rates, 1, covariance, 1);
}

/* Adds the integral of F(s) Q F(s)' over the step to a zero matrix, for the drift Q and the transition F of
 * the present linearisation. Simpson's rule gives it for a short time h, and then W(2h) = W(h) + F(h) W(h)
 * F(h)'. */
static void integrate_damped(const ProcessModel *process, const double *rates, const double *unknowns,
                             Interval step, double stiffness, double *total, double *scratch) {
    const int count = process->unknowns, size = count * count;
    const int doublings = clamp_to_int(ceil(log2(stiffness / SHORT_TIME)), 0, MOST_DOUBLINGS);
    const double h = ldexp(step.max - step.min, -doublings);
    double *transition = scratch + size, *squared = transition + size;
    process_linearize(process, unknowns, step.max, h / 2, transition);
    add_undamped(count, rates, h / 6, total);
    covariance_transform(count, transition, total, 0, scratch);
    add_undamped(count, rates, 4 * h / 6, total);
    covariance_transform(count, transition, total, 0, scratch);
    add_undamped(count, rates, h / 6, total);
    for (int i = 0; i < doublings; i++) {
        matrix_multiply(count, transition, transition, squared);
        covariance_transform(count, squared, total, 1, scratch);
        double *spare = transition;
        transition = squared;
        squared = spare;
    }
}

/* A fast mode forgets its drift long before the step ends. An unstable one, as at an ignition, does not stay
 * so for long, so where its linearisation overflows the drift is taken as undamped. */
void drift_covariance(const ProcessModel *process, const double *rates, const double *unknowns, Interval step,
                      double *covariance, double *scratch) {
    const int count = process->unknowns, size = count * count;
    const double stiffness = process_stiffness(process, unknowns, step.max, step.max - step.min);
    row_clear(covariance, size);
    if (stiffness > UNDAMPED) {
        integrate_damped(process, rates, unknowns, step, stiffness, covariance, scratch);
        if (isfinite(cblas_dasum(size, covariance, 1)))
            return;
        row_clear(covariance, size);
    }
    add_undamped(count, rates, step.max - step.min, covariance);
}
