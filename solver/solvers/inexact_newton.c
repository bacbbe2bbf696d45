/* The matrix-free method of Byrd, Curtis and Nocedal (2010), "An inexact Newton method for nonconvex equality
 * constrained optimization". A Krylov method works on the Newton system only until its step is good enough
 * for an exact penalty function. With no factorisation to show the inertia, the Hessian is damped when a step
 * itself reveals too little curvature.
 *
 * That method knows only equalities. Bounds enter through a barrier, as in Curtis, Schenk and Waechter
 * (2010), whose bookkeeping is the interior-point method's. */
#include <cblas.h>
#include <string.h>

#include "base/numbers.h"
#include "interior/interior.h"
#include "linear/krylov.h"
#include "solvers/list.h"
#include "solvers/merit.h"

/* The fraction of the residual left when a step is first tested, and when rounding ends the work. */
static const double FIRST_ACCURACY = 1e-3, BEST_ACCURACY = 1e-12;
/* The paper's theta, psi and epsilon, in scaled units. */
static const double LEAST_CURVATURE = 1e-8, MOSTLY_NORMAL = 0.1, VIOLATION_FRACTION = 0.1;
static const double FIRST_DAMPING = 1e-4, LEAST_DAMPING = 1e-8, MOST_DAMPING = 1e12; /* as in active_set.c */
static const double FRACTION_TO_BOUNDARY = 0.99;                                     /* Ipopt's */
enum { MOST_BACKTRACKS = 25 }; /* to about the root of the machine's precision */
enum { PATIENCE = 1000 };      /* Krylov iterations for one step; more call for the stronger preconditioner */

typedef struct {
    Interior *interior;
    Preconditioner preconditioner;
    Krylov *krylov;
    MeritFunction merit;
    Centering centering;
    StepMeasures step;
    StepModel model;
} InexactNewton;

typedef enum { STEP_GOOD, STEP_INACCURATE, STEP_CONCAVE } StepQuality;

static void take_solution(InexactNewton *method) {
    const Interior *interior = method->interior;
    const Barrier *barrier = &interior->barrier;
    const double *solution = krylov_solution(method->krylov);
    row_copy(barrier->step, solution, barrier->count);
    row_copy(interior->multiplier_step, solution + barrier->count, interior->nlp->constraint_count);
    method->step = interior->kernels->complete_step(barrier, interior->nlp->cost_gradient, method->centering);
}

/* Their termination tests, for a step whose residual is already small. */
static StepQuality test_step(InexactNewton *method) {
    const Interior *interior = method->interior;
    const Nlp *nlp = interior->nlp;
    const Barrier *barrier = &interior->barrier;
    double *product = memset(interior->trial, 0, (size_t)barrier->count * sizeof(double));
    double *change = memset(interior->trial_constraints, 0, (size_t)nlp->constraint_count * sizeof(double));
    nlp->kernels->add_product(product, interior->curvature, barrier->step, barrier->count);
    nlp_add_hessian_product(nlp, barrier->step, product);
    nlp_add_jacobian_product(nlp, barrier->step, change);

    /* The step's length squared, in two parts. Scaled, the norm of J is about 2: a state less the next. */
    double whole = 0;
    for (int i = 0; i < barrier->count; i++)
        whole += square(barrier->step[i] * barrier->inverse_scale[i]);
    const double normal = square(merit_violation(nlp, change) / 2), tangential = greater(whole - normal, 0);
    const double curvature = cblas_ddot(barrier->count, product, 1, barrier->step, 1) / 2;
    const double least_curvature = LEAST_CURVATURE * interior->cost_scale * tangential;

    nlp->kernels->combine(change, change, 1, interior->constraints, nlp->constraint_count);
    const StepModel model = method->model =
        (StepModel){.cost = interior->cost,
                    .violation = merit_violation(nlp, interior->constraints),
                    .slope = method->step.slope,
                    .curvature = greater(curvature, least_curvature),
                    .violation_left = merit_violation(nlp, change)};
    /* They accept a step of any curvature if it predicts enough decrease, but that leads to saddles. */
    if (!(curvature >= least_curvature || tangential <= MOSTLY_NORMAL * normal))
        return STEP_CONCAVE;
    if (merit_predicts_decrease(&method->merit, model))
        return STEP_GOOD;
    /* A higher weight will make the predicted decrease enough. */
    return model.violation_left <= VIOLATION_FRACTION * model.violation ? STEP_GOOD : STEP_INACCURATE;
}

static StepQuality solve_damped(InexactNewton *method) {
    Interior *interior = method->interior;
    const Nlp *nlp = interior->nlp;
    nlp->kernels->curvature(&interior->barrier, interior->damping * interior->cost_scale,
                            interior->curvature);
    preconditioner_fit(&method->preconditioner, &interior->barrier, interior->curvature,
                       interior->cost_scale);
    krylov_start(method->krylov, interior->barrier.scale, interior->curvature, interior->residual,
                 interior->constraints);
    double accuracy = FIRST_ACCURACY;
    for (int left = PATIENCE;; left--) {
        const double residual = krylov_iterate(method->krylov);
        const bool spent =
            left == 0 || !(residual > BEST_ACCURACY) || monitor_stopped(interior->options->monitor);
        if (residual > accuracy && !spent)
            continue;
        if (left == 0 && preconditioner_strengthen(&method->preconditioner))
            return solve_damped(method);
        take_solution(method);
        const StepQuality quality = test_step(method);
        if (quality != STEP_INACCURATE || spent)
            return quality;
        accuracy = residual / 10;
    }
}

static bool damp_more(Interior *interior) {
    interior->damping = greater(10 * interior->damping, FIRST_DAMPING);
    return interior->damping <= MOST_DAMPING && !monitor_stopped(interior->options->monitor);
}

static double longest_length(double rate) {
    return FRACTION_TO_BOUNDARY / greater(rate, FRACTION_TO_BOUNDARY);
}

/* Moves there, if the penalty function falls by enough. */
static bool try_length(InexactNewton *method, double length) {
    Interior *interior = method->interior;
    const Barrier *barrier = &interior->barrier;
    Nlp *nlp = interior->nlp;
    nlp->kernels->combine(interior->trial, barrier->w, length, barrier->step, barrier->count);
    const double cost = nlp_evaluate(nlp, interior->trial, interior->trial_constraints) -
                        method->centering.mu * nlp->kernels->log_gain(barrier, interior->trial);
    if (!merit_accepts(&method->merit, length, cost, merit_violation(nlp, interior->trial_constraints)))
        return false;
    interior_move(interior, length, longest_length(method->step.dual_rate));
    return true;
}

static bool search_line(InexactNewton *method) {
    Interior *interior = method->interior;
    merit_prepare(&method->merit, interior->nlp, method->model);
    const double longest = longest_length(method->step.primal_rate);
    for (interior->backtracks = 0; interior->backtracks <= MOST_BACKTRACKS; interior->backtracks++)
        if (try_length(method, ldexp(longest, -interior->backtracks)))
            return true;
    return false;
}

static NlpStatus advance(void *context, KktError error) {
    InexactNewton *method = context;
    Interior *interior = method->interior;
    method->centering = interior_update_mu(interior, error);
    interior->kernels->residual(&interior->barrier, interior->nlp->lagrangian_gradient, method->centering,
                                interior->residual);
    while (solve_damped(method) == STEP_CONCAVE)
        if (!damp_more(interior))
            return NLP_STALLED;
    if (!search_line(method))
        return NLP_STALLED;
    if (interior->backtracks == 0)
        interior->damping = interior->damping < LEAST_DAMPING ? 0 : interior->damping / 5;
    return interior->backtracks < 2 || damp_more(interior) ? NLP_CONVERGED : NLP_STALLED;
}

NlpOutcome inexact_newton_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    NlpOptions monotone = *options;
    monotone.monotone = true; /* the predictor would take a second solve */
    InexactNewton method = {.interior = interior_start(arena, nlp, &monotone, point, point->warm),
                            .preconditioner = preconditioner_create(arena, nlp),
                            .merit = {.weight = point->cost_scale, .least_weight = point->cost_scale}};
    method.krylov = krylov_create(arena, &method.preconditioner);
    method.interior->outer = (OuterIteration){advance, &method};
    return interior_run(method.interior, point);
}
