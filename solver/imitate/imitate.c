/* Trains from one start after another, and keeps the model whose fresh plans are most like the expert's. */
#include "imitate/imitate.h"

#include <string.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/gradient_method.h"
#include "imitate/pretraining.h"
#include "integer/values.h"
#include "interior/interior.h"
#include "train/black_box.h"

const char *const GRADIENT_NAMES[GRADIENT_COUNT] = {"implicit", "unrolled"};

/* These bound the time, and the size of a stored model. */
enum { MOST_ATTEMPTS = 8, MOST_SUBSTEPS = 16, EVALUATION_ITERATIONS = 300, MOST_GUESS_NODES = 501 };
static const double EXACT = 1e-5;    /* a loss that ends an attempt: as fine as a plan's check */
static const double PROMISING = 0.1; /* a poorer model may be stiff, and is not worth a fine integration */
static const double SAME = 0.02;     /* three attempts this close have found what there is to find */
static const double GRACE = 0.4;     /* seconds past the deadline in which a model may still be evaluated */
/* Controls alone pin a network down less, so it must match them better; see GradientMethod.good. */
static const double GOOD_PRETRAINED = 3e-4;
/* The loss that is as bad as having no plan from any corner. It is mild, as the plant itself may have none.
 */
static const double FAILED_CORNERS = 0.03;
enum { CORNERS = 8 };

typedef struct {
    bool (*run_stage)(ImitationProblem *problem, int stage);
    double good;  /* a loss that calls for no other attempt; it rises with each that misses it */
    int patience; /* the stages in which an attempt must become promising */
} GradientMethod;

static const GradientMethod GRADIENT_METHODS[GRADIENT_COUNT] = {
    {implicit_gradient_stage, 1e-3, MOST_SNAPSHOTS}, {unrolled_gradient_stage, 1e-2, 5}};

/* Training stops in time for its last model to be evaluated. */
typedef struct {
    Monitor training, evaluation;
} Deadlines;

typedef struct {
    Arena *arena; /* for the result */
    Deadlines *deadlines;
    ImitationProblem problem;
    bool last; /* no other may follow it */
    IntegratorChoice integration;
    Imitation *result;
    Snapshot snapshots[MOST_SNAPSHOTS]; /* of this attempt */
    int snapshot_count;
    double *best; /* the score of the result's model */
    bool leading; /* whether the result's model is from it */
} TrainingAttempt;

static bool check_request(const TrainRequest *request, Gradient gradient, Error *error) {
    const System *system = request->system;
    const char *option = minibatch_option_given(request->minibatch);
    if (option && gradient == GRADIENT_IMPLICIT)
        return error_invalid(error, option, "%s is for the gradient 'unrolled'", option);
    if (values_find(system))
        return error_invalid(
            error, "system",
            "imitation needs a plan's derivatives, and there are none where '%s' takes only its "
            "values; give it a min and a max instead",
            values_find(system)->name);
    if (system->delays.count > 0)
        return error_invalid(error, "system", "learning from plans cannot take %s; train on the data instead",
                             system->delays.items[0].name);
    if (system->spec.control_count == 0 || (!system->spec.running_cost && !system->spec.terminal_cost))
        return error_invalid(
            error, "system",
            "learning from plans needs the controls and the cost that the expert planned with");
    return true;
}

static bool prepare(Arena *arena, const TrainRequest *request, Gradient gradient,
                    Demonstrations *demonstrations, Error *error) {
    TrainRequest checked = *request;
    checked.optimizer = OPTIMIZER_LEVENBERG_MARQUARDT;
    Records *records = NEW(arena, Records, 1);
    return check_request(request, gradient, error) && train_read_data(arena, &checked, records, error) &&
           demonstrations_read(arena, records, request->start_from, demonstrations, error) &&
           demonstrations_check_starts(arena, demonstrations, NAMES(request->fit, request->fit_count), error);
}

bool imitate_validate(Arena *arena, const TrainRequest *request, Gradient gradient, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    Demonstrations demonstrations;
    const bool valid = prepare(arena, request, gradient, &demonstrations, error);
    arena_rewind(arena, mark);
    return valid;
}

/* A network is right only near the plans that trained it, so it keeps their range, and one as a guess. */
static void remember_plans(Arena *arena, const ImitationProblem *problem, Network *network) {
    const System *system = problem->learned->request->system;
    const int width = network_width(network), first_steps = problem->items[0]->scenario.steps;
    const int nodes = network->guess_nodes = min_int(first_steps + 1, MOST_GUESS_NODES);
    network->guess = NEW(arena, double, (size_t)width *nodes);
    Moments *inputs = NEW(arena, Moments, width);
    for (int i = 0; i < width; i++) {
        const int symbol = network_symbol(network, system, i), setting = symbol - system->first_setting;
        for (int j = 0; j < problem->count; j++) {
            const Scenario *scenario = &problem->items[j]->scenario;
            const Signal series = setting >= 0
                                      ? scenario->settings[setting]
                                      : (Signal){inner_latest_row(problem->items[j], symbol),
                                                 .count = scenario->steps + (symbol < system->first_control)};
            for (int k = 0; k < series.count; k++)
                moments_add(&inputs[i], series.values[k]);
            for (int k = 0; j == 0 && k < nodes; k++)
                network->guess[i * nodes + k] = signal_at(series, k * first_steps / (nodes - 1));
        }
    }
    black_box_set_range(arena, inputs, model_network(problem->learned->request->start_from), network);
}

static Model copy_model(Arena *arena, const ImitationProblem *problem) {
    Model model = model_copy(arena, &problem->learned->model);
    if (model.kind == MODEL_NEURAL)
        remember_plans(arena, problem, &model.network);
    return model;
}

/* It only ever goes from RK4 to Radau, and to more substeps, so that the objective settles. */
static void raise_integration(TrainingAttempt *attempt, IntegratorChoice needed) {
    IntegratorChoice *now = &attempt->integration;
    if (needed.integrator == now->integrator)
        now->substeps = max_int(now->substeps, needed.substeps);
    else if (needed.integrator == INTEGRATOR_RADAU)
        *now = needed;
}

/* What keeps the model as it is now stable along the demonstrations. One substep of Radau's would leave too
 * much of a fast transient. */
static IntegratorChoice stable_integration(const ImitationProblem *problem) {
    const Integrator asked = problem->learned->request->integrator;
    int stable = 1;
    for (int i = 0; i < problem->count; i++)
        stable = max_int(stable, shooting_stable_substeps(problem->arena, problem->items[i]->shooting,
                                                          problem->items[i]->reference));
    const Ode ode = problem->items[0]->shooting->ode;
    const bool radau =
        asked == INTEGRATOR_AUTO
            ? integrator_choose(ode, stable * INTEGRATORS[INTEGRATOR_RK4].stability, 2).integrator ==
                  INTEGRATOR_RADAU
            : asked == INTEGRATOR_RADAU && !ode.discrete;
    return radau ? (IntegratorChoice){INTEGRATOR_RADAU, 2} : (IntegratorChoice){INTEGRATOR_RK4, stable};
}

static void apply_integration(const TrainingAttempt *attempt, IntegratorChoice before) {
    const IntegratorChoice now = attempt->integration;
    const bool changed = now.integrator != before.integrator || now.substeps != before.substeps;
    for (int i = 0; changed && i < attempt->problem.count; i++)
        inner_set_integration(attempt->problem.arena, attempt->problem.items[i], now);
}

static PlanRequest plan_request(const TrainingAttempt *attempt, const Model *model, int index, int substeps) {
    PlanRequest request = {.scenario = attempt->problem.demonstrations->items[index].scenario,
                           .solver = SOLVER_RICCATI,
                           .integrator = substeps > 0 || attempt->integration.integrator == INTEGRATOR_RADAU
                                             ? attempt->integration.integrator
                                             : attempt->problem.learned->request->integrator,
                           .substeps = substeps,
                           .max_iterations = EVALUATION_ITERATIONS};
    request.scenario.model = model;
    return request;
}

/* With 0 substeps, chooses them as for a user, and training adopts that. `controls` may be NULL. */
static Evaluation evaluate_plan(TrainingAttempt *attempt, const Model *model, int index, int substeps,
                                double *controls) {
    const Demonstration *demonstration = &attempt->problem.demonstrations->items[index];
    const System *system = demonstration->scenario.system;
    Arena *arena = attempt->problem.arena;
    PlanRequest request = plan_request(attempt, model, index, substeps);
    const ArenaMark mark = arena_mark(arena);
    Plan plan;
    Evaluation evaluation = {PLAN_TIME_LIMIT, INFINITY};
    if (!monitor_stopped(&attempt->deadlines->evaluation) &&
        plan_solve(arena, &request, &attempt->deadlines->evaluation, &plan, &(Error){0})) {
        const int steps = plan.control_points, count = system->spec.control_count * steps;
        double total = 0;
        for (int i = 0; i < count; i++) {
            const int variable = system->first_control + i / steps;
            total += square((plan.controls[i] - demonstration->shown[variable][i % steps]) /
                            attempt->problem.demonstrations->units[variable]);
        }
        evaluation = (Evaluation){plan.status, given_or(sqrt(total / count), INFINITY)};
        raise_integration(attempt,
                          (IntegratorChoice){plan.integrator, min_int(plan.substeps, MOST_SUBSTEPS)});
        if (controls)
            row_copy(controls, plan.controls, count);
    }
    arena_rewind(arena, mark);
    return evaluation;
}

static bool is_solved(PlanStatus status) {
    return status == PLAN_OPTIMAL || status == PLAN_APPROXIMATE;
}

/* If only for want of substeps. */
static bool is_found(PlanStatus status) {
    return is_solved(status) || status == PLAN_INACCURATE;
}

/* The loss of a network's plans without its guess, in which a failure counts as 1. */
static double unguided_loss(TrainingAttempt *attempt, Model model) {
    model.network.guess = NULL;
    double total = 0;
    for (int i = 0; i < attempt->problem.count; i++) {
        const Evaluation evaluation = evaluate_plan(attempt, &model, i, attempt->integration.substeps, NULL);
        total += is_found(evaluation.status) ? square(evaluation.loss) : 1;
    }
    return sqrt(total / attempt->problem.count);
}

/* A network's states are its own invention, and may break their bounds from a start near those shown. This is
 * the share of such starts from which it finds no plan. */
static double share_of_failed_corners(TrainingAttempt *attempt, const Model *model) {
    const ImitationProblem *problem = &attempt->problem;
    Random random = {problem->learned->request->seed}; /* the same corners for every model */
    int failed = 0;
    for (int i = 0; problem->count > 1 && i < CORNERS; i++) {
        const ArenaMark mark = arena_mark(problem->arena);
        PlanRequest request = plan_request(attempt, model, i % problem->count, attempt->integration.substeps);
        Scenario *scenario = &request.scenario;
        scenario->initial = COPY(problem->arena, double, scenario->initial, scenario->system->first_control);
        demonstrations_draw_corner(problem->demonstrations, &random, scenario);
        Plan plan;
        failed +=
            !plan_solve(problem->arena, &request, &attempt->deadlines->evaluation, &plan, &(Error){0}) ||
            !is_found(plan.status);
        arena_rewind(problem->arena, mark);
    }
    return (double)failed / CORNERS;
}

/* Returns the model's score: its loss, plus the share of its plans that failed. It becomes the result if that
 * is the best yet. A pretrained network could hide other optima behind its guess, so half of its loss is
 * taken without that. */
static double evaluate_model(TrainingAttempt *attempt) {
    const ImitationProblem *problem = &attempt->problem;
    Imitation *result = attempt->result;
    const ArenaMark mark = arena_mark(problem->arena);
    const Model model = copy_model(problem->arena, problem);
    Evaluation *evaluations = NEW(problem->arena, Evaluation, problem->count);
    Snapshot *snapshot = &attempt->snapshots[attempt->snapshot_count++];
    const IntegratorChoice before = attempt->integration, stable = stable_integration(problem);
    if (stable.integrator == INTEGRATOR_RADAU) /* training may have made the model stiff */
        raise_integration(attempt, stable);
    const double began = clock_seconds();
    double total = 0;
    int failed = 0;
    for (int i = 0; i < problem->count; i++) {
        double *controls = i == 0 ? snapshot->controls : NULL;
        evaluations[i] = evaluate_plan(attempt, &model, i, attempt->integration.substeps, controls);
        if (evaluations[i].loss < PROMISING &&
            (evaluations[i].status == PLAN_INACCURATE || attempt->integration.substeps > 1))
            evaluations[i] = evaluate_plan(attempt, &model, i, 0, controls);
        failed += !is_solved(evaluations[i].status);
        total += square(evaluations[i].loss) / problem->count;
    }
    const double loss = sqrt(total), unguided = problem->pretrained ? unguided_loss(attempt, model) : loss;
    double score = (loss + unguided) / 2 + (double)failed / problem->count;
    if (problem->pretrained && score < *attempt->best)
        score += FAILED_CORNERS * share_of_failed_corners(attempt, &model);
    Deadlines *deadlines = attempt->deadlines;
    if (deadlines->training.deadline > 0)
        deadlines->training.deadline = lesser(deadlines->training.deadline,
                                              deadlines->evaluation.deadline - 2 * (clock_seconds() - began));
    snapshot->iteration = result->iterations;
    snapshot->evaluation = evaluations[0];
    if (!result->evaluations || score < *attempt->best) {
        *attempt->best = score;
        result->model = copy_model(attempt->arena, problem);
        result->evaluations = COPY(attempt->arena, Evaluation, evaluations, problem->count);
        result->loss = loss;
        result->failed_demonstrations = failed;
        result->integration = attempt->integration;
        attempt->leading = true;
    }
    arena_rewind(problem->arena, mark);
    apply_integration(attempt, before);
    return score;
}

static void create_inner_problems(TrainingAttempt *attempt) {
    ImitationProblem *problem = &attempt->problem;
    imitation_create_inner(problem);
    attempt->integration = stable_integration(problem);
    apply_integration(attempt, (IntegratorChoice){INTEGRATOR_RK4, 1});
    const size_t values =
        (size_t)problem->learned->request->system->spec.control_count * attempt->result->snapshot_steps;
    for (int i = 0; i < MOST_SNAPSHOTS; i++)
        attempt->snapshots[i].controls = NEW(attempt->arena, double, values);
}

/* Returns the least loss on the way. */
static double run(TrainingAttempt *attempt, Gradient gradient) {
    ImitationProblem *problem = &attempt->problem;
    const TrainRequest *request = problem->learned->request;
    create_inner_problems(attempt);
    if (!problem->pretrained &&
        (request->kind == MODEL_NEURAL || attempt->result->attempts % 2 == 0)) /* or all would end up alike */
        fit_single_steps(problem, learned_starts_blank(request));
    double least = evaluate_model(attempt);
    for (int stage = 0; least > EXACT && attempt->snapshot_count < MOST_SNAPSHOTS; stage++) {
        const bool hopeless =
            stage >= GRADIENT_METHODS[gradient].patience && least > PROMISING && !attempt->last;
        if (hopeless || monitor_stopped(problem->monitor) ||
            !GRADIENT_METHODS[gradient].run_stage(problem, stage))
            break;
        least = lesser(evaluate_model(attempt), least);
    }
    if (attempt->leading) {
        memcpy(attempt->result->snapshots, attempt->snapshots, sizeof attempt->snapshots);
        attempt->result->snapshot_count = attempt->snapshot_count;
    }
    return least;
}

bool imitate(Arena *arena, const TrainRequest *request, Gradient gradient, const Monitor *monitor,
             Imitation *result, Error *error) {
    Demonstrations demonstrations;
    if (!prepare(arena, request, gradient, &demonstrations, error))
        return false;
    *result = (Imitation){
        .status = FIT_ITERATION_LIMIT,
        .demonstrations = demonstrations.count,
        .ignored_columns = {demonstrations.records->ignored, demonstrations.records->ignored_count},
        .curve = NEW(arena, LossCurve, 1),
        .snapshot_steps = demonstrations.items[0].scenario.steps};
    Arena *scratch = arena_create_child(arena);
    Deadlines deadlines = {monitor ? *monitor : (Monitor){0}, monitor_extended(monitor, GRACE)};
    deadlines.evaluation.report = NULL;
    Random random = {request->seed};
    const int most = model_network(request->start_from) ? 1 : MOST_ATTEMPTS;
    const bool pretrained = gradient == GRADIENT_IMPLICIT && learned_starts_blank(request) &&
                            !demonstrations_show_paths(&demonstrations);
    const double good = pretrained ? GOOD_PRETRAINED : GRADIENT_METHODS[gradient].good;
    int repeats = 0;
    for (double best = INFINITY; result->attempts < most && result->status == FIT_ITERATION_LIMIT;
         result->attempts++) {
        const ArenaMark mark = arena_mark(scratch);
        LearnedModel learned =
            pretrained
                ? pretrain_network(scratch, request, &demonstrations, &deadlines.training, &random, result)
                : learned_create(arena, request, &demonstrations, result->attempts, &random);
        TrainingAttempt attempt = {arena,
                                   &deadlines,
                                   {scratch, &learned, &demonstrations, .monitor = &deadlines.training,
                                    result, pretrained, .side_by_side = true},
                                   .last = result->attempts == most - 1,
                                   .result = result,
                                   .best = &best};
        const double before = best, loss = run(&attempt, gradient);
        arena_rewind(scratch, mark);
        repeats = fabs(loss - before) <= SAME * loss ? repeats + 1 : loss < before ? 0 : repeats;
        if (best <= good * (1 + 2 * result->attempts) || (best < PROMISING && repeats == 2))
            result->status = FIT_CONVERGED;
        else if (monitor_stopped(&deadlines.training))
            result->status = FIT_TIME_LIMIT;
    }
    return !monitor_cancelled(monitor) || monitor_explain(monitor, error);
}

/* Training solves one plan at a time, with a column of derivatives per unknown; evaluation plans it. */
static void dry_run_longest(const ImitationProblem *problem, bool columns) {
    const InnerProblem *longest = problem->items[0];
    for (int i = 1; i < problem->count; i++)
        longest = problem->items[i]->scenario.steps > longest->scenario.steps ? problem->items[i] : longest;
    plan_dry_run(problem->arena, &(PlanRequest){.scenario = longest->scenario});
    interior_dry_run(problem->arena, longest->nlp);
    arena_reserve(problem->arena, columns ? (size_t)inner_column_numbers(longest) : 0, sizeof(double));
}

Model imitate_dry_run(Arena *arena, const TrainRequest *request, Gradient gradient) {
    Demonstrations demonstrations;
    if (!prepare(arena, request, gradient, &demonstrations, &(Error){0}))
        return (Model){0};
    LearnedModel learned = learned_create(arena, request, &demonstrations, 0, &(Random){0});
    Imitation result = {.curve = NEW(arena, LossCurve, 1)};
    TrainingAttempt attempt = {
        arena, .problem = {arena, &learned, &demonstrations, .monitor = &OUT_OF_TIME, &result},
        .result = &result};
    create_inner_problems(&attempt);
    dry_run_longest(&attempt.problem, gradient == GRADIENT_IMPLICIT || request->kind == MODEL_NEURAL);
    if (request->kind == MODEL_NEURAL)
        fit_single_steps(&attempt.problem, learned_starts_blank(request));
    GRADIENT_METHODS[gradient].run_stage(&attempt.problem, 0);
    return learned.model;
}
