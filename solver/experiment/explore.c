#include "experiment/explore.h"

#include <string.h>

#include "compile/compile.h"
#include "experiment/rig.h"
#include "integer/values.h"
#include "plan/plan.h"

typedef struct {
    int first_runs; /* under random controls */
    double growth;  /* a round's runs, over those so far; so all the fits cost a few times the last */
    double widest;  /* spread of the trials, which begins at the usual one */
} Pace;

/* Exact data needs few runs, so its rounds are small. Under noise, only wide trials show which way a better
 * plan lies: with the usual spread, predator-prey's cost stayed several per cent too high. But the
 * cart-pole's went where a network could not follow, so they widen only until the states move by this share
 * of their range. */
static const Pace EXACT_PACE = {4, 0.25, DEFAULT_SPREAD}, NOISY_PACE = {10, 0.4, 0.4};
static const double WANTED_REACH = 0.05, MOST_WIDENING = 2; /* the second is per round */
enum { LEAST_ROUND_RUNS = 2 };                              /* the plan, and one perturbation */
/* Well below a plan's default; a round choice. */
enum { PLAN_ITERATIONS = 500 };
enum { LONGEST_GUESS = 501 }; /* nodes; a discrete system may have far more than a model should store */
/* A plan is confirmed when the plant follows it this closely, and its cost changes this little. With a looser
 * limit, predator-prey stopped 0.1% short. */
static const double SMALL_SURPRISE = 1e-3, SMALL_CHANGE = 1e-4;
/* A network that is only ever continued can stay in a local minimum, so one that does badly is compared with
 * a new one. On exact data, that is every few rounds after a large surprise; without it, the rocket's plan
 * was 2 to 13 times as far off. Under noise, it is whenever the errors are so many times the sensors'. */
enum { RESTART_PERIOD = 5 };
static const double LARGE_SURPRISE = 0.02, LARGE_MISFIT = 1.15;

typedef struct {
    Arena *arena;
    Arena *scratch; /* for one training or plan */
    Exploration exploration;
    Pace pace;
    double spread;
    Rig rig;
    TrainRequest request; /* the learner's: its system has no dynamics, unless the model builds on them */
    bool may_restart;     /* the model is a network, and not the user's */
    LIST(Table) tables;
    LIST(ExploreRound) rounds;
    double *tried; /* the last optimal plan, as Network.guess; NULL before any */
    int tried_nodes;
    int perturbations; /* of plans, so far */
    Random random;
    const Monitor *outer;
    Monitor inner; /* reports a round's progress as a fraction of the whole */
    ExploreResult *result;
} Explorer;

static void report(void *context, const Progress *progress) {
    const Explorer *explorer = context;
    const ExploreResult *result = explorer->result;
    monitor_report(explorer->outer,
                   (Progress){progress->phase,
                              result->trajectories / (explorer->exploration.trajectories + 1.0),
                              result->training.iterations + progress->iteration, progress->objective});
}

static const System *without_dynamics(Arena *arena, const System *system) {
    System *stripped = COPY(arena, System, system, 1);
    stripped->dynamics = NULL;
    stripped->spec.dynamics = NULL;
    stripped->spec.dynamics_count = 0;
    return stripped;
}

/* The request with constant data of the shape that so many runs will give. */
static TrainRequest with_placeholder(Arena *arena, const TrainRequest *request, const Rig *rig, int runs) {
    const SampleRequest walks = rig_random_walks(rig, runs);
    Table placeholder = sample_placeholder(arena, &walks);
    rig_hide(rig, &placeholder);
    TrainRequest sized = *request;
    sized.data = (DataSource){.tables = COPY(arena, Table, &placeholder, 1), .table_count = 1};
    return sized;
}

bool explore_validate(Arena *arena, const TrainRequest *request, Exploration exploration, Error *error) {
    Rig rig;
    if (!rig_create(arena, request->system, exploration.plant, exploration.noise, &rig, error))
        return false;
    const SampleRequest whole = rig_random_walks(&rig, exploration.trajectories);
    if (!sample_validate(&whole, error)) {
        const bool of_series =
            exploration.plant && (strstr(error->path, "/parameters") || strstr(error->path, "/inputs"));
        if (of_series)
            error_in_field(error, "plant");
        else
            error->path[0] = '\0';
        return error_in_field(error, of_series || error->kind == ERROR_TOO_LARGE ? "explore" : "system");
    }
    const TrainRequest sized = with_placeholder(arena, request, &rig, 1);
    return train_validate(arena, &sized, error);
}

/* The plan is from the system's own guess, as the model's user will make it. */
static bool prepare_plan(Arena *arena, const TrainRequest *training, const Model *model, PlanRequest *request,
                         Error *error) {
    *request = (PlanRequest){
        .solver = SOLVER_RICCATI, .integrator = training->integrator, .max_iterations = PLAN_ITERATIONS};
    const System *system = system_with_model(arena, training->system, model, error);
    if (!system || !scenario_init(arena, system, model, &request->scenario, error))
        return false;
    scenario_fix_design(arena, &request->scenario);    /* as the plant has it */
    return scenario_settle(&request->scenario, error); /* so that it keeps the equal steps of the runs */
}

Model explore_dry_run(Arena *arena, const TrainRequest *request, Exploration exploration) {
    Rig rig;
    rig_create(arena, request->system, exploration.plant, exploration.noise, &rig, &(Error){0});
    const TrainRequest sized = with_placeholder(arena, request, &rig, exploration.trajectories);
    Arena *scratch = arena_create_child(arena);
    const Model trained = train_dry_run(scratch, &sized), model = model_copy(arena, &trained);
    arena_rewind(scratch, (ArenaMark){0});
    PlanRequest plan;
    if (!prepare_plan(arena, request, &model, &plan, &(Error){0}))
        return model;
    plan_dry_run(arena, &plan);
    arena_reserve(
        arena, (size_t)trials_most_bytes(&plan.scenario, plan.scenario.steps, exploration.trajectories / 2),
        1);
    return model;
}

static bool run_plant(Explorer *explorer, SampleRequest request, Error *error) {
    Sample runs;
    request.seed = random_bits(&explorer->random);
    if (!sample(explorer->arena, &request, &explorer->inner, &runs, error))
        return false;
    rig_hide(&explorer->rig, &runs.table);
    *PUSH(explorer->arena, explorer->tables) = runs.table;
    explorer->request.data.tables = explorer->tables.items;
    explorer->request.data.table_count = explorer->tables.count;
    explorer->result->trajectories += request.trajectories;
    return true;
}

/* Whether some errors are clearly more than the sensors'. */
static bool misses_noise(const TrainResult *training) {
    const NoiseLevels *noise = &training->model.noise;
    bool misses = false;
    for (int i = 0; i < noise->measurement_count; i++) {
        const int channel =
            names_find(NAMES(training->rmse, training->rmse_count), noise->measurement[i].name);
        misses |=
            channel >= 0 && !(training->rmse[channel].value <= LARGE_MISFIT * noise->measurement[i].value);
    }
    return misses;
}

static bool needs_restart(const Explorer *explorer, const TrainResult *latest) {
    const int rounds = explorer->result->round_count;
    if (!explorer->may_restart || rounds == 0 || monitor_stopped(explorer->outer))
        return false;
    return explorer->exploration.noise > 0
               ? misses_noise(latest)
               : rounds % RESTART_PERIOD == 0 &&
                     !(explorer->result->rounds[rounds - 1].surprise <= LARGE_SURPRISE);
}

static double log_error(const TrainResult *training) {
    double total = 0;
    for (int i = 0; i < training->rmse_count; i++)
        total += log(training->rmse[i].value);
    return given_or(total, INFINITY);
}

/* Frees all but its result. */
static bool train_in_scratch(Explorer *explorer, const TrainRequest *request, TrainResult *training,
                             Error *error) {
    if (!train(explorer->scratch, request, &explorer->inner, training, error))
        return false;
    *training = train_result_copy(explorer->arena, training);
    arena_rewind(explorer->scratch, (ArenaMark){0});
    return true;
}

static bool try_restart(Explorer *explorer, TrainResult *latest, Error *error) {
    TrainRequest request = explorer->request;
    request.start_from = NULL;
    request.seed = random_bits(&explorer->random);
    request.focus = request.focus == FOCUS_AUTO ? FOCUS_BOUNDS : request.focus; /* the same rows */
    TrainResult fresh;
    if (!train_in_scratch(explorer, &request, &fresh, error))
        return false;
    if (log_error(&fresh) < log_error(latest) && !monitor_stopped(explorer->outer))
        *latest = fresh;
    return true;
}

static bool refit(Explorer *explorer, Error *error) {
    TrainRequest *request = &explorer->request;
    TrainResult *all = &explorer->result->training, latest;
    if (!train_in_scratch(explorer, request, &latest, error) ||
        (needs_restart(explorer, &latest) && !try_restart(explorer, &latest, error)))
        return false;
    if (all->curve) {
        curve_append(all->curve, latest.curve, all->iterations);
        latest.curve = all->curve;
    }
    latest.iterations += all->iterations;
    *all = latest;
    request->start_from = COPY(explorer->arena, Model, &latest.model, 1);
    request->fit = COPY(explorer->arena, FittedParameter, request->fit, request->fit_count);
    for (int i = 0; i < request->fit_count; i++)
        request->fit[i].guess = NAN;
    return true;
}

static bool is_finite(const Plan *plan, const SystemSpec *spec) {
    double sum = plan->horizon;
    for (int i = 0; i < spec->control_count * plan->control_points; i++)
        sum += plan->controls[i];
    for (int i = 0; i < spec->state_count; i++)
        sum += plan->trajectory.states[(size_t)i * plan->trajectory.nodes];
    return isfinite(sum);
}

static const Table *latest_table(const Explorer *explorer) {
    return &explorer->tables.items[explorer->tables.count - 1];
}

static bool is_confirmed(const Explorer *explorer, const Plan *plan) {
    const ExploreRound *round = &explorer->rounds.items[explorer->rounds.count - 1];
    const PlanStatus best = values_find(explorer->request.system) ? PLAN_APPROXIMATE : PLAN_OPTIMAL;
    return plan->status == best && explorer->rounds.count > 1 && round->surprise <= SMALL_SURPRISE &&
           fabs(round->cost - round[-1].cost) <= SMALL_CHANGE * fabs(round->cost);
}

/* The plan goes first, since its perturbations are not needed if that confirms it. */
static bool run_trials(Explorer *explorer, const PlanRequest *request, const Plan *plan, int runs,
                       Error *error) {
    Arena *arena = explorer->scratch;
    const Rig *rig = &explorer->rig;
    TrialRequest wanted = {1, explorer->spread, explorer->perturbations, random_bits(&explorer->random)};
    const TrialSet *set = trials_choose(arena, request, plan, wanted, &explorer->inner);
    if (!run_plant(explorer, rig_trials(arena, rig, plan, set, (Span){0, 1}), error))
        return false;
    explorer->rounds.items[explorer->rounds.count - 1].surprise =
        rig_surprise(rig, latest_table(explorer), &plan->trajectory);
    explorer->result->confirmed = is_confirmed(explorer, plan);
    if (explorer->result->confirmed || runs == 1)
        return true;
    wanted.count = runs;
    explorer->perturbations += runs - 1;
    set = trials_choose(arena, request, plan, wanted, &explorer->inner);
    if (!run_plant(explorer, rig_trials(arena, rig, plan, set, (Span){1, runs}), error))
        return false;
    const double widening =
        lesser(MOST_WIDENING, WANTED_REACH / rig_reach(rig, latest_table(explorer), &plan->trajectory));
    explorer->spread = clamp(widening * explorer->spread, DEFAULT_SPREAD, explorer->pace.widest);
    return true;
}

static void remember_plan(Explorer *explorer, const Plan *plan) {
    const System *system = explorer->request.system;
    const size_t n = (size_t)system->spec.state_count, nodes = (size_t)plan->trajectory.nodes;
    if (!explorer->tried)
        explorer->tried = RESERVE(explorer->arena, double, nodes * system->first_setting);
    explorer->tried_nodes = (int)nodes;
    double *row = memcpy(explorer->tried, plan->trajectory.states, sizeof(double) * n * nodes);
    row += n * nodes;
    for (int i = 0; i < system->spec.control_count; i++)
        for (int k = 0; k < (int)nodes; k++)
            *row++ = plan->controls[(size_t)i * plan->control_points + min_int(k, plan->control_points - 1)];
}

/* Infinite unless the plan is optimal. */
static double planned_cost(const Explorer *explorer, const Model *model) {
    PlanRequest request;
    Plan plan;
    const bool solved = prepare_plan(explorer->scratch, &explorer->request, model, &request, &(Error){0}) &&
                        plan_solve(explorer->scratch, &request, &explorer->inner, &plan, &(Error){0});
    const double cost = solved && plan.status == PLAN_OPTIMAL ? plan.cost : INFINITY;
    arena_rewind(explorer->scratch, (ArenaMark){0});
    return cost;
}

/* The last fit's plan is never tried, and may be a local minimum far from the data. If the network itself
 * finds a better one from the last plan that was, it keeps that as its guess. */
static void keep_better_guess(const Explorer *explorer) {
    Model *model = &explorer->result->training.model, guided = *model;
    guided.network.guess = explorer->tried;
    guided.network.guess_nodes = explorer->tried_nodes;
    const double cost = planned_cost(explorer, &guided);
    if (cost + SMALL_CHANGE * fabs(cost) < planned_cost(explorer, model))
        *model = guided;
}

/* Even a plan that fails is a guess at where to look, and only if it is not finite do the runs stay random.
 */
static bool try_plan(Explorer *explorer, int runs, Error *error) {
    Arena *arena = explorer->scratch;
    ExploreResult *result = explorer->result;
    PlanRequest request;
    Plan plan;
    if (!prepare_plan(arena, &explorer->request, explorer->request.start_from, &request, error) ||
        !plan_solve(arena, &request, &explorer->inner, &plan, error))
        return false;
    *PUSH(explorer->arena, explorer->rounds) =
        (ExploreRound){result->trajectories, PLAN_STATUS_NAMES[plan.status], plan.cost, INFINITY};
    result->rounds = explorer->rounds.items;
    if (explorer->may_restart && plan.status == PLAN_OPTIMAL && plan.trajectory.nodes <= LONGEST_GUESS)
        remember_plan(explorer, &plan);
    if (!(is_finite(&plan, &explorer->request.system->spec)
              ? run_trials(explorer, &request, &plan, runs, error)
              : run_plant(explorer, rig_random_walks(&explorer->rig, runs), error)))
        return false;
    result->round_count++;
    arena_rewind(arena, (ArenaMark){0});
    return true;
}

/* The last rounds are smaller, so that the final plan is near one that was tried. */
static int next_runs(const Explorer *explorer) {
    const int done = explorer->result->trajectories, left = explorer->exploration.trajectories - done;
    const int wanted = max_int(LEAST_ROUND_RUNS, (int)(explorer->pace.growth * done));
    return left <= max_int(LEAST_ROUND_RUNS + 1, wanted / 2) ? left : min_int(wanted, (left + 1) / 2);
}

/* A confirmed model is kept as it is: fitting it again would give a plan that was never tried. */
static bool run_rounds(Explorer *explorer, Error *error) {
    while (!explorer->result->confirmed) {
        const int runs = next_runs(explorer);
        if (!refit(explorer, error))
            return false;
        if (runs == 0 || monitor_stopped(explorer->outer))
            break;
        if (!try_plan(explorer, runs, error))
            return !monitor_cancelled(explorer->outer) && monitor_stopped(explorer->outer);
    }
    return true;
}

bool explore(Arena *arena, const TrainRequest *request, Exploration exploration, const Monitor *monitor,
             ExploreResult *result, Error *error) {
    *result = (ExploreResult){0};
    Explorer explorer = {.arena = arena,
                         .scratch = arena_create_child(arena),
                         .exploration = exploration,
                         .spread = DEFAULT_SPREAD,
                         .pace = exploration.noise > 0 ? NOISY_PACE : EXACT_PACE,
                         .request = *request,
                         .may_restart = request->kind == MODEL_NEURAL && !request->start_from,
                         .random = {request->seed},
                         .outer = monitor,
                         .inner = monitor_silenced(monitor),
                         .result = result};
    explorer.inner.report = report;
    explorer.inner.context = &explorer;
    explorer.request.data = (DataSource){.treatment = &(Treatment){0}}; /* needs none */
    const bool residual =
        request->residual || (request->start_from && model_uses_equations(request->start_from));
    if (request->kind == MODEL_NEURAL && !residual)
        explorer.request.system = without_dynamics(arena, request->system);
    const int first_runs = min_int(explorer.pace.first_runs, (exploration.trajectories + 2) / 3);
    if (!explore_validate(arena, request, exploration, error) ||
        !rig_create(arena, request->system, exploration.plant, exploration.noise, &explorer.rig, error) ||
        !run_plant(&explorer, rig_random_walks(&explorer.rig, first_runs), error) ||
        !run_rounds(&explorer, error))
        return false;
    if (!result->confirmed && explorer.tried && !monitor_stopped(monitor))
        keep_better_guess(&explorer);
    if (!result->confirmed && monitor_stopped(monitor))
        result->training.status = FIT_STATUS_NAMES[FIT_TIME_LIMIT];
    return true;
}
