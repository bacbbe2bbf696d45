/* Levenberg-Marquardt on the differences between the model's plans and the expert's, with their exact
 * Jacobian by the implicit function theorem.
 *
 * A poor model plans somewhere else altogether, where its gradient says nothing about the demonstration. So a
 * proximal term first holds each plan near the expert's, and is weakened by stages. Meanwhile the barrier
 * parameter stays large, so that a control on its bound still has a gradient. */
#include <cblas.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/gradient_method.h"
#include "interior/interior.h"
#include "optimize/levenberg.h"
#include "search/search.h"
#include "sensitivity/sensitivity.h"

typedef struct {
    double proximal, barrier;
    int iterations;
} ContinuationStage;

/* The weight falls from far above the cost's scale to far below it, and then the barrier falls. With the last
 * two stages alone, networks that learn the benchmarks from controls have four times the loss. */
static const ContinuationStage STAGES[] = {{300, 1e-6, 30}, {20, 1e-5, 30}, {3, 1e-5, 30}, {0.5, 1e-5, 30},
                                           {0.1, 1e-5, 30}, {0, 1e-6, 30},  {0, 1e-9, 100}};
/* Iterations. An invented motion need be fitted only roughly, and a long warm solve means too long a step. */
enum { SHOWN_ITERATIONS = 100, INVENTED_ITERATIONS = 10, WARM_SOLVE = 40, STAGE_SEARCH = 600 };
static const double SOLVE_TOLERANCE = 1e-9, EXACT = 1e-7; /* a smaller loss is the inner solves' own error */
static const double LEAST_GAIN = 1e-3; /* of the cost: an iteration that gains less ends the stage */
/* A parameter with little effect would leap to 0 or infinity, where it has none. So a prior charges this
 * fraction of the cost for a factor of e. From controls alone, that saves a third of the benchmarks'
 * iterations. */
static const double PRIOR_WEIGHT = 0.01;
/* The single steps' errors are weighted to count, at first, as a plan that is 1% off. The limit keeps steps
 * that are all but exact from outweighing the plans. */
static const double STEP_ERROR = 0.01, MOST_STEP_WEIGHT = 10;

typedef struct {
    InnerProblem *inner;
    bool solved;         /* otherwise its plan is left out of this stage */
    int steps;           /* how many of its steps count */
    NlpPoint trial;      /* the inner problem's own point is the accepted one */
    double *constraints; /* along the reference */
} InnerSolution;

typedef struct {
    ImitationProblem *problem;
    NlpOptions options;
    InnerSolution *solutions; /* per demonstration */
    double plan_weight, step_weight;
    int residuals;
    double loss, cost; /* at the latest evaluation: the plans' alone, and all */
} ImplicitFit;

static bool solve_warm(const ImplicitFit *fit, const InnerProblem *inner, NlpPoint *point) {
    Arena *arena = fit->problem->arena;
    const ArenaMark mark = arena_mark(arena);
    const NlpOutcome outcome = interior_solve(arena, inner->nlp, &fit->options, point);
    arena_rewind(arena, mark);
    fit->problem->record->solves++;
    fit->problem->record->failed_solves += outcome.status != NLP_CONVERGED && outcome.status != NLP_STOPPED;
    point->mu = 0;
    return point->warm = outcome.status == NLP_CONVERGED;
}

static bool evaluate(void *context, const double *x, double *residuals) {
    ImplicitFit *fit = context;
    imitation_set(fit->problem, x);
    double *next = residuals;
    Moments errors = {0};
    for (int j = 0; j < fit->problem->count; j++) {
        InnerSolution *solution = &fit->solutions[j];
        const InnerProblem *inner = solution->inner;
        nlp_point_copy(&inner->point, &solution->trial);
        if (solution->solved && !solve_warm(fit, inner, &solution->trial))
            return false;
        for (int i = 0; solution->solved && i < inner->shown.count; i++) {
            const Residual term = inner->shown.items[i];
            const double error = term.weight * (solution->trial.w[term.at] - term.target);
            moments_add(&errors, square(error));
            *next++ = fit->plan_weight * error;
        }
        if (solution->steps > 0)
            nlp_evaluate(inner->nlp, inner->reference, solution->constraints);
        for (const Residual *term = inner->steps.items; term < inner->steps.items + solution->steps; term++)
            *next++ = fit->step_weight * term->weight * solution->constraints[term->at];
    }
    fit->loss = errors.count ? sqrt(errors.mean) : NAN;
    fit->cost = cblas_ddot(fit->residuals, residuals, 1, residuals, 1) / 2;
    return isfinite(fit->cost);
}

static void add_row(const ImplicitFit *fit, NormalEquations *normal, const PrimalDual *columns, bool of_step,
                    Residual term, double value) {
    const LearnedModel *learned = fit->problem->learned;
    const double weight = term.weight * (of_step ? fit->step_weight : fit->plan_weight);
    double *row = normal_add_row(normal, weight * (value - term.target));
    columns += learned->request->system->spec.state_count;
    for (int i = 0; i < learned->count; i++)
        row[i] =
            weight * learned_slope(learned, i) * (of_step ? columns[i].multipliers : columns[i].w)[term.at];
}

static bool linearize_solution(const ImplicitFit *fit, const InnerSolution *solution,
                               NormalEquations *normal) {
    Arena *arena = fit->problem->arena;
    InnerProblem *inner = solution->inner;
    Nlp *nlp = inner->nlp;
    if (solution->solved) {
        nlp_point_copy(&solution->trial, &inner->point);
        const Sensitivity sensitivity =
            sensitivity_at(arena, inner->shooting, inner->kkt, nlp, &fit->options, &inner->point);
        if (!sensitivity.newton)
            return false;
        PrimalDual *columns = kkt_jacobian(arena, inner->kkt, sensitivity.point, nlp->variable_count);
        sensitivity_solve(arena, &sensitivity, columns);
        for (const Residual *term = inner->shown.items; term < inner->shown.items + inner->shown.count;
             term++)
            add_row(fit, normal, columns, false, *term, inner->point.w[term->at]);
    }
    if (solution->steps > 0) {
        const PrimalDual *columns =
            kkt_jacobian(arena, inner->kkt, (PrimalDual){inner->reference, NULL}, nlp->variable_count);
        for (const Residual *term = inner->steps.items; term < inner->steps.items + solution->steps; term++)
            add_row(fit, normal, columns, true, *term, solution->constraints[term->at]);
    }
    return true;
}

static bool linearize(void *context, NormalEquations *normal) {
    const ImplicitFit *fit = context;
    bool defined = true;
    for (int i = 0; defined && i < fit->problem->count; i++) {
        const ArenaMark mark = arena_mark(fit->problem->arena);
        defined =
            !monitor_stopped(fit->problem->monitor) && linearize_solution(fit, &fit->solutions[i], normal);
        arena_rewind(fit->problem->arena, mark);
    }
    return defined;
}

static ImplicitFit fit_create(ImitationProblem *problem, bool everywhere) {
    ImplicitFit fit = {problem, .solutions = NEW(problem->arena, InnerSolution, problem->count),
                       .step_weight = 1};
    for (int i = 0; i < problem->count; i++) {
        InnerProblem *inner = problem->items[i];
        fit.solutions[i] = (InnerSolution){inner, false, everywhere ? inner->steps.count : inner->shown_steps,
                                           nlp_point_create(problem->arena, inner->shooting->program, NULL),
                                           NEW(problem->arena, double, inner->nlp->constraint_count)};
        fit.residuals += fit.solutions[i].steps;
    }
    return fit;
}

static bool evaluate_present(ImplicitFit *fit) {
    return fit->residuals > 0 &&
           evaluate(fit, fit->problem->learned->x, NEW(fit->problem->arena, double, fit->residuals));
}

static void minimise(ImplicitFit *fit, int iterations) {
    const ImitationProblem *problem = fit->problem;
    const LearnedModel *learned = problem->learned;
    double *prior_weight = NEW(problem->arena, double, learned->count);
    const double *prior_mean = COPY(problem->arena, double, learned->x, learned->count);
    Levenberg *solver =
        levenberg_create(problem->arena,
                         (LeastSquares){.structure = {.shared = learned->count, .residuals = fit->residuals},
                                        .evaluate = evaluate,
                                        .linearize = linearize,
                                        .context = fit,
                                        .lower = learned->lower,
                                        .upper = learned->upper,
                                        .prior_weight = prior_weight,
                                        .prior_mean = prior_mean,
                                        .uniform_scale = learned->unknowns.weights},
                         problem->monitor);
    StepOutcome outcome = evaluate_present(fit) ? STEP_TAKEN : STEP_STUCK;
    for (int i = 0; i < iterations && outcome == STEP_TAKEN && fit->cost > fit->residuals * square(EXACT);
         i++) {
        for (int j = 0; learned->logarithmic && j < learned->count; j++)
            prior_weight[j] = learned->logarithmic[j] * 2 * PRIOR_WEIGHT * fit->cost;
        outcome = levenberg_step(solver, learned->x, LEAST_GAIN * fit->cost);
        if (fit->plan_weight > 0 && outcome != STEP_STOPPED)
            imitation_report(problem, fit->loss);
    }
    imitation_set(problem, learned->x);
}

void fit_single_steps(ImitationProblem *problem, bool everywhere) {
    const ArenaMark mark = arena_mark(problem->arena);
    ImplicitFit fit = fit_create(problem, everywhere);
    minimise(&fit, problem->items[0]->shown_steps > 0 ? SHOWN_ITERATIONS : INVENTED_ITERATIONS);
    arena_rewind(problem->arena, mark);
}

typedef struct {
    InnerProblem *inner;
    double proximal;
} InnerSearch;

static NlpOutcome solve_for_search(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                                   const NlpOptions *options, NlpPoint *point) {
    (void)shooting;
    const InnerSearch *of = context;
    InnerProblem *inner = of->inner;
    if (!point->warm)
        inner_scale(arena, inner, point);
    nlp_take_cost_scale(inner->nlp, point->cost_scale);
    inner_set_proximal(inner, of->proximal);
    NlpOptions own = *options; /* a stage's barrier needs the monotone rule, and poor models need patience */
    own.monotone = true;
    own.fail_fast = false;
    return solver(arena, inner->nlp, &own, point);
}

/* From its last solution if it can, and else from the reference. */
static bool solve_for_stage(const ImplicitFit *fit, InnerProblem *inner, double proximal) {
    Search search = {fit->problem->arena, inner->shooting, solve_for_search, &(InnerSearch){inner, proximal},
                     .options = fit->options};
    search.options.max_iterations = STAGE_SEARCH;
    const Monitor quiet = monitor_silenced(fit->options.monitor);
    search.options.monitor = &quiet;
    Candidate candidate = {inner->point, .solver = SOLVER_RICCATI};
    if (!candidate.point.warm)
        row_copy(candidate.point.w, inner->reference, candidate.point.variable_count);
    search_optimum(&search, &candidate, inner->reference);
    inner->point = candidate.point;
    inner->point.mu = 0;
    inner_set_proximal(inner, proximal); /* for this point's cost scale */
    inner->point.warm = candidate.outcome.status == NLP_CONVERGED;
    fit->problem->record->solves += search.solves;
    fit->problem->record->failed_solves +=
        search.solves - (inner->point.warm || candidate.outcome.status == NLP_STOPPED);
    return inner->point.warm;
}

bool implicit_gradient_stage(ImitationProblem *problem, int index) {
    if (index >= COUNT_OF(STAGES))
        return false;
    const ContinuationStage stage = STAGES[index];
    const ArenaMark mark = arena_mark(problem->arena);
    ImplicitFit fit = fit_create(problem, false);
    if (evaluate_present(&fit))
        fit.step_weight = lesser(STEP_ERROR / sqrt(2 * fit.cost / fit.residuals), MOST_STEP_WEIGHT);
    fit.plan_weight = 1 + stage.proximal; /* the proximal term shrinks the differences by this much */
    fit.options = (NlpOptions){SOLVE_TOLERANCE, WARM_SOLVE, problem->monitor, .barrier = stage.barrier,
                               .monotone = true};
    for (InnerSolution *solution = fit.solutions; solution < fit.solutions + problem->count; solution++) {
        solution->solved = solve_for_stage(&fit, solution->inner, stage.proximal);
        fit.residuals += solution->solved ? solution->inner->shown.count : 0;
    }
    minimise(&fit, stage.iterations);
    arena_rewind(problem->arena, mark);
    return true;
}
