#include "optimize/levenberg.h"

#include <cblas.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/rows.h"

enum {
    MAX_KEPT = 16 << 20, /* entries of J (128 MB). Acceleration needs J, so larger problems go without */
    SMALL_STEPS = 3,     /* in a row mean convergence; a single one may only be a bend in a valley */
};
/* Relative to the diagonal of J'J: the customary start, and the limits of double precision. */
static const double FIRST_DAMPING = 1e-3, MIN_DAMPING = 1e-15, MAX_DAMPING = 1e15;
/* Above this, damping mostly hides the rounding of single precision. Where a factorisation shows that it did
 * not, it must be so many times as large from then on. */
static const double SINGLE_DAMPING = 1e-6, ROUNDING_MARGIN = 20;
/* Transtrum and Sethna's finite-difference step, and their limit on acceleration over velocity. */
static const double PROBE = 0.1, MAX_ACCELERATION = 0.75;
static const double SCALE_MEMORY = 0.5;         /* see update_scale() */
static const double LEAST_LOGARITHMIC = 1e-100; /* its square must not underflow */
static const double LONGEST_LOG_STEP = 4.6;     /* a factor of 100 */
static const double LEAST_LOG_DAMPING = 0.1;    /* see damp_logarithms_alike() */

struct Levenberg {
    LeastSquares problem;
    const Monitor *monitor;
    NormalEquations *normal;
    int size;
    double damping;
    double single_damping; /* above which J'J is formed in single precision */
    int small_steps;       /* steps in a row that gained less than the tolerance */
    double cost;
    double *gradient, *scale;
    double *velocity, *curved; /* the damped Gauss-Newton step v, and J'J v */
    double *acceleration, *trial, *scratch, *residuals;
};

Levenberg *levenberg_create(Arena *arena, LeastSquares problem, const Monitor *monitor) {
    const int size = structure_unknowns(problem.structure);
    Levenberg *solver = NEW(arena, Levenberg, 1);
    *solver = (Levenberg){.problem = problem,
                          .monitor = monitor,
                          .normal = normal_create(arena, problem.structure,
                                                  (size_t)lesser(MAX_KEPT, footprint_spare_numbers(arena))),
                          .size = size,
                          .damping = FIRST_DAMPING,
                          .single_damping = problem.uniform_scale ? SINGLE_DAMPING : INFINITY,
                          .gradient = NEW(arena, double, size),
                          .scale = NEW(arena, double, size),
                          .velocity = NEW(arena, double, size),
                          .curved = NEW(arena, double, size),
                          .acceleration = NEW(arena, double, size),
                          .trial = NEW(arena, double, size),
                          .scratch = NEW(arena, double, size),
                          .residuals = NEW(arena, double, problem.structure.residuals)};
    if (!problem.prior_weight)
        solver->problem.prior_weight = solver->problem.prior_mean = NEW(arena, double, size);
    return solver;
}

static bool evaluate(const Levenberg *solver, const double *x) {
    return solver->problem.evaluate(solver->problem.context, x, solver->residuals);
}

static double cost_of(const Levenberg *solver, const double *x, const double *residuals) {
    double total = cblas_ddot(solver->problem.structure.residuals, residuals, 1, residuals, 1);
    for (int i = 0; i < solver->size; i++)
        total += solver->problem.prior_weight[i] * square(x[i] - solver->problem.prior_mean[i]);
    const GaussianPrior *joint = solver->problem.joint_prior;
    return total / 2 + (joint ? *solver->problem.joint_weight * prior_cost(joint, x) : 0);
}

static double lower_bound(const LeastSquares *problem, int i) {
    const int shared = problem->structure.shared;
    return given_at(i < shared ? problem->lower : problem->block_lower, i < shared ? i : i - shared,
                    -INFINITY);
}

static double upper_bound(const LeastSquares *problem, int i) {
    const int shared = problem->structure.shared;
    return given_at(i < shared ? problem->upper : problem->block_upper, i < shared ? i : i - shared,
                    INFINITY);
}

/* Whether an unknown is at a bound, and `direction` leads out. */
static bool is_blocked(const LeastSquares *problem, int i, double value, double direction) {
    return direction < 0 ? value <= lower_bound(problem, i) : value >= upper_bound(problem, i);
}

static bool is_logarithmic(const LeastSquares *problem, int i, double value) {
    return problem->logarithmic && problem->logarithmic[i] && value > LEAST_LOGARITHMIC;
}

/* Where a step leads, within the bounds. Steps keep the unknown's own unit, so one in a logarithm is that
 * times the value. It may end a rounding error short of the bound that it aimed at. */
static double moved(const LeastSquares *problem, int i, double value, double step) {
    const double lower = lower_bound(problem, i), upper = upper_bound(problem, i);
    if (!is_logarithmic(problem, i, value))
        return clamp(value + step, lower, upper);
    const double end = value * exp(step / value);
    return end < lower * (1 + 1e-12) ? lower : end > upper * (1 - 1e-12) ? upper : end;
}

/* As much of a step as the bounds allow. */
static double shortened(const LeastSquares *problem, int i, double value, double step) {
    if (!is_logarithmic(problem, i, value))
        return moved(problem, i, value, step) - value;
    step = clamp(step, -LONGEST_LOG_STEP * value, LONGEST_LOG_STEP * value);
    return value * log(moved(problem, i, value, step) / value);
}

/* Logarithms share a unit, so none is damped much less than their mean. Else those with little effect would
 * take huge steps, to where they have none (Transtrum, Machta and Sethna, 2011). */
static void damp_logarithms_alike(const Levenberg *solver, const double *x, double *diagonal) {
    double sum = 0, count = 0;
    for (int i = 0; i < solver->problem.structure.shared; i++)
        if (is_logarithmic(&solver->problem, i, x[i])) {
            sum += diagonal[i] * square(x[i]);
            count++;
        }
    for (int i = 0; i < solver->problem.structure.shared; i++)
        if (is_logarithmic(&solver->problem, i, x[i]))
            diagonal[i] = greater(diagonal[i], LEAST_LOG_DAMPING * sum / count / square(x[i]));
}

/* Damping is scaled by the diagonal of J'J. That may only halve per step, or an unknown that is losing its
 * effect would lose its damping too, and diverge. */
static void update_scale(Levenberg *solver, const double *x) {
    const LeastSquares *problem = &solver->problem;
    const int shared = problem->structure.shared;
    double *diagonal = solver->scratch;
    normal_diagonal(solver->normal, diagonal);
    damp_logarithms_alike(solver, x, diagonal);
    const double mean =
        problem->uniform_scale && shared > 0 ? cblas_dasum(shared, diagonal, 1) / shared : NAN;
    for (int i = 0; i < solver->size; i++) {
        const double now =
            (i < shared ? given_or(mean, diagonal[i]) : diagonal[i]) + problem->prior_weight[i];
        solver->scale[i] = greater(SCALE_MEMORY * solver->scale[i], now);
    }
}

static bool linearize(Levenberg *solver, const double *x) {
    const LeastSquares *problem = &solver->problem;
    normal_clear(solver->normal, solver->damping > solver->single_damping);
    if (!problem->linearize(problem->context, solver->normal))
        return false;
    normal_finish(solver->normal);
    if (problem->joint_prior)
        prior_add(problem->joint_prior, *problem->joint_weight, x, solver->normal);
    solver->cost = cost_of(solver, x, normal_residuals(solver->normal));
    const double *gradient = normal_gradient(solver->normal);
    for (int i = 0; i < solver->size; i++)
        solver->gradient[i] = gradient[i] + problem->prior_weight[i] * (x[i] - problem->prior_mean[i]);
    update_scale(solver, x);
    return isfinite(solver->cost + cblas_dasum(solver->size, solver->scale, 1));
}

/* Solves for the velocity. Unknowns that the gradient or the step would push through a bound are held. */
static bool solve_velocity(Levenberg *solver, const double *x) {
    const LeastSquares *problem = &solver->problem;
    double *extra = solver->scratch;
    for (int i = 0; i < solver->size; i++) {
        const bool held = solver->scale[i] == 0 || is_blocked(problem, i, x[i], -solver->gradient[i]);
        extra[i] = held ? NORMAL_HELD : problem->prior_weight[i] + solver->damping * solver->scale[i];
    }
    for (bool again = true; again;) {
        if (!normal_factor(solver->normal, extra, solver->monitor))
            return false;
        for (int i = 0; i < solver->size; i++)
            solver->velocity[i] = -solver->gradient[i];
        normal_solve(solver->normal, solver->velocity);
        again = false;
        for (int i = 0; i < solver->size; i++)
            if (extra[i] != NORMAL_HELD && is_blocked(problem, i, x[i], solver->velocity[i])) {
                extra[i] = NORMAL_HELD;
                again = true;
            }
    }
    for (int i = 0; i < solver->size; i++) /* or one at a bound of 0 would leave it by 1e-150 */
        solver->velocity[i] = extra[i] == NORMAL_HELD ? 0 : solver->velocity[i];
    return true;
}

/* Cuts the velocity off at the bounds, and returns the decrease that the linear model predicts. */
static double predicted_decrease(Levenberg *solver, const double *x) {
    double *v = solver->velocity, decrease = 0;
    for (int i = 0; i < solver->size; i++)
        v[i] = shortened(&solver->problem, i, x[i], v[i]);
    normal_multiply(solver->normal, v, solver->curved);
    for (int i = 0; i < solver->size; i++)
        decrease -=
            v[i] * (solver->gradient[i] + (solver->curved[i] + solver->problem.prior_weight[i] * v[i]) / 2);
    return decrease;
}

static double scaled_norm(const Levenberg *solver, const double *vector) {
    double total = 0;
    for (int i = 0; i < solver->size; i++)
        total += solver->scale[i] * square(vector[i]);
    return sqrt(total);
}

/* Solves for the correction that keeps a step in a curved valley. The residuals' second derivative along v
 * is 2 (r(x + hv) - r(x) - hJv) / h^2. False where they are undefined.
 *
 * Jv comes from J itself. The rounding of a single-precision J'J v would pass for curvature once the damping
 * is small, and every longer step would be refused. */
static bool solve_acceleration(Levenberg *solver, const double *x) {
    double *probe = solver->scratch;
    for (int i = 0; i < solver->size; i++) {
        probe[i] = PROBE * solver->velocity[i];
        solver->trial[i] = moved(&solver->problem, i, x[i], probe[i]);
    }
    if (!evaluate(solver, solver->trial))
        return false;
    cblas_daxpy(solver->problem.structure.residuals, -1, normal_residuals(solver->normal), 1,
                solver->residuals, 1);
    double *a = solver->acceleration;
    normal_pull_back(solver->normal, solver->residuals, probe, a);
    for (int i = 0; i < solver->size; i++)
        a[i] *= -2 / square(PROBE);
    normal_solve(solver->normal, a);
    return true;
}

/* Sets `trial`, and returns how far the cost falls there: NAN where it is undefined, and 0 for a step that
 * bends too much to be trusted. */
static double try_step(Levenberg *solver, const double *x) {
    if (normal_keeps_jacobian(solver->normal)) {
        if (!solve_acceleration(solver, x))
            return NAN;
        if (scaled_norm(solver, solver->acceleration) >
            MAX_ACCELERATION * scaled_norm(solver, solver->velocity))
            return 0;
    }
    for (int i = 0; i < solver->size; i++) {
        const double velocity = solver->velocity[i], step = velocity + solver->acceleration[i] / 2;
        solver->trial[i] = velocity == 0 ? x[i] : moved(&solver->problem, i, x[i], step);
    }
    return evaluate(solver, solver->trial) ? solver->cost - cost_of(solver, solver->trial, solver->residuals)
                                           : NAN;
}

/* Nielsen's rule, but tenfold after a near-exact prediction: that saves parametric fits up to 40%. */
static void relax_damping(Levenberg *solver, double gain) {
    const double factor = fabs(gain - 1) < 0.02 ? 0.1 : greater(1. / 3, 1 - pow(2 * gain - 1, 3));
    solver->damping = greater(MIN_DAMPING, solver->damping * factor);
}

static void accept_trial(Levenberg *solver, double *x) {
    for (int i = 0; i < solver->size; i++) {
        if (is_logarithmic(&solver->problem, i, x[i])) /* so that it is the logarithm's scale that is kept */
            solver->scale[i] *= square(x[i] / solver->trial[i]);
        x[i] = solver->trial[i];
    }
}

StepOutcome levenberg_step(Levenberg *solver, double *x, double tolerance) {
    if (!linearize(solver, x))
        return monitor_stopped(solver->monitor) ? STEP_STOPPED : STEP_STUCK;
    const double rounding = 1e-14 * solver->cost;
    bool undefined = false; /* at the latest trial */
    for (int tries = 0; solver->damping < MAX_DAMPING; tries++) {
        solver->damping *= 1 << min_int(tries, 4);
        if (monitor_stopped(solver->monitor))
            return STEP_STOPPED;
        if (!solve_velocity(solver, x)) {
            solver->single_damping = greater(solver->single_damping, ROUNDING_MARGIN * solver->damping);
            continue;
        }
        const double predicted = predicted_decrease(solver, x);
        if (fabs(predicted) <= greater(rounding, tries > 0 ? tolerance / 100 : 0))
            break;
        const double decrease = predicted > 0 ? try_step(solver, x) : 0;
        undefined = isnan(decrease);
        if (!(decrease > 0))
            continue;
        accept_trial(solver, x);
        relax_damping(solver, decrease / predicted);
        /* A small decrease proves nothing while it is the damping that keeps steps short. */
        const bool overdamped = tries == 0 && decrease > 0.75 * predicted && solver->damping > MIN_DAMPING;
        solver->small_steps =
            decrease > tolerance ? 0 : solver->small_steps + (!overdamped || decrease < tolerance / 1000);
        return solver->small_steps >= SMALL_STEPS ? STEP_CONVERGED : STEP_TAKEN;
    }
    solver->damping = lesser(solver->damping, FIRST_DAMPING);
    if (!evaluate(solver, x))
        return STEP_STOPPED;
    return undefined ? STEP_STUCK : STEP_CONVERGED;
}
