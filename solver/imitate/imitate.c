/* Trains pupils from one start after another, and keeps the one whose fresh plans are most like the expert's.
 */
#include "imitate/imitate.h"

#include <string.h>

#include "base/numbers.h"
#include "data/moments.h"
#include "imitate/coach.h"
#include "interior/interior.h"
#include "train/neural.h"

const char *const GRADIENT_NAMES[GRADIENT_COUNT] = {"implicit", "unrolled"};

enum { MOST_ATTEMPTS = 8, MOST_SUBSTEPS = 16, RECITAL_ITERATIONS = 300, MOST_GUESS_NODES = 501 };
static const double EXACT = 1e-5;    /* a loss that ends an attempt */
static const double PROMISING = 0.1; /* a poorer model may be stiff, and is not worth a fine integration */
static const double SAME = 0.02;     /* three attempts this close have found what there is to find */
static const double GRACE = 0.4;     /* how long past the deadline a pupil may still be judged, in seconds */

static const struct {
    bool (*run_stage)(Troupe *troupe, int stage);
    double good;  /* a loss that calls for no other attempt; it rises with each that misses it */
    int patience; /* the stages in which an attempt must become promising */
} COACHES[GRADIENT_COUNT] = {{coach_implicit, 1e-3, MOST_SNAPSHOTS}, {coach_unrolled, 1e-2, 5}};

/* Training stops in time for its last model to be judged. */
typedef struct {
    Monitor training, judging;
} Clocks;

typedef struct {
    Arena *arena; /* for the result */
    Clocks *clocks;
    const Demonstrations *demonstrations;
    Troupe troupe;
    bool last; /* no other may follow it */
    int substeps;
    Imitation *result;
    Snapshot snapshots[MOST_SNAPSHOTS]; /* of this attempt */
    int snapshot_count;
    bool leading; /* whether the result's model is from it */
} Attempt;

static bool check_request(const TrainRequest *request, Gradient gradient, Error *error) {
    const System *system = request->system;
    const char *option = minibatch_option_given(request->minibatch);
    if (option && gradient == GRADIENT_IMPLICIT)
        return error_invalid(error, option, "%s is for the gradient 'unrolled'", option);
    if (system->spec.control_count == 0 || (!system->spec.running_cost && !system->spec.terminal_cost))
        return error_invalid(
            error, "system",
            "learning from plans needs the controls and the cost that the expert planned with");
    return true;
}

static bool prepare(Arena *arena, const TrainRequest *request, Demonstrations *demonstrations,
                    double **settings, Error *error) {
    TrainRequest checked = *request;
    checked.optimizer = OPTIMIZER_LEVENBERG_MARQUARDT;
    Records *records = NEW(arena, Records, 1);
    if (!train_read_data(arena, &checked, records, error))
        return false;
    *settings = model_settings(arena, request->start_from, request->system);
    return demonstrations_read(arena, records, *settings, demonstrations, error);
}

bool imitate_validate(Arena *arena, const TrainRequest *request, Gradient gradient, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    Demonstrations demonstrations;
    double *settings;
    const bool valid =
        check_request(request, gradient, error) && prepare(arena, request, &demonstrations, &settings, error);
    arena_rewind(arena, mark);
    return valid;
}

static const double *latest_row(const Rehearsal *rehearsal, int variable) {
    return program_row(rehearsal->shooting->program,
                       rehearsal->point.warm ? rehearsal->point.w : rehearsal->sketch,
                       shooting_row(rehearsal->shooting, variable));
}

/* A network is right only near the plans that it was trained on, so it keeps their range, and one to start
 * from. */
static void remember_plans(Arena *arena, const Troupe *troupe, Network *network) {
    const System *system = troupe->pupil->request->system;
    const int width = network_width(network), first_steps = troupe->items[0]->scenario.steps;
    const int nodes = network->guess_nodes = min_int(first_steps + 1, MOST_GUESS_NODES);
    network->guess = NEW(arena, double, (size_t)width *nodes);
    Moments *inputs = NEW(arena, Moments, width);
    for (int i = 0; i < width; i++) {
        const int symbol = network_symbol(network, system, i), setting = symbol - system->first_setting;
        for (int j = 0; j < troupe->count; j++) {
            const Scenario *scenario = &troupe->items[j]->scenario;
            const Signal series = setting >= 0 ? scenario->settings[setting]
                                               : (Signal){latest_row(troupe->items[j], symbol),
                                                          scenario->steps + (symbol < system->first_control)};
            for (int k = 0; k < series.count; k++)
                moments_add(&inputs[i], series.values[k]);
            for (int k = 0; j == 0 && k < nodes; k++)
                network->guess[i * nodes + k] = signal_at(series, k * first_steps / (nodes - 1));
        }
    }
    neural_set_range(arena, troupe->pupil->request, inputs, network);
}

static Model copy_model(Arena *arena, const Troupe *troupe) {
    Model model = model_copy(arena, &troupe->pupil->model);
    if (model.kind == MODEL_NEURAL)
        remember_plans(arena, troupe, &model.network);
    return model;
}

/* With 0 substeps, plans as a user would, and the training then takes as many as that did. `controls` may be
 * NULL. */
static Recital recite(Attempt *attempt, const Model *model, int index, int substeps, double *controls) {
    const Demonstration *demonstration = &attempt->demonstrations->items[index];
    const System *system = demonstration->scenario.system;
    Arena *arena = attempt->troupe.arena;
    PlanRequest request = {.scenario = demonstration->scenario,
                           .solver = SOLVER_RICCATI,
                           .substeps = substeps,
                           .max_iterations = RECITAL_ITERATIONS};
    request.scenario.model = model;
    const ArenaMark mark = arena_mark(arena);
    Plan plan;
    Recital recital = {PLAN_TIME_LIMIT, INFINITY};
    if (!monitor_stopped(&attempt->clocks->judging) &&
        plan_solve(arena, &request, &attempt->clocks->judging, &plan, &(Error){0})) {
        const int steps = plan.control_points, count = system->spec.control_count * steps;
        double total = 0;
        for (int i = 0; i < count; i++) {
            const int variable = system->first_control + i / steps;
            total += square((plan.controls[i] - demonstration->shown[variable][i % steps]) /
                            attempt->demonstrations->units[variable]);
        }
        recital = (Recital){plan.status, given_or(sqrt(total / count), INFINITY)};
        attempt->substeps = max_int(attempt->substeps, min_int(plan.substeps, MOST_SUBSTEPS));
        if (controls)
            memcpy(controls, plan.controls, (size_t)count * sizeof(double));
    }
    arena_rewind(arena, mark);
    return recital;
}

/* Returns the pupil's loss, and makes it the result if it is the best so far. A failed plan costs a loss
 * of 1. */
static double judge(Attempt *attempt) {
    const Troupe *troupe = &attempt->troupe;
    Imitation *result = attempt->result;
    const ArenaMark mark = arena_mark(troupe->arena);
    const Model model = copy_model(troupe->arena, troupe);
    Recital *recitals = NEW(troupe->arena, Recital, troupe->count);
    Snapshot *snapshot = &attempt->snapshots[attempt->snapshot_count++];
    const int before = attempt->substeps;
    const double began = clock_seconds();
    double total = 0;
    int failed = 0;
    for (int i = 0; i < troupe->count; i++) {
        double *controls = i == 0 ? snapshot->controls : NULL;
        recitals[i] = recite(attempt, &model, i, attempt->substeps, controls);
        if (recitals[i].loss < PROMISING && (recitals[i].status == PLAN_INACCURATE || attempt->substeps > 1))
            recitals[i] = recite(attempt, &model, i, 0, controls);
        failed += recitals[i].status != PLAN_OPTIMAL && recitals[i].status != PLAN_APPROXIMATE;
        total += square(recitals[i].loss) / troupe->count;
    }
    Clocks *clocks = attempt->clocks;
    if (clocks->training.deadline > 0)
        clocks->training.deadline =
            lesser(clocks->training.deadline, clocks->judging.deadline - 2 * (clock_seconds() - began));
    snapshot->iteration = result->iterations;
    snapshot->recital = recitals[0];
    const double loss = sqrt(total), score = loss + (double)failed / troupe->count;
    if (!result->recitals || score < result->loss + (double)result->failed_demonstrations / troupe->count) {
        result->model = copy_model(attempt->arena, troupe);
        result->recitals = COPY(attempt->arena, Recital, recitals, troupe->count);
        result->loss = loss;
        result->failed_demonstrations = failed;
        attempt->leading = true;
    }
    arena_rewind(troupe->arena, mark);
    for (int i = 0; attempt->substeps > before && i < troupe->count; i++)
        rehearsal_set_substeps(troupe->arena, troupe->items[i], attempt->substeps);
    return score;
}

static void cast(Attempt *attempt) {
    Troupe *troupe = &attempt->troupe;
    troupe->items = NEW(troupe->arena, Rehearsal *, troupe->count);
    for (int i = 0; i < troupe->count; i++) {
        Rehearsal *rehearsal = troupe->items[i] =
            rehearsal_create(troupe->arena, troupe->pupil, attempt->demonstrations, i, troupe->monitor);
        attempt->substeps =
            max_int(attempt->substeps,
                    shooting_stable_substeps(troupe->arena, rehearsal->shooting, rehearsal->sketch));
    }
    for (int i = 0; attempt->substeps > 1 && i < troupe->count; i++)
        rehearsal_set_substeps(troupe->arena, troupe->items[i], attempt->substeps);
    const size_t values =
        (size_t)troupe->pupil->request->system->spec.control_count * attempt->result->snapshot_steps;
    for (int i = 0; i < MOST_SNAPSHOTS; i++)
        attempt->snapshots[i].controls = NEW(attempt->arena, double, values);
}

/* Returns the least loss on the way. */
static double run(Attempt *attempt, Gradient gradient) {
    Troupe *troupe = &attempt->troupe;
    const TrainRequest *request = troupe->pupil->request;
    cast(attempt);
    if (request->kind == MODEL_NEURAL || attempt->result->attempts % 2 == 0) /* or all would end up alike */
        coach_steps(troupe, pupil_starts_blank(request));
    double least = judge(attempt);
    for (int stage = 0; least > EXACT && attempt->snapshot_count < MOST_SNAPSHOTS; stage++) {
        const bool hopeless = stage >= COACHES[gradient].patience && least > PROMISING && !attempt->last;
        if (hopeless || monitor_stopped(troupe->monitor) || !COACHES[gradient].run_stage(troupe, stage))
            break;
        least = lesser(judge(attempt), least);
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
    double *settings;
    if (!check_request(request, gradient, error) ||
        !prepare(arena, request, &demonstrations, &settings, error))
        return false;
    *result = (Imitation){
        .status = FIT_ITERATION_LIMIT,
        .demonstrations = demonstrations.count,
        .ignored_columns = {demonstrations.records->ignored, demonstrations.records->ignored_count},
        .curve = NEW(arena, LossCurve, 1),
        .snapshot_steps = demonstrations.items[0].scenario.steps};
    Arena *scratch = arena_create_child(arena);
    Clocks clocks = {monitor ? *monitor : (Monitor){0}, monitor_extended(monitor, GRACE)};
    clocks.judging.report = NULL;
    Random random = {request->seed};
    const int most = model_network(request->start_from) ? 1 : MOST_ATTEMPTS;
    int repeats = 0;
    for (double best = INFINITY; result->attempts < most && result->status == FIT_ITERATION_LIMIT;
         result->attempts++) {
        const ArenaMark mark = arena_mark(scratch);
        Pupil pupil = pupil_create(arena, request, &demonstrations, settings, result->attempts, &random);
        Attempt attempt = {arena,
                           &clocks,
                           &demonstrations,
                           {scratch, &pupil, NULL, demonstrations.count, &clocks.training, result},
                           .last = result->attempts == most - 1,
                           .result = result};
        const double loss = run(&attempt, gradient);
        arena_rewind(scratch, mark);
        repeats = fabs(loss - best) <= SAME * loss ? repeats + 1 : loss < best ? 0 : repeats;
        best = lesser(loss, best);
        if (best <= COACHES[gradient].good * (1 + 2 * result->attempts) || (best < PROMISING && repeats == 2))
            result->status = FIT_CONVERGED;
        else if (monitor_stopped(&clocks.training))
            result->status = FIT_TIME_LIMIT;
    }
    return !monitor_cancelled(monitor) || monitor_explain(monitor, error);
}

/* A coach works on one plan at a time: it solves it, and has a column of derivatives for each unknown. The
 * judge makes it afresh. */
static void dry_run_longest(const Troupe *troupe, bool columns) {
    const Rehearsal *longest = troupe->items[0];
    for (int i = 1; i < troupe->count; i++)
        longest = troupe->items[i]->scenario.steps > longest->scenario.steps ? troupe->items[i] : longest;
    plan_dry_run(troupe->arena, &(PlanRequest){.scenario = longest->scenario});
    interior_dry_run(troupe->arena, longest->nlp);
    arena_reserve(troupe->arena, columns ? (size_t)kkt_unknown_count(longest->kkt) : 0,
                  sizeof(double) * ((size_t)longest->nlp->variable_count + longest->nlp->constraint_count));
}

Model imitate_dry_run(Arena *arena, const TrainRequest *request, Gradient gradient) {
    Demonstrations demonstrations;
    double *settings;
    if (!prepare(arena, request, &demonstrations, &settings, &(Error){0}))
        return (Model){0};
    Pupil pupil = pupil_create(arena, request, &demonstrations, settings, 0, &(Random){0});
    Imitation result = {.curve = NEW(arena, LossCurve, 1)};
    Attempt attempt = {arena,
                       .demonstrations = &demonstrations,
                       {arena, &pupil, NULL, demonstrations.count, &OUT_OF_TIME, &result},
                       .result = &result};
    cast(&attempt);
    dry_run_longest(&attempt.troupe, gradient == GRADIENT_IMPLICIT || request->kind == MODEL_NEURAL);
    if (request->kind == MODEL_NEURAL)
        coach_steps(&attempt.troupe, pupil_starts_blank(request));
    COACHES[gradient].run_stage(&attempt.troupe, 0);
    return pupil.model;
}
