/* Trains from one start after another, and keeps the model whose fresh plans are most like the expert's. */
#include "imitate/imitate.h"

#include <string.h>

#include "base/numbers.h"
#include "imitate/evaluation.h"
#include "imitate/gradient_method.h"
#include "imitate/pretraining.h"
#include "integer/values.h"
#include "interior/interior.h"

const char *const GRADIENT_NAMES[GRADIENT_COUNT] = {"implicit", "unrolled"};

/* Fresh starts, while none is good; a round choice. */
enum { MOST_ATTEMPTS = 8 };
static const double EXACT = 1e-5; /* a loss that ends an attempt: as fine as a plan's check */
static const double SAME = 0.02;  /* three attempts this close have found what there is to find */
static const double GRACE = 0.4;  /* seconds past the deadline in which a model may still be evaluated */
/* Controls alone pin a network down less, so it must match them better; see GradientMethod.good. */
static const double GOOD_PRETRAINED = 3e-4;

typedef struct {
    bool (*run_stage)(ImitationProblem *problem, int stage);
    double good;  /* a loss that calls for no other attempt; it rises with each that misses it */
    int patience; /* the stages in which an attempt must become promising */
} GradientMethod;

static const GradientMethod GRADIENT_METHODS[GRADIENT_COUNT] = {
    {implicit_gradient_stage, 1e-3, MOST_SNAPSHOTS}, {unrolled_gradient_stage, 1e-2, 5}};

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

static void create_inner_problems(TrainingAttempt *attempt) {
    ImitationProblem *problem = &attempt->problem;
    imitation_create_inner(problem);
    choose_first_integration(attempt);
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
