/* A training's result does not depend on how many threads took part. */
#include "base/parallel.h"
#include "learning.h"
#include "network/network_weights.h"

typedef struct {
    Arena *arena;
    TrainRequest request;
    TrainResult result;
} Training;

static bool run_training(void *context, Error *error) {
    Training *training = context;
    return train(training->arena, &training->request, NULL, &training->result, error);
}

static void count_helper(void *count, void (*work)(void *), void *argument) {
    ++*(atomic_int *)count;
    work(argument);
}

static void assert_same_models(Arena *arena, const Model *a, const Model *b) {
    for (int i = 0; i < a->parameter_count; i++)
        assert_true(a->parameters[i].value == b->parameters[i].value);
    const int count = network_weight_count(&a->network);
    double *weights = NEW(arena, double, 2 * count);
    network_get_weights(&a->network, weights);
    network_get_weights(&b->network, weights + count);
    assert_true(a->parameter_count + count > 0);
    assert_memory_equal(weights, weights + count, (size_t)count * sizeof *weights);
}

static void check_helped(Arena *arena, TrainRequest request) {
    const TrainResult alone = trained(arena, request);
    atomic_int helpers = 0;
    Cores cores = {.count = 3, .host = count_helper, .context = &helpers};
    Training helped = {.arena = arena, .request = request};
    assert_true(parallel_run(&cores, arena, run_training, &helped, &(Error){0}));
    assert_true(helpers > 0);
    assert_int_equal(alone.iterations, helped.result.iterations);
    assert_same_models(arena, &alone.model, &helped.result.model);
}

static const Table *long_log(Arena *arena, const System *system) {
    return measured_table(arena, system, (Experiment){24, 100, 0.02, 0.5, {0.01, 0.01}, 1});
}

static void test_parameters(void **state) {
    const System *system = support_system(*state, SPRING);
    check_helped(*state, FITTING(system, long_log(*state, system), FREE("k", 3), FREE("c", 0.1)));
}

static void test_a_network(void **state) {
    const System *system = support_system(*state, SPRING);
    check_helped(*state, small_network(system, long_log(*state, system)));
}

static void test_minibatches(void **state) {
    const System *system = support_system(*state, SPRING);
    TrainRequest request = small_network(system, long_log(*state, system));
    request.minibatch = (MinibatchOptions){.updates = 30, .batch_size = 300};
    check_helped(*state, request);
    request.hidden = (int[]){400}; /* so wide that even the default minibatch is shared */
    request.minibatch = (MinibatchOptions){.updates = 5};
    request.data = source_of(measured_table(*state, system, (Experiment){1, 30, 0.1, 0, {0}, 1}));
    check_helped(*state, request);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(test_parameters), ARENA_TEST(test_a_network),
                                       ARENA_TEST(test_minibatches)};
    return RUN_TESTS(tests);
}
