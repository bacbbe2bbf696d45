/* Loops with helpers. Where a test needs two threads at once, its items wait for each other. */
#include <pthread.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/parallel.h"
#include "support.h"

enum { ITEMS = 200, SLOTS = 3, INNER = 8, MEGABYTE = 1 << 20, NAP_MICROSECONDS = 100 };

typedef struct {
    Arena *arena;
    Cores cores;
    pthread_t caller;
    atomic_int runs[ITEMS * INNER], in_slot[SLOTS], clashes, helped, arrived, passed;
    int *results[ITEMS];
} Trial;

static Trial *trial_with(Arena *arena, int cores) {
    Trial *trial = NEW(arena, Trial, 1);
    trial->arena = arena;
    trial->cores.count = cores;
    trial->caller = pthread_self();
    return trial;
}

static bool run(Trial *trial, bool (*body)(void *, Error *), Error *error) {
    return parallel_run(&trial->cores, trial->arena, body, trial, error);
}

static bool on_helper(const Trial *trial) {
    return !pthread_equal(pthread_self(), trial->caller);
}

static void await(const atomic_int *count, int value) {
    while (*count < value)
        usleep(NAP_MICROSECONDS);
}

static void meet(Trial *trial, int threads) {
    trial->arrived++;
    await(&trial->arrived, threads);
}

static void count_inner(void *context, int item, int slot) {
    (void)slot;
    ((atomic_int *)context)[item]++;
}

static void count_outer(void *context, int item, int slot) {
    Trial *trial = context;
    trial->clashes += slot >= SLOTS || trial->in_slot[slot]++ > 0;
    trial->helped += on_helper(trial);
    if (trial->cores.count >= SLOTS && item < SLOTS)
        meet(trial, SLOTS);
    parallel_for(INNER, MOST_THREADS, count_inner, trial->runs + (ptrdiff_t)item * INNER);
    trial->in_slot[slot]--;
}

static bool count_all(void *context, Error *error) {
    (void)error;
    parallel_for(ITEMS, SLOTS, count_outer, context);
    return true;
}

static void test_nested_items_run_once_in_slots_of_their_own(void **state) {
    for (int cores = 1; cores <= 6; cores++) {
        Trial *trial = trial_with(*state, cores);
        assert_true(run(trial, count_all, &(Error){0}));
        for (int i = 0; i < ITEMS * INNER; i++)
            assert_int_equal(trial->runs[i], 1);
        assert_int_equal(trial->clashes, 0);
        assert_true(cores < SLOTS || trial->helped >= SLOTS - 1);
        assert_int_equal(trial->cores.busy, 0);
    }
}

static void test_busy_cores_give_no_help(void **state) {
    Trial *trial = trial_with(*state, 2);
    trial->cores.busy = 1;
    assert_true(run(trial, count_all, &(Error){0}));
    assert_int_equal(trial->helped, 0);
}

/* Another computation arrives while a helper is in the middle of an item. */
static void be_displaced(void *context, int item, int slot) {
    (void)item, (void)slot;
    Trial *trial = context;
    meet(trial, 2);
    if (on_helper(trial)) {
        trial->cores.busy++;
        trial->helped++;
        parallel_for(INNER, 1, count_inner, trial->runs);
        return;
    }
    await(&trial->helped, 1);
    while (trial->cores.busy > 2)
        usleep(NAP_MICROSECONDS);
    trial->clashes = trial->runs[0];
}

static bool displace(void *context, Error *error) {
    (void)error;
    parallel_for(2, 2, be_displaced, context);
    return true;
}

static void test_a_displaced_helper_waits_for_its_callers_core(void **state) {
    Trial *trial = trial_with(*state, 2);
    assert_true(run(trial, displace, &(Error){0}));
    assert_int_equal(trial->clashes, 0);
    assert_int_equal(trial->runs[0], 1);
}

static void fail_on_helper(Arena *arena, void *context, int item) {
    if (item < 2)
        meet(context, 2);
    if (on_helper(context))
        arena_raise(arena, ERROR_RESOURCE, "the helper failed");
}

static bool fail_tasks(void *context, Error *error) {
    (void)error;
    parallel_tasks(((Trial *)context)->arena, ITEMS, fail_on_helper, context);
    return true;
}

static void test_a_helpers_error_reaches_the_caller(void **state) {
    Error error;
    assert_false(run(trial_with(*state, 2), fail_tasks, &error));
    assert_int_equal(error.kind, ERROR_RESOURCE);
    assert_string_equal(error.message, "the helper failed");
}

static void note_passed(void *context) {
    ((Trial *)context)->passed++;
}

/* The first two ask for most of the budget at the same time. */
static void take_most(Arena *arena, void *context, int item) {
    Trial *trial = context;
    trial->results[item] = COPY(arena, int, &item, 1);
    const ArenaMark mark = arena_mark(arena);
    arena_defer(arena, note_passed, trial);
    meet(trial, 2);
    arena_reserve(arena, 3, MEGABYTE);
    await(&trial->passed, 1);
    arena_rewind(arena, mark);
}

static bool crowd_tasks(void *context, Error *error) {
    (void)error;
    parallel_tasks(((Trial *)context)->arena, INNER, take_most, context);
    return true;
}

static void test_tasks_need_to_fit_only_one_at_a_time(void **state) {
    Trial *trial = trial_with(*state, 2);
    trial->arena = arena_create(4 * (size_t)MEGABYTE);
    assert_true(run(trial, crowd_tasks, &(Error){0}));
    assert_true(arena_was_refused(trial->arena));
    for (int i = 0; i < INNER; i++)
        assert_int_equal(*trial->results[i], i);
    arena_destroy(trial->arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_nested_items_run_once_in_slots_of_their_own),
        ARENA_TEST(test_busy_cores_give_no_help),
        ARENA_TEST(test_a_displaced_helper_waits_for_its_callers_core),
        ARENA_TEST(test_a_helpers_error_reaches_the_caller),
        ARENA_TEST(test_tasks_need_to_fit_only_one_at_a_time),
    };
    return RUN_TESTS(tests);
}
