/* Estimates of memory, against the peak of the real work. */
#include "base/footprint.h"
#include "controller/controller.h"
#include "learning.h"
#include "planning.h"
#include "report/predict.h"
#include "simulation/simulate.h"

enum { MEGABYTE = 1 << 20 };

static const char LINEAR[] = "state x initial=1; state v initial=0; control u; rate x: v; rate v: u - x;"
                             "running: x^2 + u^2; horizon 2";
static const char PENDULUM[] =
    "state x initial=1 min=-2 max=2; state v initial=0 final=0; control u min=-3 max=3;"
    "parameter g=1; parameter c=0.1; rate x: v; rate v: u - g*sin(x) - c*v; output y: x*v;"
    "path: x + u <= 4; running: x^2 + u^2; horizon 2";
static const char IMPLICIT[] =
    "state x initial=1; control u; algebraic a; algebraic b; algebraic z; rate x: a;"
    "equation: 2*a + x*b == u - z; equation: a == b; equation: z + z^3 == x; running: x^2 + u^2; horizon 2";
static const char UNREACHABLE[] = "state x initial=0 final=9; state v initial=0; control u min=-1 max=1;"
                                  "rate x: v; rate v: u - sin(x); running: u^2; horizon 2";

typedef struct {
    Arena *arena;
    const void *request;
    Plan plan;
} Work;

static bool run_plan(void *context, Error *error) {
    Work *work = context;
    return plan_solve(work->arena, work->request, NULL, &work->plan, error);
}

static bool run_simulation(void *context, Error *error) {
    const Work *work = context;
    return simulate(work->arena, work->request, NULL, &(Simulation){0}, error);
}

static bool run_controller(void *context, Error *error) {
    const Work *work = context;
    return controller_create(work->arena, work->request, NULL, error);
}

static bool run_prediction(void *context, Error *error) {
    const Work *work = context;
    return predict(work->arena, work->request, NULL, &(Prediction){0}, error);
}

static bool run_training(void *context, Error *error) {
    const Work *work = context;
    return train(work->arena, work->request, NULL, &(TrainResult){0}, error);
}

typedef struct {
    bool done;
    double peak;
    PlanStatus status;
    Error error; /* or a plan's reason */
} Result;

static Result run_within(double budget, bool (*run)(void *, Error *), const void *request) {
    Work work = {arena_create((size_t)budget), request, {0}};
    Result result = {0};
    result.done = arena_try(work.arena, run, &work, &result.error);
    result.peak = (double)arena_usage(work.arena).peak;
    result.status = work.plan.status;
    if (work.plan.reason)
        error_set(&result.error, ERROR_NONE, "%s", work.plan.reason);
    arena_destroy(work.arena);
    return result;
}

/* The work must fit in its estimate, and use most of it. */
static void compare(Arena *arena, const char *name, Footprint footprint, bool (*run)(void *, Error *)) {
    const MemoryNeed need = footprint_estimate(arena, &footprint, 0),
                     bound = footprint_estimate(arena, &footprint, INFINITY);
    /* With no more than that, training would keep less, and hide an estimate that is too high. A controller
     * estimates again, from shorter dry runs, which can come out a little higher. */
    const double budget = (run == run_training ? 8 : run == run_controller ? 1.05 : 1) * need.bytes;
    const Result real = run_within(budget, run, footprint.request);
    print_message("%-22s estimate %6.1f MB, peak %6.1f MB, bound %6.0f MB\n", name, need.bytes / MEGABYTE,
                  real.peak / MEGABYTE, bound.bytes / MEGABYTE);
    if (!real.done)
        fail_msg("%s", real.error.message);
    assert_false(need.partial);
    assert_true(real.peak <= need.bytes && need.bytes <= 1.5 * real.peak);
    assert_true(bound.bytes >= need.bytes);
}

static PlanRequest long_plan(Arena *arena, const char *system, Method method, int steps) {
    PlanRequest request = planning_request(arena, system, method);
    request.scenario.steps = steps;
    return request;
}

static void compare_plan(Arena *arena, const char *name, const PlanRequest *request) {
    compare(arena, name, plan_footprint(request), run_plan);
}

static void every_method_fits_its_estimate(void **state) {
    for (Method method = 0; method < METHOD_COUNT; method++) {
        PlanRequest request = long_plan(*state, METHODS[method].indirect ? LINEAR : PENDULUM, method,
                                        method == METHOD_SINGLE_SHOOTING ? 40 : 10000);
        request.max_iterations = 2;
        compare_plan(*state, METHODS[method].name, &request);
    }
}

static void every_solver_fits_its_estimate(void **state) {
    for (Solver solver = SOLVER_IPOPT; solver < SOLVER_COUNT; solver++) {
        PlanRequest request = long_plan(*state, PENDULUM, METHOD_MULTIPLE_SHOOTING, 5000);
        request.solver = solver;
        request.max_iterations = 1;
        compare_plan(*state, SOLVERS[solver].name, &request);
    }
}

static void every_option_fits_its_estimate(void **state) {
    const PlanRequest plain = long_plan(*state, PENDULUM, METHOD_MULTIPLE_SHOOTING, 5000);
    PlanRequest request = plain;
    request.hold = HOLD_QUADRATIC;
    compare_plan(*state, "quadratic hold", &request);
    request = plain;
    request.segments = 500;
    compare_plan(*state, "segments", &request);
    request = plain;
    request.integrator = INTEGRATOR_TRAPEZOID;
    request.starts = 3;
    compare_plan(*state, "implicit, 3 starts", &request);
    request = plain;
    request.sensitivities = request.costates = true;
    compare_plan(*state, "sensitivities", &request);
    request = plain;
    request.scenario.model =
        support_network(*state, plain.scenario.system, 32, ACTIVATION_TANH, &(Random){1});
    request.max_iterations = 2;
    compare_plan(*state, "network", &request);
    request = long_plan(*state, IMPLICIT, METHOD_MULTIPLE_SHOOTING, 5000);
    compare_plan(*state, "algebraic variables", &request);
}

static void simulations_and_controllers_fit_their_estimates(void **state) {
    SimulateRequest simulation = {support_scenario(*state, PENDULUM),
                                  .controls = &(Signal){&(double){0}, .count = 1}};
    simulation.scenario.steps = 100000;
    compare(*state, "simulation", simulate_footprint(&simulation), run_simulation);
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        ControllerSpec spec = {.scenario = support_scenario(*state, PENDULUM), .mode = mode};
        spec.scenario.steps = 2000;
        compare(*state, MODE_NAMES[mode], controller_footprint(&spec), run_controller);
    }
}

static void dry_run_training(Arena *arena, const void *request, int length) {
    (void)length;
    train_dry_run(arena, request);
}

static const System *same_system(Arena *arena, const System *system, const Model *draw) {
    (void)arena, (void)draw;
    return system;
}

static void bands_fit_their_estimate(void **state) {
    const System *system = support_system(*state, PENDULUM);
    const Model model = {
        .noise = {.process = &(NamedValue){"v", 0.01}, .process_count = 1},
        .uncertainty = {1, &(UncertainParameter){"g", 1, 0, 5}, .covariance = &(double){1e-4}}};
    const DataSource data =
        source_of(measured_table(*state, system, (Experiment){4, 400, 0.02, .noise = {0.01, 0.01}}));
    const PredictRequest prediction = {system, &model, data, .bands = {0.9, 40, 0},
                                       .system_under = same_system};
    compare(*state, "bands", predict_footprint(&prediction), run_prediction);
}

static void learning_fits_its_estimate(void **state) {
    const System *system = support_system(*state, PENDULUM);
    const DataSource data =
        source_of(measured_table(*state, system, (Experiment){40, 200, 0.02, .noise = {0.01, 0.01}}));
    const PredictRequest prediction = {.system = system, .data = data};
    compare(*state, "prediction", predict_footprint(&prediction), run_prediction);

    TrainRequest request = {system, data, MODEL_PARAMETRIC, .fit = &(FittedParameter){"g", 1.2, 0, .max = 5},
                            .fit_count = 1};
    const Footprint footprint = {.dry_run = dry_run_training, &request, .most_fixed = INFINITY};
    compare(*state, "parameters", footprint, run_training);
    request = (TrainRequest){
        system, data, MODEL_NEURAL, .hidden = (int[]){4}, .hidden_count = 1, .activation = ACTIVATION_TANH};
    compare(*state, "levenberg_marquardt", footprint, run_training);
    request.hidden[0] = 64;
    request.minibatch = (MinibatchOptions){.updates = 3, .window = 50};
    compare(*state, "adam", footprint, run_training);
}

static bool check_plan(void *context, Error *error) {
    const Work *work = context;
    const Footprint footprint = plan_footprint(work->request);
    return footprint_check(work->arena, &footprint, "plan", error);
}

static void a_refusal_takes_little_and_says_what_to_shrink(void **state) {
    PlanRequest request = long_plan(*state, PENDULUM, METHOD_HERMITE_SIMPSON, 100000);
    request.substeps = 100;
    const Result refusal = run_within(512 * MEGABYTE, check_plan, &request);
    assert_false(refusal.done);
    assert_contains(refusal.error.message, "this plan needs about ");
    assert_contains(refusal.error.message, "its budget is 512 MB; take fewer steps or substeps");
    assert_true(refusal.peak < 32 * MEGABYTE);

    request = planning_request(*state, PENDULUM, METHOD_MULTIPLE_SHOOTING);
    const Result small = run_within(512 * MEGABYTE, check_plan, &request);
    assert_true(small.done && small.peak == 0);
}

static void attempts_that_do_not_fit_are_left_out(void **state) {
    const PlanRequest request = long_plan(*state, UNREACHABLE, METHOD_MULTIPLE_SHOOTING, 1000);
    const Footprint footprint = plan_footprint(&request);
    const Result roomy = run_within(1024 * MEGABYTE, run_plan, &request),
                 cramped = run_within(footprint_estimate(*state, &footprint, 0).bytes, run_plan, &request);
    assert_int_equal(roomy.status, PLAN_INFEASIBLE);
    assert_null(strstr(roomy.error.message, "memory"));
    assert_true(cramped.done);
    assert_contains(cramped.error.message, "A further attempt did not fit in the memory budget");
}

static void more_starts_take_no_more_memory(void **state) {
    PlanRequest request = long_plan(*state, PENDULUM, METHOD_MULTIPLE_SHOOTING, 200);
    request.starts = 2;
    const double few = run_within(1024 * MEGABYTE, run_plan, &request).peak;
    request.starts = 40;
    assert_true(run_within(1024 * MEGABYTE, run_plan, &request).peak <= few);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_method_fits_its_estimate),
        ARENA_TEST(every_solver_fits_its_estimate),
        ARENA_TEST(every_option_fits_its_estimate),
        ARENA_TEST(simulations_and_controllers_fit_their_estimates),
        ARENA_TEST(learning_fits_its_estimate),
        ARENA_TEST(bands_fit_their_estimate),
        ARENA_TEST(a_refusal_takes_little_and_says_what_to_shrink),
        ARENA_TEST(attempts_that_do_not_fit_are_left_out),
        ARENA_TEST(more_starts_take_no_more_memory),
    };
    return RUN_TESTS(tests);
}
