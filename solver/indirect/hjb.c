/* A policy for a whole box of states, by policy iteration on the equation of Hamilton, Jacobi and Bellman.
 *
 * Each round fits the value network to the equation under the policy's controls, and then the policy to the
 * controls that minimise the Hamiltonian under that value. The plan is the policy's run from the start. */
#include "base/numbers.h"
#include "indirect/indirect.h"
#include "indirect/policy.h"
#include "indirect/value.h"
#include "transcribe/probe.h"

/* Round figures that trade accuracy for time: a step costs the samples times the weights squared. */
enum { VALUE_WIDTH = 16, POLICY_WIDTH = 12, SAMPLES_PER_INPUT = 512, MOST_SAMPLES = 4096 };
enum { FIRST_STEPS = 10, STEPS = 3, LEAST_ROUNDS = 10, MOST_ROUNDS = 60, PATIENCE = 6 };
static const double MARGIN = 0.5;      /* around a first plan, as a fraction of its range */
static const double LEAST_RANGE = 0.1; /* which counts as at least this fraction of the state's scale */
static const double FINE = 1e-3;       /* a residual that is not worth lowering */
static const double USABLE = 0.1;      /* above this one, the policy is not to be trusted */
static const double PROGRESS = 0.9;    /* a round must lower it by this factor, to count */
static const double RELAXATION = 0.5;  /* of the proximal weight, per round */

static Trajectory first_plan(const IndirectProblem *problem) {
    const char *reason = NULL;
    const Trajectory plan =
        problem->first_plan(problem->arena, problem->context, problem->options.monitor, &reason);
    if (reason)
        problem->result->reason =
            arena_printf(problem->lasting, "there is no first plan to put a box round: %s", reason);
    return plan;
}

static Interval around_plan(const IndirectProblem *problem, Trajectory plan, int state) {
    const Program *program = problem->shooting->program;
    const double start = problem->shooting->scenario->initial[state];
    Interval range = {start, start};
    for (int k = state * plan.nodes; k < (state + 1) * plan.nodes; k++)
        range = (Interval){lesser(plan.states[k], range.min), greater(plan.states[k], range.max)};
    const double margin =
        MARGIN * greater(range.max - range.min, LEAST_RANGE * *program_row(program, program->scale, state));
    return (Interval){range.min - margin, range.max + margin};
}

static double finite_or(double value, double fallback) {
    return isfinite(value) ? value : fallback;
}

/* Each side is the request's, else the state's bound, else a margin on a first plan. NULL without one. */
static Interval *choose_box(const IndirectProblem *problem) {
    const Scenario *scenario = problem->shooting->scenario;
    const int n = problem->shooting->program->states;
    Interval *box = NEW(problem->lasting, Interval, n + 1);
    Trajectory plan = {0};
    for (int i = 0; i < n; i++) {
        box[i] = (Interval){scenario->min[i], scenario->max[i]};
        if (problem->box_min)
            box[i] = (Interval){finite_or(problem->box_min[i], box[i].min),
                                finite_or(problem->box_max[i], box[i].max)};
        if (box[i].min >= box[i].max)
            box[i] = (Interval){-INFINITY, INFINITY};
        if (isfinite(box[i].max - box[i].min))
            continue;
        if (plan.nodes == 0)
            plan = first_plan(problem);
        if (plan.nodes == 0)
            return NULL;
        const Interval around = around_plan(problem, plan, i);
        box[i] = (Interval){finite_or(box[i].min, around.min), finite_or(box[i].max, around.max)};
    }
    box[n] = (Interval){0, scenario->horizon.min};
    return box;
}

typedef struct {
    Samples samples;
    Rows controls; /* the samples' */
    ValueNetwork *value;
    PolicyEvaluator evaluator;
    Regression **regressions; /* per control */
} PolicyIteration;

static PolicyIteration prepare(const IndirectProblem *problem, const Policy *policy, Random *random) {
    Arena *arena = problem->arena;
    const int count = min_int(MOST_SAMPLES, SAMPLES_PER_INPUT * (policy->states + 1));
    PolicyIteration training = {.samples =
                                    samples_create(arena, problem->shooting, policy->box, count, random),
                                .evaluator = policy_evaluator_create(arena, policy),
                                .regressions = NEW(arena, Regression *, policy->controls)};
    training.controls = training.samples.inputs + policy->states;
    policy_evaluate(&training.evaluator, training.samples.seen, training.controls, count);
    training.value =
        value_create(arena, problem->shooting, training.samples, policy->box, VALUE_WIDTH, random);
    for (int i = 0; i < policy->controls; i++)
        training.regressions[i] = regression_create(
            arena, &policy->networks[i],
            equations_of_values(arena, training.samples.seen, training.controls[i], count, policy->bounds[i]),
            problem->options.monitor);
    return training;
}

static void improve_policy(const PolicyIteration *training, double proximal) {
    value_choose_controls(training->value, proximal);
    for (int i = 0; i < training->evaluator.policy->controls; i++)
        regression_improve(training->regressions[i], STEPS);
    policy_evaluate(&training->evaluator, training->samples.seen, training->controls,
                    training->samples.count);
}

static NlpOutcome train(const IndirectProblem *problem, const PolicyIteration *training, double *residual) {
    const NlpOptions *options = &problem->options;
    double best = INFINITY;
    *residual = value_improve(training->value, FIRST_STEPS);
    for (int round = 0, idle = 0;; round++) {
        if (monitor_stopped(options->monitor))
            return (NlpOutcome){.status = NLP_STOPPED, .iterations = round};
        if (round == MOST_ROUNDS || (round >= LEAST_ROUNDS && (idle >= PATIENCE || *residual <= FINE)))
            return (NlpOutcome){.status = NLP_APPROXIMATE, .iterations = round};
        if (round == options->max_iterations)
            return (NlpOutcome){.status = NLP_ITERATION_LIMIT, .iterations = round};
        monitor_report(options->monitor,
                       (Progress){"training", (double)round / MOST_ROUNDS, round, *residual});
        improve_policy(training, pow(RELAXATION, round));
        value_improve(training->value, STEPS);
        *residual = value_improve(training->value, 0);
        idle = *residual < PROGRESS * best ? 0 : idle + 1;
        best = idle ? best : *residual;
    }
}

typedef struct {
    PolicyEvaluator evaluator;
    const double *times;
} PolicyFeedback;

static void follow_policy(void *context, int node, double *point) {
    const PolicyFeedback *feedback = context;
    policy_evaluate_point(&feedback->evaluator, point, feedback->times[node],
                          point + feedback->evaluator.policy->states);
}

NlpOutcome hjb_solve(IndirectProblem *problem) {
    Arena *arena = problem->arena;
    const Shooting *shooting = problem->shooting;
    PlanLaw *law = &problem->result->law;
    NlpOutcome outcome = {.status = NLP_APPROXIMATE};
    if (!problem->point->warm) { /* the policy does not depend on the substeps */
        Interval *box = choose_box(problem);
        if (!box)
            return (NlpOutcome){.status = NLP_STALLED};
        Random random = {problem->seed};
        law->policy = policy_create(problem->lasting, shooting->program, problem->point->w, box,
                                    shooting->program->states, POLICY_WIDTH, &random);
        const ArenaMark mark = arena_mark(arena);
        const PolicyIteration training = prepare(problem, law->policy, &random);
        outcome = train(problem, &training, &law->residual);
        arena_rewind(arena, mark);
    }
    if (nlp_is_solved(outcome.status) && !(law->residual <= USABLE)) {
        outcome.status = NLP_STALLED;
        problem->result->reason = arena_printf(
            problem->lasting,
            "the networks leave the HJB equation %.0f%% out; give a smaller box, or use another method",
            100 * law->residual);
    }
    const Probe step = probe_create(arena, shooting, shooting->step);
    probe_run(&step, follow_policy,
              &(PolicyFeedback){policy_evaluator_create(arena, law->policy), shooting->times},
              problem->point->w);
    if (!nlp_is_solved(outcome.status))
        law->policy = NULL;
    return indirect_finish(problem, outcome);
}
