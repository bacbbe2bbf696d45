/* The estimators on their own, with a plant that follows their model. */
#include "estimate/estimator.h"
#include "estimate/moving_horizon.h"
#include "support.h"

#ifdef __SANITIZE_ADDRESS__
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));
#endif

enum { MOST = 8 }; /* unknowns, or channels */
static const double PERIOD = 0.1, NOISE = 0.02;

static const char SPRING[] = "state x initial=1; state v initial=0; control u; parameter push=0; rate x: v; "
                             "rate v: u + push + sin(t) - 2*x - 0.3*v; output y: x + 0.5*v; horizon 1";
static const char STIFF[] =
    "state x initial=1; state v initial=0; control u; parameter push=0; algebraic z guess=0; "
    "equation: 2*z == x + u; rate x: push - v; rate v: 500*(z - v); horizon 1";
static const char DISCRETE[] = "discrete; state x initial=1; state v initial=0; control u; parameter push=0; "
                               "rate x: 0.9*x + v; rate v: push + 0.1*u - 0.1*x; output y: x - v; horizon 10";
static const char PENDULUM[] =
    "state x initial=1; state v initial=0 min=-1.2; control u; parameter g=4; rate x: v; "
    "rate v: u - g*sin(x) - 0.1*v; output y: sin(x) + v^2; horizon 1";

typedef struct {
    Scenario scenario;
    History history;
    ProcessModel process;
    Estimator estimator;
    Monitor monitor;
    double time, plant[MOST];
    Random random;
} Rig;

/* The system's last setting is estimated. */
static Rig *rig_create(Arena *arena, const char *text, EstimatorKind kind, int window) {
    Rig *rig = NEW(arena, Rig, 1);
    rig->scenario = support_scenario(arena, text);
    rig->scenario.steps = 10;
    const System *system = rig->scenario.system;
    const EstimatorSpec spec = {kind, window, NEW(arena, double, MOST),
                                .disturbances = NEW(arena, double, MOST)};
    double *scales = NEW(arena, double, MOST);
    row_fill(scales, MOST, 1);
    row_fill(spec.measurement_noise, MOST, NOISE);
    spec.disturbances[system->time_symbol - 1] = 0.05;
    rig->history = history_create(arena, 1);
    *history_add(&rig->history, -INFINITY) = 0;
    rig->process = process_create(arena, &rig->scenario,
                                  (ProcessOptions){spec.disturbances, scales, {INTEGRATOR_RK4, 2}, true},
                                  forecast_create(arena, &rig->scenario), &rig->history, NULL);
    rig->estimator =
        estimator_create(arena, &rig->process, &spec, rig->scenario.initial, scales, 1, &rig->monitor);
    rig->random = (Random){7};
    for (int i = 0; i < rig->process.unknowns; i++)
        rig->plant[i] = estimator_mean(&rig->estimator)[i] + 0.2;
    return rig;
}

/* Steps are uneven, the control changes within them, and a third of the measurements are missing. */
static const double *rig_step(Rig *rig) {
    const double from = rig->time, periods = 1 + floor(3 * random_uniform(&rig->random, 0, 1));
    const bool discrete = rig->scenario.system->spec.discrete;
    rig->time += discrete ? periods : PERIOD * (periods - random_uniform(&rig->random, 0, 1));
    *history_add(&rig->history, discrete ? from : from + 0.3 * (rig->time - from)) =
        random_normal(&rig->random);
    process_advance(&rig->process, rig->plant, from, rig->time, NULL, NULL);
    double measured[MOST] = {rig->plant[0], NAN}, jacobian[MOST * MOST];
    process_sense(&rig->process, rig->plant, rig->time, measured + 2, jacobian);
    for (int c = 0; c < 3; c++)
        measured[c] +=
            random_uniform(&rig->random, 0, 1) < 1. / 3 ? NAN : NOISE * random_normal(&rig->random);
    estimator_predict(&rig->estimator, from, rig->time);
    estimator_measure(&rig->estimator, measured, rig->time);
    return estimator_mean(&rig->estimator);
}

static void assert_alike(const double *actual, const double *expected, double tolerance) {
    for (int i = 0; i < 3; i++)
        assert_close(actual[i], expected[i], tolerance);
}

/* Radau's substeps in a window are the fewest that pass, and the filter keeps the run that checked them. */
static void on_a_linear_plant_the_moving_horizon_is_the_kalman_filter(void **state) {
    const char *systems[] = {SPRING, DISCRETE, STIFF};
    for (int i = 0; i < COUNT_OF(systems); i++)
        for (int window = 1; window < 20; window += 6) {
            Rig *filter = rig_create(*state, systems[i], ESTIMATOR_KALMAN, 0),
                *horizon = rig_create(*state, systems[i], ESTIMATOR_MOVING_HORIZON, window);
            for (int k = 0; k < 25; k++) {
                assert_alike(rig_step(horizon), rig_step(filter), systems[i] == STIFF ? 1e-4 : 1e-7);
                assert_int_equal(horizon->estimator.horizon->outcome.status, NLP_CONVERGED);
            }
            assert_int_equal(horizon->estimator.horizon->window.count, window + 1);
        }
}

/* The Hessian is Gauss-Newton's, which is exact only for the linear plants above. */
static void a_stage_has_the_right_jacobian(void **state) {
    Rig *rig = rig_create(*state, PENDULUM, ESTIMATOR_MOVING_HORIZON, 6);
    for (int k = 0; k < 9; k++)
        rig_step(rig);
    const Map *map = &rig->estimator.horizon->stage->map;
    Rows inputs = support_random_rows(*state, map_derivative_inputs(map), LANE_BLOCK, 0, 1, &rig->random),
         results = rows_create(*state, map_derivative_outputs(map), LANE_BLOCK),
         sides[] = {rows_create(*state, map->outputs, LANE_BLOCK),
                    rows_create(*state, map->outputs, LANE_BLOCK)};
    kernel_run(map->differentiate, inputs, results, LANE_BLOCK);
    for (int i = 0; i < map->jacobian.count; i++) {
        const Entry entry = map->jacobian.items[i];
        const double h = 1e-5, moves[] = {h, -2 * h, h};
        for (int side = 0; side < 3; side++) {
            for (int k = 0; k < LANE_BLOCK; k++)
                inputs[entry.column][k] += moves[side];
            if (side < 2)
                kernel_run(map->evaluate, inputs, sides[side], LANE_BLOCK);
        }
        for (int k = 0; k < LANE_BLOCK; k++)
            assert_close(results[map->outputs + i][k],
                         (sides[0][entry.row][k] - sides[1][entry.row][k]) / (2 * h), 1e-6);
    }
}

static void a_restored_estimator_goes_on_as_it_would_have(void **state) {
    for (int kind = 0; kind < ESTIMATOR_KIND_COUNT; kind++) {
        Rig *steady = rig_create(*state, PENDULUM, kind, 0),
            *restarted = rig_create(*state, PENDULUM, kind, 0);
        const int count = estimator_saved_count(&steady->estimator);
        double *saved = NEW(*state, double, count);
        for (int k = 0; k < 25; k++) {
            assert_alike(rig_step(restarted), rig_step(steady), 0);
            estimator_save(&restarted->estimator, saved);
            estimator_reset(&restarted->estimator, 0);
            assert_false(estimator_restore(&restarted->estimator, saved, count - 1));
            assert_true(estimator_restore(&restarted->estimator, saved, count));
        }
    }
}

static void with_no_time_the_moving_horizon_falls_back_on_the_filter(void **state) {
    Rig *filter = rig_create(*state, PENDULUM, ESTIMATOR_KALMAN, 0),
        *horizon = rig_create(*state, PENDULUM, ESTIMATOR_MOVING_HORIZON, 0);
    horizon->monitor.deadline = clock_seconds();
    for (int k = 0; k < 15; k++)
        assert_alike(rig_step(horizon), rig_step(filter), 0);
    horizon->monitor.deadline = 0;
    rig_step(horizon);
    assert_int_equal(horizon->estimator.horizon->outcome.status, NLP_CONVERGED);
    assert_int_equal(horizon->estimator.horizon->window.count, 11);
}

static int allocations;

static void count_allocation(const volatile void *block, size_t size) {
    allocations += block && size > 0;
}

static void ignore_free(const volatile void *block) {
    (void)block;
}

static void steps_are_warm_and_allocate_nothing(void **state) {
    Rig *rig = rig_create(*state, PENDULUM, ESTIMATOR_MOVING_HORIZON, 0);
    const size_t before = arena_usage(*state).held;
#ifdef __SANITIZE_ADDRESS__
    rig_step(rig); /* OpenBLAS takes its buffer */
    __sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_free);
#else
    (void)count_allocation, (void)ignore_free;
#endif
    int iterations = 0;
    for (int k = 0; k < 100; k++) {
        assert_true(rig_step(rig)[1] >= -1.2 || rig->plant[1] < -1.2);
        iterations += rig->estimator.horizon->outcome.iterations;
    }
    assert_int_equal(allocations, 0);
    assert_int_equal(arena_usage(*state).held, before);
    assert_in_range(iterations, 100, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(on_a_linear_plant_the_moving_horizon_is_the_kalman_filter),
        ARENA_TEST(a_stage_has_the_right_jacobian),
        ARENA_TEST(a_restored_estimator_goes_on_as_it_would_have),
        ARENA_TEST(with_no_time_the_moving_horizon_falls_back_on_the_filter),
        ARENA_TEST(steps_are_warm_and_allocate_nothing),
    };
    return RUN_TESTS(tests);
}
