/* Each control as a network of time, trained by Adam on gradients from the continuous adjoint. Controls in
 * the request's guess are fitted first. The learning rate is halved whenever the cost has stopped falling. */
#include <cblas.h>
#include <math.h>

#include "indirect/continuous_adjoint.h"
#include "indirect/indirect.h"
#include "network/network_weights.h"
#include "optimize/descent.h"

/* Round figures that trade accuracy for time. */
enum { WIDTH = 16, FITTING_STEPS = 60, PATIENCE = 40, HALVINGS = 6 };
static const double FIRST_RATE = 0.02, FINE_TUNING = 0.1; /* the fraction of that after pre-training */

/* Fits the controls that the guess gives. Returns whether that is all of them. */
static bool pretrain(const IndirectProblem *problem, const Policy *policy) {
    const Shooting *shooting = problem->shooting;
    const Signal *given = problem->guessed_controls;
    const int steps = shooting->program->stages, stride = shooting->program->stride;
    const ArenaMark mark = arena_mark(problem->arena);
    Rows times = rows_create(problem->arena, 1, stride);
    held_control_times(shooting, 0, stride, *times);
    int fitted = 0;
    for (int i = 0; given && i < policy->controls; i++) {
        if (given[i].count < 2)
            continue;
        const Equations values =
            equations_of_values(problem->arena, times, shooting_control(shooting, problem->point->w, i),
                                steps, policy->bounds[i]);
        regression_improve(
            regression_create(problem->arena, &policy->networks[i], values, problem->options.monitor),
            FITTING_STEPS);
        fitted++;
    }
    arena_rewind(problem->arena, mark);
    return fitted == policy->controls;
}

static void install(const Policy *policy, const double *weights) {
    for (int i = 0; i < policy->controls; i++, weights += network_weight_count(policy->networks))
        network_set_weights(&policy->networks[i], weights);
}

/* Leaves the best weights in the policy. */
static NlpOutcome train(const IndirectProblem *problem, const Policy *policy, double rate) {
    const NlpOptions *options = &problem->options;
    const int each = network_weight_count(policy->networks), size = each * policy->controls;
    double *weights = RESERVE(problem->arena, double, size);
    for (int i = 0; i < policy->controls; i++)
        network_get_weights(&policy->networks[i], weights + (size_t)i * each);
    double *best = COPY(problem->arena, double, weights, size);
    ContinuousAdjoint *adjoint = continuous_adjoint_create(problem->arena, problem->shooting, policy);
    Descent descent = descent_create(problem->arena, DESCENT_ADAM, size);
    double *gradient = NEW(problem->arena, double, size), milestone = INFINITY;
    NlpOutcome outcome = {.status = NLP_ITERATION_LIMIT, .cost = INFINITY};
    for (int idle = 0, halvings = 0; outcome.iterations < options->max_iterations; outcome.iterations++) {
        install(policy, weights);
        const RunCost cost = continuous_adjoint_run(adjoint, gradient);
        const bool defined = isfinite(cost.total + cblas_dasum(size, gradient, 1));
        if (monitor_stopped(options->monitor) || (!defined && outcome.iterations == 0)) {
            outcome.status = monitor_stopped(options->monitor) ? NLP_STOPPED : NLP_UNDEFINED;
            break;
        }
        if (defined && cost.total < outcome.cost) {
            outcome.cost = cost.total;
            row_copy(best, weights, size);
        }
        const bool progress = defined && cost.total < milestone - sqrt(options->tolerance) * cost.magnitude;
        milestone = progress ? cost.total : milestone;
        idle = progress ? 0 : idle + 1;
        monitor_report(options->monitor,
                       (Progress){"training", (double)halvings / HALVINGS, outcome.iterations, outcome.cost});

        if (defined && idle < PATIENCE) {
            cblas_dscal(size, 1 / (problem->point->cost_scale * problem->shooting->program->stages), gradient,
                        1);
            descent_step(&descent, ldexp(rate, -halvings), gradient, weights);
        } else if (++halvings < HALVINGS) {
            row_copy(weights, best, size);
            idle = 0;
        } else {
            outcome.status = defined ? NLP_APPROXIMATE : NLP_STALLED;
            break;
        }
    }
    install(policy, best);
    return outcome;
}

static void write_controls(const IndirectProblem *problem, const Policy *policy) {
    const Program *program = problem->shooting->program;
    double *times = RESERVE(problem->arena, double, program->stride),
           **controls = NEW(problem->arena, double *, program->controls);
    const PolicyEvaluator evaluator = policy_evaluator_create(problem->arena, policy);
    rows_list(controls, shooting_control(problem->shooting, problem->point->w, 0), program->controls,
              (size_t)program->stride);
    held_controls(problem->shooting, &evaluator, 0, program->stride, times, controls);
}

NlpOutcome neural_control_solve(IndirectProblem *problem) {
    if (problem->point->warm) /* finer substeps change the cost by less than the training can tell */
        return indirect_finish(problem, (NlpOutcome){.status = NLP_APPROXIMATE});
    Interval horizon = {0, problem->shooting->scenario->horizon.min};
    const Policy *policy = policy_create(problem->arena, problem->shooting->program, problem->point->w,
                                         &horizon, 0, WIDTH, &(Random){problem->seed});
    const double rate = FIRST_RATE * (pretrain(problem, policy) ? FINE_TUNING : 1);
    const NlpOutcome outcome = train(problem, policy, rate);
    write_controls(problem, policy);
    return indirect_finish(problem, outcome);
}
