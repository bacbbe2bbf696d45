#include "experiment/explore.h"

#include "data/moments.h"
#include "experiment/sample.h"
#include "fit/estimate.h"
#include "integer/values.h"
#include "plan/plan.h"

/* A round runs the plan and one perturbation of each size. More rounds save runs, but cost fits. */
enum { FIRST_RUNS = 10, ROUND_RUNS = 5, MAX_ROUNDS = 12, PLAN_ITERATIONS = 500 };
static const double FIRST_SMOOTHING = 2; /* steps; more would leave fast modes unexcited */
/* A plan is confirmed when the plant follows it this closely, and its cost changes this little. With a looser
 * limit, predator-prey stopped 0.1% short. */
static const double SMALL_SURPRISE = 1e-3, SMALL_CHANGE = 1e-4;
/* A network that is only ever continued can stay in a local minimum, so every few rounds one that predicts
 * badly is compared with a new one. Without that, the rocket's plan was 2 to 13 times as far off. */
enum { RESTART_PERIOD = 5 };
static const double LARGE_SURPRISE = 0.02;

typedef struct {
    Arena *arena;
    Arena *scratch; /* for one training or plan */
    Exploration exploration;
    Scenario plant;
    TrainRequest request; /* the learner's: its system has no dynamics, unless the model builds on them */
    bool may_restart;     /* the model is a network, and not the user's */
    Table tables[1 + MAX_ROUNDS];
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

static SampleRequest random_runs(const Scenario *plant, Exploration exploration, int runs) {
    return (SampleRequest){.scenario = *plant,
                           .trajectories = runs,
                           .excitation = {.strategy = STRATEGY_RANDOM_WALK,
                                          .spread = DEFAULT_SPREAD,
                                          .smoothing = FIRST_SMOOTHING},
                           .noise = exploration.noise};
}

static const System *without_dynamics(Arena *arena, const System *system) {
    System *stripped = COPY(arena, System, system, 1);
    stripped->dynamics = NULL;
    stripped->spec.dynamics = NULL;
    stripped->spec.dynamics_count = 0;
    return stripped;
}

/* The request with constant data of the shape that the plant will give. */
static TrainRequest with_placeholder(Arena *arena, const TrainRequest *request, const SampleRequest *runs) {
    const Table placeholder = sample_placeholder(arena, runs);
    TrainRequest sized = *request;
    sized.data = (DataSource){.tables = COPY(arena, Table, &placeholder, 1), .table_count = 1};
    return sized;
}

bool explore_validate(Arena *arena, const TrainRequest *request, Exploration exploration, Error *error) {
    if (!request->system->dynamics)
        return error_invalid(error, "explore",
                             "the system's dynamics play the plant, and it has none; give a dataset instead");
    Scenario plant;
    if (!scenario_init(arena, request->system, NULL, &plant, error))
        return false;
    SampleRequest whole = random_runs(&plant, exploration, exploration.trajectories);
    if (!sample_validate(&whole, error)) {
        error->path[0] = '\0';
        return error_in_field(error, error->kind == ERROR_TOO_LARGE ? "explore" : "system");
    }
    whole.trajectories = 1;
    const TrainRequest sized = with_placeholder(arena, request, &whole);
    return train_validate(arena, &sized, error);
}

Model explore_dry_run(Arena *arena, const TrainRequest *request, Exploration exploration) {
    PlanRequest plan = {0};
    scenario_init(arena, request->system, NULL, &plan.scenario, &(Error){0});
    const SampleRequest whole = random_runs(&plan.scenario, exploration, exploration.trajectories);
    const TrainRequest sized = with_placeholder(arena, request, &whole);
    Arena *scratch = arena_create_child(arena);
    const Model trained = train_dry_run(scratch, &sized), model = model_copy(arena, &trained);
    arena_rewind(scratch, (ArenaMark){0});
    plan.scenario.model = &model;
    plan_dry_run(arena, &plan);
    return model;
}

static bool run_plant(Explorer *explorer, SampleRequest request, Error *error) {
    Sample runs;
    request.seed = random_bits(&explorer->random);
    if (!sample(explorer->arena, &request, &explorer->inner, &runs, error))
        return false;
    explorer->tables[explorer->request.data.table_count++] = runs.table;
    explorer->result->trajectories += request.trajectories;
    return true;
}

static bool needs_restart(const Explorer *explorer) {
    const int rounds = explorer->result->round_count;
    return explorer->may_restart && rounds > 0 && rounds % RESTART_PERIOD == 0 &&
           !(explorer->result->rounds[rounds - 1].surprise <= LARGE_SURPRISE) &&
           !monitor_stopped(explorer->outer);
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
        (needs_restart(explorer) && !try_restart(explorer, &latest, error)))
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

/* Of the table's first run, which followed the plan. */
static double measure_surprise(const System *system, const Table *table, const Trajectory *planned) {
    const int last = planned->nodes - 1;
    if (table->rows <= last || table->columns[SAMPLE_TRAJECTORY].values[last] != 0)
        return INFINITY;
    double worst = 0;
    for (int i = 0; i < system->spec.state_count; i++) {
        const double *measured = table->columns[SAMPLE_FIRST_STATE + i].values;
        const Moments seen = moments_of(measured, table->rows, 1);
        const double range =
            lesser(moments_range(seen, -INFINITY, INFINITY),
                   moments_range(seen, system->spec.states[i].min, system->spec.states[i].max));
        for (int k = 0; k <= last; k++)
            worst =
                greater(fabs(measured[k] - planned->states[(size_t)i * planned->nodes + k]) / range, worst);
    }
    return worst;
}

static bool is_finite(const Plan *plan, const SystemSpec *spec) {
    double sum = plan->horizon;
    for (int i = 0; i < spec->control_count * plan->control_points; i++)
        sum += plan->controls[i];
    for (int i = 0; i < spec->state_count; i++)
        sum += plan->trajectory.states[(size_t)i * plan->trajectory.nodes];
    return isfinite(sum);
}

static void sample_near(Arena *arena, const Plan *plan, SampleRequest *request) {
    Scenario *scenario = &request->scenario;
    const System *system = scenario->system;
    request->excitation =
        excitation_near_plan(arena, system, plan->controls, plan->control_points, DEFAULT_SPREAD);
    scenario->horizon = (Horizon){plan->horizon, plan->horizon, NAN};
    scenario->initial = COPY(arena, double, scenario->initial, system->spec.state_count);
    for (int i = 0; i < system->spec.state_count; i++)
        scenario->initial[i] =
            given_or(scenario->initial[i], plan->trajectory.states[(size_t)i * plan->trajectory.nodes]);
}

/* Plans from the system's own guess, as the model's user will. Even a plan that fails is a guess at where to
 * look, and only if it is not finite do the runs stay random. */
static bool try_plan(Explorer *explorer, int runs, ExploreRound *round, Error *error) {
    Arena *arena = explorer->scratch;
    const System *system = explorer->request.system;
    PlanRequest request = {.solver = SOLVER_RICCATI,
                           .integrator = explorer->request.integrator,
                           .max_iterations = PLAN_ITERATIONS};
    Plan plan;
    if (!scenario_init(arena, system, explorer->request.start_from, &request.scenario, error))
        return false;
    scenario_fix_design(arena, &request.scenario);    /* as the plant has it */
    if (!scenario_settle(&request.scenario, error) || /* so that it keeps the equal steps of the runs */
        !plan_solve(arena, &request, &explorer->inner, &plan, error))
        return false;
    *round =
        (ExploreRound){explorer->result->trajectories, PLAN_STATUS_NAMES[plan.status], plan.cost, INFINITY};
    SampleRequest next = random_runs(&explorer->plant, explorer->exploration, runs);
    const bool usable = is_finite(&plan, &system->spec);
    if (usable)
        sample_near(arena, &plan, &next);
    if (!run_plant(explorer, next, error))
        return false;
    if (usable)
        round->surprise = measure_surprise(system, &explorer->tables[explorer->request.data.table_count - 1],
                                           &plan.trajectory);
    const PlanStatus best = values_find(system) ? PLAN_APPROXIMATE : PLAN_OPTIMAL;
    explorer->result->confirmed = plan.status == best && explorer->result->round_count > 0 &&
                                  round->surprise <= SMALL_SURPRISE &&
                                  fabs(round->cost - round[-1].cost) <= SMALL_CHANGE * fabs(round->cost);
    explorer->result->round_count++;
    arena_rewind(arena, (ArenaMark){0});
    return true;
}

/* A confirmed model is kept as it is: fitting it again would give a plan that was never tried. */
static bool run_rounds(Explorer *explorer, Error *error) {
    ExploreResult *result = explorer->result;
    for (int rounds_left = MAX_ROUNDS; !result->confirmed; rounds_left--) {
        const int left = explorer->exploration.trajectories - result->trajectories;
        if (!refit(explorer, error))
            return false;
        if (left == 0 || monitor_stopped(explorer->outer))
            break;
        const int runs = min_int(left, max_int(ROUND_RUNS, (left + rounds_left - 1) / rounds_left));
        if (!try_plan(explorer, runs, &result->rounds[result->round_count], error))
            return !monitor_cancelled(explorer->outer) && monitor_stopped(explorer->outer);
    }
    return true;
}

bool explore(Arena *arena, const TrainRequest *request, Exploration exploration, const Monitor *monitor,
             ExploreResult *result, Error *error) {
    *result = (ExploreResult){.rounds = NEW(arena, ExploreRound, MAX_ROUNDS)};
    Explorer explorer = {.arena = arena,
                         .scratch = arena_create_child(arena),
                         .exploration = exploration,
                         .request = *request,
                         .may_restart = request->kind == MODEL_NEURAL && !request->start_from,
                         .random = {request->seed},
                         .outer = monitor,
                         .inner = monitor_silenced(monitor),
                         .result = result};
    explorer.inner.report = report;
    explorer.inner.context = &explorer;
    explorer.request.data =
        (DataSource){.tables = explorer.tables, .treatment = &(Treatment){0}}; /* needs none */
    const bool residual =
        request->residual || (request->start_from && model_uses_equations(request->start_from));
    if (request->kind == MODEL_NEURAL && !residual)
        explorer.request.system = without_dynamics(arena, request->system);
    const int first_runs = min_int(FIRST_RUNS, (exploration.trajectories + 2) / 3);
    if (!explore_validate(arena, request, exploration, error) ||
        !scenario_init(arena, request->system, NULL, &explorer.plant, error) ||
        !run_plant(&explorer, random_runs(&explorer.plant, exploration, first_runs), error) ||
        !run_rounds(&explorer, error))
        return false;
    if (!result->confirmed && monitor_stopped(monitor))
        result->training.status = FIT_STATUS_NAMES[FIT_TIME_LIMIT];
    return true;
}
