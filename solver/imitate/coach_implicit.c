/* Levenberg-Marquardt on the differences between the pupil's plans and the expert's, with their exact
 * Jacobian.
 *
 * A poor model plans somewhere else altogether, where its gradient says nothing about the demonstration. So a
 * spring first holds each plan near the expert's, and is let go by stages. Meanwhile the barrier stays wide,
 * so that a control on its bound still has a gradient.
 *
 * That alone would make the demonstration a stationary point, and a network that sees no states may well make
 * it a saddle. So its plan is solved twice, with the spring leaning to either side: only curvature can resist
 * both. */
#include <string.h>

#include <cblas.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/coach.h"
#include "interior/interior.h"
#include "optimize/levenberg.h"
#include "search/search.h"
#include "sensitivity/sensitivity.h"

typedef struct {
    double pull, barrier;
    int iterations;
} Stage;

static const Stage STAGES[] = {{300, 1e-6, 30}, {20, 1e-5, 30}, {3, 1e-5, 30}, {0.5, 1e-5, 30},
                               {0.1, 1e-5, 30}, {0, 1e-6, 30},  {0, 1e-9, 100}};
enum { SHOWN_ITERATIONS = 100, INVENTED_ITERATIONS = 10, WARM_SOLVE = 40, COLD_SOLVE = 200 };
static const double LEAN = 0.02; /* of a unit, how far the leaning would move a plan of usual curvature */
static const double SOLVE_TOLERANCE = 1e-9;
static const double LEAST_GAIN = 1e-3; /* of the cost, for an iteration to be worth it */
/* A parameter with little effect would leap to 0 or infinity, where it has none. So moving by a factor of e
 * must pay this share of the cost. */
static const double RELUCTANCE = 0.01;
static const double EXACT = 1e-7; /* as a loss */
/* The single steps are weighted so that their errors at first count as a plan's of this scale, within a
 * limit.
 */
static const double STEP_ERROR = 0.01, MOST_STEP_WEIGHT = 10;

typedef struct {
    Rehearsal *rehearsal;
    bool solved; /* otherwise its plan is left out of this stage */
    int steps;   /* how many of its steps count */
    double lean;
    NlpPoint *accepted, trial;
    double *constraints; /* along the sketch */
} Part;

typedef struct {
    Troupe *troupe;
    NlpOptions options;
    Part *parts;
    int part_count;
    double pull, plan_weight, step_weight;
    int residuals;
    double loss, cost; /* at the latest evaluation: the plans' alone, and all */
} Problem;

static bool solve(const Problem *problem, const Rehearsal *rehearsal, NlpPoint *point, int iterations) {
    Arena *arena = problem->troupe->arena;
    NlpOptions options = problem->options;
    options.max_iterations = iterations;
    const ArenaMark mark = arena_mark(arena);
    const NlpOutcome outcome = interior_solve(arena, rehearsal->nlp, &options, point);
    arena_rewind(arena, mark);
    problem->troupe->record->solves++;
    problem->troupe->record->failed_solves +=
        outcome.status != NLP_CONVERGED && outcome.status != NLP_STOPPED;
    point->mu = 0;
    return point->warm = outcome.status == NLP_CONVERGED;
}

static bool evaluate(void *context, const double *x, double *residuals) {
    Problem *problem = context;
    troupe_set(problem->troupe, x);
    double *next = residuals;
    Moments misses = {0};
    for (Part *part = problem->parts; part < problem->parts + problem->part_count; part++) {
        const Rehearsal *rehearsal = part->rehearsal;
        nlp_point_copy(part->accepted, &part->trial);
        rehearsal_pull(rehearsal, problem->pull, part->lean);
        if (part->solved && !solve(problem, rehearsal, &part->trial, WARM_SOLVE))
            return false;
        for (int i = 0; part->solved && i < rehearsal->shown.count; i++) {
            const Aim aim = rehearsal->shown.items[i];
            const double miss = aim.gain * (part->trial.w[aim.at] - aim.wanted);
            moments_add(&misses, square(miss));
            *next++ = problem->plan_weight * miss;
        }
        if (part->steps > 0)
            nlp_evaluate(rehearsal->nlp, rehearsal->sketch, part->constraints);
        for (const Aim *aim = rehearsal->steps.items; aim < rehearsal->steps.items + part->steps; aim++)
            *next++ = problem->step_weight * aim->gain * part->constraints[aim->at];
    }
    problem->loss = misses.count ? sqrt(misses.mean) : NAN;
    problem->cost = cblas_ddot(problem->residuals, residuals, 1, residuals, 1) / 2;
    return isfinite(problem->cost);
}

static void add_row(const Problem *problem, NormalEquations *normal, const PrimalDual *columns, bool of_step,
                    Aim aim, double value) {
    const Pupil *pupil = problem->troupe->pupil;
    const double gain = aim.gain * (of_step ? problem->step_weight : problem->plan_weight);
    double *row = normal_add_row(normal, gain * (value - aim.wanted));
    columns += pupil->request->system->spec.state_count;
    for (int i = 0; i < pupil->count; i++)
        row[i] = gain * pupil_slope(pupil, i) * (of_step ? columns[i].multipliers : columns[i].w)[aim.at];
}

static bool linearize_part(const Problem *problem, const Part *part, NormalEquations *normal) {
    Arena *arena = problem->troupe->arena;
    const Rehearsal *rehearsal = part->rehearsal;
    Nlp *nlp = rehearsal->nlp;
    if (part->solved) {
        rehearsal_pull(rehearsal, problem->pull, part->lean);
        nlp_point_copy(&part->trial, part->accepted);
        const Sensitivity sensitivity = sensitivity_at(arena, rehearsal->shooting, rehearsal->kkt, nlp,
                                                       &problem->options, part->accepted);
        if (!sensitivity.newton)
            return false;
        PrimalDual *columns = kkt_jacobian(arena, rehearsal->kkt, sensitivity.point, nlp->variable_count);
        sensitivity_solve(arena, &sensitivity, columns);
        for (const Aim *aim = rehearsal->shown.items; aim < rehearsal->shown.items + rehearsal->shown.count;
             aim++)
            add_row(problem, normal, columns, false, *aim, part->accepted->w[aim->at]);
    }
    if (part->steps > 0) {
        const PrimalDual *columns =
            kkt_jacobian(arena, rehearsal->kkt, (PrimalDual){rehearsal->sketch, NULL}, nlp->variable_count);
        for (const Aim *aim = rehearsal->steps.items; aim < rehearsal->steps.items + part->steps; aim++)
            add_row(problem, normal, columns, true, *aim, part->constraints[aim->at]);
    }
    return true;
}

static bool linearize(void *context, NormalEquations *normal) {
    const Problem *problem = context;
    bool defined = true;
    for (int i = 0; defined && i < problem->part_count; i++) {
        const ArenaMark mark = arena_mark(problem->troupe->arena);
        defined =
            !monitor_stopped(problem->troupe->monitor) && linearize_part(problem, &problem->parts[i], normal);
        arena_rewind(problem->troupe->arena, mark);
    }
    return defined;
}

static Problem pose(Troupe *troupe, bool sketched) {
    Problem problem = {.troupe = troupe,
                       .parts = NEW(troupe->arena, Part, 2 * troupe->count),
                       .part_count = troupe->count,
                       .step_weight = 1};
    for (int i = 0; i < troupe->count; i++) {
        Rehearsal *rehearsal = troupe->items[i];
        problem.parts[i] = (Part){rehearsal,
                                  false,
                                  sketched ? rehearsal->steps.count : rehearsal->shown_steps,
                                  0,
                                  &rehearsal->point,
                                  nlp_point_create(troupe->arena, rehearsal->shooting->program, NULL),
                                  NEW(troupe->arena, double, rehearsal->nlp->constraint_count)};
        problem.residuals += problem.parts[i].steps;
    }
    return problem;
}

static bool evaluate_pupil(Problem *problem) {
    return problem->residuals > 0 && evaluate(problem, problem->troupe->pupil->x,
                                              NEW(problem->troupe->arena, double, problem->residuals));
}

static void minimise(Problem *problem, int iterations) {
    const Troupe *troupe = problem->troupe;
    const Pupil *pupil = troupe->pupil;
    double *stiffness = NEW(troupe->arena, double, pupil->count);
    const double *rest = COPY(troupe->arena, double, pupil->x, pupil->count);
    Levenberg *solver = levenberg_create(
        troupe->arena,
        (LeastSquares){.structure = {.shared = pupil->count, .residuals = problem->residuals},
                       .evaluate = evaluate,
                       .linearize = linearize,
                       .context = problem,
                       .lower = pupil->lower,
                       .upper = pupil->upper,
                       .prior_weight = stiffness,
                       .prior_mean = rest,
                       .uniform_scale = pupil->unknowns.weights},
        troupe->monitor);
    StepOutcome outcome = evaluate_pupil(problem) ? STEP_TAKEN : STEP_STUCK;
    for (int i = 0;
         i < iterations && outcome == STEP_TAKEN && problem->cost > problem->residuals * square(EXACT); i++) {
        for (int j = 0; pupil->logarithmic && j < pupil->count; j++)
            stiffness[j] = pupil->logarithmic[j] * 2 * RELUCTANCE * problem->cost;
        outcome = levenberg_step(solver, pupil->x, LEAST_GAIN * problem->cost);
        if (problem->plan_weight > 0 && outcome != STEP_STOPPED)
            coach_note(troupe, problem->loss);
    }
    troupe_set(troupe, pupil->x);
}

void coach_steps(Troupe *troupe, bool sketched) {
    const ArenaMark mark = arena_mark(troupe->arena);
    Problem problem = pose(troupe, sketched);
    minimise(&problem, troupe->items[0]->shown_steps > 0 ? SHOWN_ITERATIONS : INVENTED_ITERATIONS);
    arena_rewind(troupe->arena, mark);
}

typedef struct {
    const Problem *problem;
    const Part *part;
} PartSolve;

static NlpOutcome solve_for_search(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                                   const NlpOptions *options, NlpPoint *point) {
    (void)shooting;
    const PartSolve *of = context;
    Rehearsal *rehearsal = of->part->rehearsal;
    if (!point->warm)
        rehearsal_scale(arena, rehearsal, point);
    nlp_take_cost_scale(rehearsal->nlp, point->cost_scale);
    rehearsal_pull(rehearsal, of->problem->pull, of->part->lean);
    NlpOptions own = *options; /* a stage's barrier needs the monotone rule, and poor models need patience */
    own.monotone = true;
    own.fail_fast = false;
    return solver(arena, rehearsal->nlp, &own, point);
}

/* From its last solution if it can, and else from the sketch. */
static bool solve_for_stage(const Problem *problem, const Part *part) {
    Rehearsal *rehearsal = part->rehearsal;
    Search search = {problem->troupe->arena, rehearsal->shooting, solve_for_search,
                     &(PartSolve){problem, part}, .options = problem->options};
    search.options.max_iterations = 3 * COLD_SOLVE;
    const Monitor quiet = monitor_silenced(problem->options.monitor);
    search.options.monitor = &quiet;
    Candidate candidate = {rehearsal->point, .solver = SOLVER_RICCATI};
    if (!candidate.point.warm)
        memcpy(candidate.point.w, rehearsal->sketch, (size_t)candidate.point.variable_count * sizeof(double));
    search_optimum(&search, &candidate, rehearsal->sketch);
    rehearsal->point = candidate.point;
    rehearsal->point.mu = 0;
    rehearsal->point.warm = candidate.outcome.status == NLP_CONVERGED;
    problem->troupe->record->solves += search.solves;
    problem->troupe->record->failed_solves +=
        search.solves - (rehearsal->point.warm || candidate.outcome.status == NLP_STOPPED);
    return rehearsal->point.warm;
}

static void add_opposite(Problem *problem, const Part *part) {
    Arena *arena = problem->troupe->arena;
    const Rehearsal *rehearsal = part->rehearsal;
    NlpPoint *point = NEW(arena, NlpPoint, 1);
    *point = nlp_point_create(arena, rehearsal->shooting->program, NULL);
    nlp_point_copy(part->accepted, point);
    rehearsal_pull(rehearsal, problem->pull, -part->lean);
    if (solve(problem, rehearsal, point, COLD_SOLVE))
        problem->parts[problem->part_count++] =
            (Part){part->rehearsal,
                   true,
                   0,
                   -part->lean,
                   point,
                   nlp_point_create(arena, rehearsal->shooting->program, NULL),
                   NULL};
}

bool coach_implicit(Troupe *troupe, int index) {
    if (index >= COUNT_OF(STAGES))
        return false;
    const Stage stage = STAGES[index];
    const ArenaMark mark = arena_mark(troupe->arena);
    Problem problem = pose(troupe, false);
    if (evaluate_pupil(&problem))
        problem.step_weight =
            lesser(STEP_ERROR / sqrt(2 * problem.cost / problem.residuals), MOST_STEP_WEIGHT);
    problem.pull = stage.pull;
    problem.plan_weight = 1 + stage.pull; /* the spring hides that much of a difference */
    problem.options = (NlpOptions){
        .tolerance = SOLVE_TOLERANCE, .monitor = troupe->monitor, .barrier = stage.barrier, .monotone = true};
    for (Part *part = problem.parts; part < problem.parts + troupe->count; part++) {
        const bool leans = troupe->pupil->unknowns.weights && part->steps == 0 && stage.pull > 0 && index > 0;
        part->lean = leans ? LEAN / stage.pull : 0;
        part->solved = solve_for_stage(&problem, part);
        if (part->solved && leans)
            add_opposite(&problem, part);
    }
    for (const Part *part = problem.parts; part < problem.parts + problem.part_count; part++)
        problem.residuals += part->solved ? part->rehearsal->shown.count : 0;
    minimise(&problem, stage.iterations);
    arena_rewind(troupe->arena, mark);
    return true;
}
