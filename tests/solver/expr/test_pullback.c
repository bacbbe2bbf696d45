#include "expr/compose.h"
#include "expr/pullback.h"
#include "integrate/stepper.h"
#include "model/binding.h"
#include "network/network_map.h"
#include "network/network_weights.h"
#include "support.h"

enum { VARIABLES = 3, INPUTS = 5, OUTPUTS = 3, LANES = 16 };

static const char SYSTEM[] = "state x; state v; control u; rate x: v*u; rate v: t - sin(x)";

/* A map from x, v, u, the time and a duration, with the weights of two networks. */
typedef struct {
    const Map *map;
    const Network *networks[2];
    int weight_count;
    double *weights;
} Subject;

static const Map *step(Arena *arena, const System *system, const Model *model, int order,
                       Integrator integrator, int substeps) {
    Binding binding = binding_create(arena, system, model, order, NULL);
    binding.symbols[system->first_control] = binding_add_variable(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    const Map *field = binding_dynamics(&binding, NULL, 0);
    const Ode ode = {.field = model ? map_reverse_only(arena, field) : field, .states = 2, .clock = 3};
    return stepper_create(arena, ode, &INTEGRATORS[integrator], (Substep){substeps, NAN}).map;
}

/* Steps of the first network on either side of an implicit step; then the second network, on data alone and
 * on the result. */
static Subject subject_create(Arena *arena, int order, Integrator integrator, Random *random) {
    const System *system = support_system(arena, SYSTEM);
    Model *model = support_network(arena, system, 3, ACTIVATION_TANH, random);
    const Network *other = &support_network(arena, system, 2, ACTIVATION_SILU, random)->network;
    model->network.residual = true;
    model->network.asinh_scale = (double[]){0.5, NAN};
    const Map *neural = step(arena, system, model, order, integrator, 5);
    Map *second = network_map(arena, other, 3, order);
    second->weights.first = network_weight_count(&model->network);

    Composer *composer = composer_create(arena, (MapShape){INPUTS, VARIABLES, order});
    const Wire half = composer_multiply(composer, composer_constant(composer, 0.5), 4);
    const Wire a = composer_call(composer, neural, (Wire[]){0, 1, 2, 3, 4});
    const Wire b = composer_call(composer, step(arena, system, NULL, order, INTEGRATOR_TRAPEZOID, 1),
                                 (Wire[]){a, a + 1, 2, 3, half});
    const Wire c = composer_call(composer, neural, (Wire[]){b + 1, b, 0, 3, half});
    const Wire d = composer_call(composer, second, (Wire[]){3, 4, 3});
    const Wire e = composer_call(composer, second, (Wire[]){c, d, c + 1});
    const Wire outputs[OUTPUTS] = {composer_multiply(composer, e, d + 1), e + 1, 2};

    Subject subject = {composer_finish(composer, outputs, OUTPUTS),
                       {&model->network, other},
                       second->weights.first + second->weights.count,
                       NULL};
    subject.weights = NEW(arena, double, subject.weight_count);
    network_get_weights(&model->network, subject.weights);
    network_get_weights(other, subject.weights + second->weights.first);
    return subject;
}

static void set_weights(const Subject *subject) {
    network_set_weights(subject->networks[0], subject->weights);
    network_set_weights(subject->networks[1], subject->weights + network_weight_count(subject->networks[0]));
}

static void randomize(Arena *arena, Rows rows, int count, int lanes, Random *random) {
    const Rows drawn = support_random_rows(arena, count, lanes, 0.1, 0.6, random);
    for (int i = 0; i < count; i++)
        memcpy(rows[i], drawn[i], (size_t)lanes * sizeof(double));
}

/* factors' f, in one lane, at the inputs moved so far along the direction. */
static double weighted(Arena *arena, const Subject *subject, const Pullback *pullback, Rows factors, int lane,
                       double along) {
    const Rows inputs = rows_create(arena, INPUTS, LANE_BLOCK),
               outputs = rows_create(arena, OUTPUTS, LANE_BLOCK);
    for (int i = 0; i < INPUTS; i++)
        row_fill(inputs[i], LANE_BLOCK,
                 pullback->inputs[i][lane] +
                     (along != 0 && i < VARIABLES ? along * pullback->direction[i][lane] : 0));
    kernel_run(subject->map->evaluate, inputs, outputs, LANE_BLOCK);
    double sum = 0;
    for (int i = 0; i < OUTPUTS; i++)
        sum += factors[i][lane] * outputs[i][0];
    return sum;
}

/* The central difference, in a number that is an input or a weight, of what the pull-back differentiates. */
static double difference(Arena *arena, const Subject *subject, const Pullback *pullback, int lane,
                         double *number) {
    const bool second = subject->map->shape.order == 2;
    const double kept = *number, delta = second ? 1e-4 : 1e-6;
    double sum = 0;
    for (int side = -1; side <= 1; side += 2) {
        *number = kept + side * delta;
        set_weights(subject);
        sum += side * weighted(arena, subject, pullback, pullback->adjoints, lane, 0);
        for (int way = -1; second && way <= 1; way += 2)
            sum += side * way * weighted(arena, subject, pullback, pullback->multipliers, lane, way * delta) /
                   (2 * delta);
    }
    *number = kept;
    set_weights(subject);
    return sum / (2 * delta);
}

static void each_lane_agrees_with_differences_at_both_orders(void **state) {
    Random random = {1};
    const Integrator integrators[] = {INTEGRATOR_HEUN, INTEGRATOR_TRAPEZOID, INTEGRATOR_RADAU};
    for (int trial = 0; trial < 2 * COUNT_OF(integrators); trial++) {
        const int order = 1 + trial % 2;
        const Subject subject = subject_create(*state, order, integrators[trial / 2], &random);
        const PullbackOptions options = {PER_LANE_TILE, WEIGHTS_PER_LANE, 1, order == 2 ? VARIABLES : 0};
        const Pullback *pullback = pullback_create(*state, subject.map, options);
        const int count = subject.weight_count;
        assert_int_equal(pullback->weight_count, count);
        double *gradient = NEW(*state, double, (LANES * count));
        randomize(*state, pullback->inputs, map_derivative_inputs(subject.map), LANES, &random);
        pullback_record(pullback, LANES);
        for (int lane = 2; lane < LANES; lane += 11) { /* one record serves both runs */
            randomize(*state, pullback->adjoints, OUTPUTS, LANES, &random);
            randomize(*state, pullback->direction, options.directed, LANES, &random);
            pullback_run(pullback);
            pullback_weights(pullback, gradient, (size_t)count);
            for (int i = 0; i < VARIABLES; i++)
                assert_close(pullback->gradient[i][lane],
                             difference(*state, &subject, pullback, lane, &pullback->inputs[i][lane]), 1e-5);
            for (int i = 0; i < count; i++)
                assert_close(gradient[lane * count + i],
                             difference(*state, &subject, pullback, lane, &subject.weights[i]), 1e-5);
        }
    }
}

static void check_summed(Arena *arena, int width) {
    enum { RECORDS = 3 };
    Random random = {2};
    const Subject subject = subject_create(arena, 1, INTEGRATOR_HEUN, &random);
    const int count = subject.weight_count;
    const Pullback *summed = pullback_create(arena, subject.map,
                                             (PullbackOptions){width, WEIGHTS_SUMMED, RECORDS, 0}),
                   *plain =
                       pullback_create(arena, subject.map, (PullbackOptions){width, WEIGHTS_PER_LANE, 1, 0});
    double *lanes = NEW(arena, double, (width * count)), *expected = NEW(arena, double, count);
    pullback_reset(summed);
    for (int record = 0; record < RECORDS; record++) {
        pullback_select(summed, record);
        randomize(arena, summed->inputs, INPUTS, width, &random);
        pullback_record(summed, width);
    }
    for (int record = 0; record < RECORDS; record++) {
        pullback_select(summed, record);
        randomize(arena, summed->adjoints, OUTPUTS, width, &random);
        pullback_run(summed);
        memcpy(plain->inputs[0], summed->inputs[0], sizeof(double) * INPUTS * width);
        memcpy(plain->adjoints[0], summed->adjoints[0], sizeof(double) * OUTPUTS * width);
        pullback_record(plain, width);
        pullback_run(plain);
        pullback_weights(plain, lanes, (size_t)count);
        for (int i = 0; i < width * count; i++)
            expected[i % count] += lanes[i];
        for (int i = 0; i < VARIABLES; i++)
            assert_close(summed->gradient[i][7], plain->gradient[i][7], 1e-4);
    }
    pullback_weights(summed, lanes, 0);
    for (int i = 0; i < count; i++)
        assert_close(lanes[i], expected[i], 1e-4);
}

static void the_summed_gradient_is_that_of_all_lanes_and_records(void **state) {
    check_summed(*state, SUMMED_TILE);
    check_summed(*state, SUMMED_TILE / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_lane_agrees_with_differences_at_both_orders),
        ARENA_TEST(the_summed_gradient_is_that_of_all_lanes_and_records),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
