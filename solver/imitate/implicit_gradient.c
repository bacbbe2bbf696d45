/* Levenberg-Marquardt on the differences between the model's plans and the expert's, with their exact
 * Jacobian by the implicit function theorem.
 *
 * A poor model plans somewhere else altogether, where its gradient says nothing about the demonstration. So a
 * proximal term first holds each plan near the expert's, and is weakened by stages. Meanwhile the barrier
 * parameter stays large, so that a control on its bound still has a gradient. */
#include <cblas.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "data/moments.h"
#include "imitate/gradient_method.h"
#include "imitate/weight_prior.h"
#include "interior/interior.h"
#include "optimize/levenberg.h"
#include "search/search.h"
#include "sensitivity/sensitivity.h"

/* The weight falls from far above the cost's scale to far below it, and then the barrier falls. With the last
 * two stages alone, networks that learn the benchmarks from controls have four times the loss. */
static const ContinuationStage STAGES[] = {{300, 1e-6, 30}, {20, 1e-5, 30}, {3, 1e-5, 30}, {0.5, 1e-5, 30},
                                           {0.1, 1e-5, 30}, {0, 1e-6, 30},  {0, 1e-9, 100}};
/* A pretrained network has only to make up for its coarse grid, and to let its layers see the controls. */
static const ContinuationStage PRETRAINED_STAGES[] = {{0, 1e-6, 15}, {0, 1e-9, 25}};
/* Iterations. An invented motion need be fitted only roughly, and a long warm solve means too long a step. */
enum { SHOWN_ITERATIONS = 100, INVENTED_ITERATIONS = 10, WARM_SOLVE = 40, STAGE_SEARCH = 600 };
static const double SOLVE_TOLERANCE = 1e-9, EXACT = 1e-7; /* a smaller loss is the inner solves' own error */
static const double LEAST_GAIN = 1e-3; /* of the cost: an iteration that gains less ends the stage */
/* The single steps' errors are weighted to count, at first, as a plan that is 1% off. The limit keeps steps
 * that are all but exact from outweighing the plans. */
static const double STEP_ERROR = 0.01, MOST_STEP_WEIGHT = 10;
/* Noisy states are weighted by the controls' errors over theirs, which is maximum likelihood. Even beside
 * exact controls they keep this much, to settle what the controls leave open. */
static const double LEAST_STATE_WEIGHT = 0.01;

typedef struct {
    InnerProblem *inner;
    bool solved;         /* otherwise its plan is left out of this stage */
    int steps;           /* how many of its steps count */
    NlpPoint trial;      /* the inner problem's own point is the accepted one */
    double *constraints; /* along the reference */
    int solves, failed_solves;
    /* Per start state and unknown, the derivatives of the plan and of the steps; see differentiate(). */
    const PrimalDual *plan_columns, *step_columns;
} InnerSolution;

/* The unknowns are the learned model's, and then any block of start states per demonstration. */
typedef struct {
    ImitationProblem *problem;
    NlpOptions options;
    double proximal;
    InnerSolution *solutions; /* per demonstration */
    double plan_weight, state_weight, step_weight;
    int residuals;
    int block_size;
    const double *starts; /* the blocks, at the latest evaluation, */
    double loss, cost;    /* and there the plans' loss alone, and the whole cost, */
    double error_ratio;   /* and the controls' errors over the states' */
} ImplicitFit;

typedef void SolutionTask(Arena *arena, const ImplicitFit *fit, InnerSolution *solution);

typedef struct {
    const ImplicitFit *fit;
    SolutionTask *task;
    int first;
} SolutionLoop;

static void run_task(Arena *arena, void *context, int item) {
    const SolutionLoop *loop = context;
    loop->task(arena, loop->fit, &loop->fit->solutions[loop->first + item]);
}

/* What the tasks allocate lasts until the problem's arena is rewound. */
static void for_solutions(const ImplicitFit *fit, int first, int count, SolutionTask *task) {
    SolutionLoop loop = {fit, task, first};
    if (fit->problem->side_by_side && count > 1 && parallel_threads() > 1)
        parallel_tasks(fit->problem->arena, count, run_task, &loop);
    else
        for (int i = 0; i < count; i++)
            run_task(fit->problem->arena, &loop, i);
}

static void solve_warm(Arena *arena, const ImplicitFit *fit, InnerSolution *solution) {
    const InnerProblem *inner = solution->inner;
    NlpPoint *point = &solution->trial;
    if (solution->steps > 0)
        nlp_evaluate(inner->nlp, inner->reference, solution->constraints);
    if (!solution->solved)
        return;
    nlp_point_copy(&inner->point, point);
    if (fit->block_size > 0)
        inner_set_start(inner, fit->starts + (solution - fit->solutions) * fit->block_size, point);
    const ArenaMark mark = arena_mark(arena);
    const NlpOutcome outcome = interior_solve(arena, inner->nlp, &fit->options, point);
    arena_rewind(arena, mark);
    solution->solves++;
    solution->failed_solves += outcome.status != NLP_CONVERGED && outcome.status != NLP_STOPPED;
    point->mu = 0;
    point->warm = outcome.status == NLP_CONVERGED;
}

static bool is_of_state(const InnerProblem *inner, Residual term) {
    return term.at < inner->scenario.system->first_control * inner->shooting->program->stride;
}

static double shown_weight(const ImplicitFit *fit, const InnerProblem *inner, Residual term) {
    return fit->plan_weight * term.weight * (is_of_state(inner, term) ? fit->state_weight : 1);
}

static bool evaluate(void *context, const double *x, double *residuals) {
    ImplicitFit *fit = context;
    const ImitationProblem *problem = fit->problem;
    imitation_set(problem, x);
    fit->loss = NAN;
    fit->starts = x + problem->learned->count;
    const ArenaMark mark = arena_mark(problem->arena);
    for_solutions(fit, 0, problem->count, solve_warm);
    arena_rewind(problem->arena, mark);
    double *next = residuals;
    Moments errors = {0}, of_controls = {0}, of_states = {0};
    for (int j = 0; j < problem->count; j++) {
        const InnerSolution *solution = &fit->solutions[j];
        const InnerProblem *inner = solution->inner;
        if (solution->solved && !solution->trial.warm)
            return false;
        for (int i = 0; solution->solved && i < inner->shown.count; i++) {
            const Residual term = inner->shown.items[i];
            const double error = solution->trial.w[term.at] - term.target;
            moments_add(&errors, square(term.weight * error));
            moments_add(is_of_state(inner, term) ? &of_states : &of_controls, square(term.weight * error));
            *next++ = shown_weight(fit, inner, term) * error;
        }
        for (const Residual *term = inner->steps.items; term < inner->steps.items + solution->steps; term++)
            *next++ = fit->step_weight * term->weight * solution->constraints[term->at];
    }
    fit->loss = errors.count ? sqrt(errors.mean) : NAN;
    fit->error_ratio = sqrt(of_controls.mean / of_states.mean);
    fit->cost = cblas_ddot(fit->residuals, residuals, 1, residuals, 1) / 2;
    return isfinite(fit->cost);
}

/* At the trial point. The plan's columns are NULL if it is no minimum. */
static void differentiate(Arena *arena, const ImplicitFit *fit, InnerSolution *solution) {
    InnerProblem *inner = solution->inner;
    Nlp *nlp = inner->nlp;
    solution->plan_columns = NULL;
    if (solution->solved) {
        const Sensitivity sensitivity =
            sensitivity_at(arena, inner->shooting, inner->kkt, nlp, &fit->options, &solution->trial);
        if (!sensitivity.newton)
            return;
        PrimalDual *columns = kkt_jacobian(arena, inner->kkt, sensitivity.point, nlp->variable_count);
        sensitivity_solve(arena, &sensitivity, columns);
        solution->plan_columns = columns;
    }
    if (solution->steps > 0)
        solution->step_columns =
            kkt_jacobian(arena, inner->kkt, (PrimalDual){inner->reference, NULL}, nlp->variable_count);
}

static void add_rows(const ImplicitFit *fit, const InnerSolution *solution, NormalEquations *normal) {
    const InnerProblem *inner = solution->inner;
    const LearnedModel *learned = fit->problem->learned;
    const int n = inner->scenario.system->first_control;
    for (int r = 0; solution->solved && r < inner->shown.count; r++) {
        const Residual term = inner->shown.items[r];
        const double weight = shown_weight(fit, inner, term);
        double *row = normal_add_row(normal, weight * (inner->point.w[term.at] - term.target));
        for (int i = 0; i < learned->count; i++)
            row[i] = weight * learned_slope(learned, i) * solution->plan_columns[n + i].w[term.at];
        for (int i = 0; i < fit->block_size; i++)
            row[learned->count + i] = weight * solution->plan_columns[i].w[term.at];
    }
    for (const Residual *term = inner->steps.items; term < inner->steps.items + solution->steps; term++) {
        const double weight = fit->step_weight * term->weight;
        double *row = normal_add_row(normal, weight * solution->constraints[term->at]);
        for (int i = 0; i < learned->count; i++)
            row[i] = weight * learned_slope(learned, i) * solution->step_columns[n + i].multipliers[term->at];
    }
}

/* How many demonstrations' columns are held at once. */
static int batch_size(const ImitationProblem *problem) {
    double numbers = 0;
    for (int i = 0; i < problem->count; i++)
        numbers = greater(numbers, inner_column_numbers(problem->items[i]));
    return clamp_to_int(footprint_spare_numbers(problem->arena) / (2 * numbers), 1,
                        problem->side_by_side ? parallel_threads() : 1);
}

static bool linearize(void *context, NormalEquations *normal) {
    const ImplicitFit *fit = context;
    const ImitationProblem *problem = fit->problem;
    bool defined = true;
    for (int first = 0, size = batch_size(problem); defined && first < problem->count; first += size) {
        const int end = min_int(first + size, problem->count);
        const ArenaMark mark = arena_mark(problem->arena);
        for_solutions(fit, first, end - first, differentiate);
        for (const InnerSolution *solution = fit->solutions + first;
             defined && solution < fit->solutions + end; solution++) {
            if (solution->solved) /* here, so that a failure leaves the same behind for any batch size */
                nlp_point_copy(&solution->trial, &solution->inner->point);
            defined = !monitor_stopped(problem->monitor) && (!solution->solved || solution->plan_columns);
            if (defined)
                add_rows(fit, solution, normal);
        }
        arena_rewind(problem->arena, mark);
    }
    return defined;
}

static ImplicitFit fit_create(ImitationProblem *problem) {
    ImplicitFit fit = {problem, .solutions = NEW(problem->arena, InnerSolution, problem->count),
                       .state_weight = 1, .step_weight = 1, .loss = NAN};
    for (int i = 0; i < problem->count; i++) {
        InnerProblem *inner = problem->items[i];
        fit.solutions[i] =
            (InnerSolution){inner, .trial = nlp_point_create(problem->arena, inner->shooting->program, NULL),
                            NEW(problem->arena, double, inner->nlp->constraint_count)};
    }
    return fit;
}

static void count_steps(ImplicitFit *fit, bool everywhere) {
    for (InnerSolution *solution = fit->solutions; solution < fit->solutions + fit->problem->count;
         solution++) {
        solution->steps = everywhere ? solution->inner->steps.count : solution->inner->shown_steps;
        fit->residuals += solution->steps;
    }
}

static bool evaluate_at(ImplicitFit *fit, const double *x) {
    return fit->residuals > 0 && evaluate(fit, x, NEW(fit->problem->arena, double, fit->residuals));
}

/* Writes the starts as they are. Those that were not measured with noise are held by their bounds. */
static void add_start_blocks(const ImplicitFit *fit, LeastSquares *squares, double *starts) {
    const ImitationProblem *problem = fit->problem;
    const int n = fit->block_size;
    int *ends = NEW(problem->arena, int, problem->count);
    double *lower = NEW(problem->arena, double, (problem->count * n));
    double *upper = NEW(problem->arena, double, (problem->count * n));
    for (int j = 0, at = 0; j < problem->count; j++) {
        const InnerProblem *inner = problem->items[j];
        ends[j] = (j > 0 ? ends[j - 1] : 0) + fit->solutions[j].solved * inner->shown.count;
        for (int i = 0; i < n; i++, at++) {
            const bool noisy = demonstration_start_is_noisy(problem->demonstrations, j, i);
            starts[at] = given_or(inner->scenario.initial[i], 0);
            lower[at] = noisy ? inner->scenario.min[i] : starts[at];
            upper[at] = noisy ? inner->scenario.max[i] : starts[at];
        }
    }
    squares->structure.blocks = problem->count;
    squares->structure.block_size = n;
    squares->structure.block_ends = ends;
    squares->block_lower = lower;
    squares->block_upper = upper;
}

static void minimise(ImplicitFit *fit, int iterations) {
    const ImitationProblem *problem = fit->problem;
    const LearnedModel *learned = problem->learned;
    Arena *arena = problem->arena;
    const int count = learned->count + problem->count * fit->block_size;
    double *x = NEW(arena, double, count), *prior_weight = NEW(arena, double, count);
    double *prior_mean = NEW(arena, double, count);
    const double *first = COPY(arena, double, learned->x, learned->count);
    row_copy(x, first, learned->count);
    LeastSquares squares = {.structure = {.shared = learned->count, .residuals = fit->residuals},
                            .evaluate = evaluate,
                            .linearize = linearize,
                            .context = fit,
                            .lower = learned->lower,
                            .upper = learned->upper,
                            .prior_weight = prior_weight,
                            .prior_mean = prior_mean,
                            .uniform_scale = learned->unknowns.weights};
    if (fit->block_size > 0)
        add_start_blocks(fit, &squares, x + learned->count);
    Levenberg *solver = levenberg_create(arena, squares, problem->monitor);
    StepOutcome outcome = evaluate_at(fit, x) ? STEP_TAKEN : STEP_STUCK;
    for (int i = 0; i < iterations && outcome == STEP_TAKEN && fit->cost > fit->residuals * square(EXACT);
         i++) {
        if (fit->block_size > 0)
            fit->state_weight = clamp(given_or(fit->error_ratio, 1), LEAST_STATE_WEIGHT, 1);
        weight_prior(learned, first, fit->cost, prior_weight, prior_mean);
        outcome = levenberg_step(solver, x, LEAST_GAIN * fit->cost);
        row_copy(learned->x, x, learned->count);
        if (fit->plan_weight > 0 && outcome != STEP_STOPPED)
            imitation_report(problem, fit->loss);
    }
    imitation_set(problem, x);
    for (int j = 0; fit->block_size > 0 && j < problem->count; j++)
        inner_set_start(problem->items[j], x + learned->count + j * fit->block_size,
                        &problem->items[j]->point);
}

void fit_single_steps(ImitationProblem *problem, bool everywhere) {
    const ArenaMark mark = arena_mark(problem->arena);
    ImplicitFit fit = fit_create(problem);
    count_steps(&fit, everywhere);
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
static void solve_for_stage(Arena *arena, const ImplicitFit *fit, InnerSolution *solution) {
    InnerProblem *inner = solution->inner;
    Search search = {arena, inner->shooting, solve_for_search, &(InnerSearch){inner, fit->proximal},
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
    inner_set_proximal(inner, fit->proximal); /* for this point's cost scale */
    solution->solved = inner->point.warm = candidate.outcome.status == NLP_CONVERGED;
    solution->solves += search.solves;
    solution->failed_solves += search.solves - (solution->solved || candidate.outcome.status == NLP_STOPPED);
}

double implicit_gradient_fit(ImitationProblem *problem, ContinuationStage stage) {
    const ArenaMark mark = arena_mark(problem->arena);
    ImplicitFit fit = fit_create(problem);
    if (!problem->demonstrations->noisy) /* or the single steps would bias the fit */
        count_steps(&fit, false);
    if (evaluate_at(&fit, problem->learned->x))
        fit.step_weight = lesser(STEP_ERROR / sqrt(2 * fit.cost / fit.residuals), MOST_STEP_WEIGHT);
    fit.block_size = problem->demonstrations->noisy ? problem->items[0]->scenario.system->first_control : 0;
    fit.proximal = stage.proximal;
    fit.plan_weight = 1 + stage.proximal; /* the proximal term shrinks the differences by this much */
    fit.options = (NlpOptions){SOLVE_TOLERANCE, WARM_SOLVE, problem->monitor, .barrier = stage.barrier,
                               .monotone = true};
    for_solutions(&fit, 0, problem->count, solve_for_stage);
    for (int i = 0; i < problem->count; i++)
        fit.residuals += fit.solutions[i].solved * problem->items[i]->shown.count;
    minimise(&fit, stage.iterations);
    double loss = given_or(fit.plan_weight * fit.loss, 1);
    for (const InnerSolution *solution = fit.solutions; solution < fit.solutions + problem->count;
         solution++) {
        loss += (double)!solution->solved / problem->count;
        problem->record->solves += solution->solves;
        problem->record->failed_solves += solution->failed_solves;
    }
    arena_rewind(problem->arena, mark);
    return loss;
}

bool implicit_gradient_stage(ImitationProblem *problem, int index) {
    if (index >= (problem->pretrained ? COUNT_OF(PRETRAINED_STAGES) : COUNT_OF(STAGES)))
        return false;
    implicit_gradient_fit(problem, (problem->pretrained ? PRETRAINED_STAGES : STAGES)[index]);
    return true;
}
