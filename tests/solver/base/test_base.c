#include "base/numbers.h"
#include "support.h"

static void count_release(void *counter) {
    ++*(int *)counter;
}

static bool allocate_for_ever(void *arena, Error *error) {
    (void)error;
    while (NEW(arena, char, 100000)[99999] == 0)
        continue;
    return true;
}

static void an_arena_past_its_budget_leaves_with_an_error(void **state) {
    (void)state;
    Arena *arena = arena_create(3 << 20);
    int released = 0;
    Error error;
    arena_defer(arena, count_release, &released);
    assert_false(arena_try(arena, allocate_for_ever, arena, &error));
    assert_int_equal(error.kind, ERROR_TOO_LARGE);
    assert_contains(error.message, "3 MB");
    arena_destroy(arena);
    assert_int_equal(released, 1);
}

static bool allocate_two_megabytes(void *arena, Error *error) {
    (void)error;
    return RESERVE(arena, char, 2 << 20) != NULL;
}

static bool allocate_in_a_child_too(void *arena, Error *error) {
    return allocate_two_megabytes(arena_create_child(arena), error) && allocate_two_megabytes(arena, error);
}

static void a_child_draws_on_its_parents_budget(void **state) {
    (void)state;
    Arena *arena = arena_create(3 << 20);
    Error error;
    assert_false(arena_try(arena, allocate_in_a_child_too, arena, &error));
    assert_int_equal(error.kind, ERROR_TOO_LARGE);
    arena_destroy(arena);
}

static void a_shared_budget_is_free_again_when_an_arena_goes(void **state) {
    (void)state;
    SharedBudget shared = {.budget = 3 << 19, .allowance = 1 << 20};
    Arena *first = arena_create(3 << 20), *second = arena_create(3 << 20);
    arena_share(first, &shared);
    arena_share(second, &shared);
    Error error;
    assert_true(arena_try(first, allocate_two_megabytes, first, &error));
    assert_false(arena_try(second, allocate_two_megabytes, second, &error));
    assert_int_equal(error.kind, ERROR_BUSY);
    arena_destroy(first);
    assert_true(arena_try(second, allocate_two_megabytes, second, &error));
    arena_destroy(second);
    assert_int_equal(shared.held, 0);
}

static void rewinding_gives_back_only_what_came_after_the_mark(void **state) {
    int before = 0, after = 0;
    Arena *arena = arena_create(2 << 20);
    const char *kept = arena_printf(arena, "%s %d", "kept", 1);
    arena_defer(arena, count_release, &before);
    for (int i = 0; i < 10; i++) {
        const ArenaMark mark = arena_mark(arena);
        arena_defer(arena, count_release, &after);
        assert_int_equal((uintptr_t)NEW(arena, char, 1 << 20) % 64, 0);
        arena_rewind(arena, mark);
    }
    assert_string_equal(kept, "kept 1");
    assert_int_equal(before, 0);
    assert_int_equal(after, 10);
    arena_destroy(arena);
    (void)state;
}

static void a_list_keeps_its_items_as_it_grows(void **state) {
    LIST(int) list = {0};
    for (int i = 0; i < 1000; i++)
        *PUSH(*state, list) = i;
    for (int i = 0; i < 1000; i++)
        assert_int_equal(list.items[i], i);
}

static void paths_are_built_outwards_and_escaped(void **state) {
    (void)state;
    Error error;
    error_invalid(&error, "a/b~", "bad");
    error_in_item(&error, 3);
    error_in_field(&error, "states");
    assert_string_equal(error.path, "/states/3/a~1b~0");
    for (int i = 0; i < 100; i++)
        error_in_field(&error, "long");
    assert_int_equal(strlen(error.path), sizeof error.path - 1);
}

static void only_likely_misspellings_are_suggested(void **state) {
    (void)state;
    const char *known[] = {"x", "theta", "omega", "horizon"};
    const Names names = NAMES(known, COUNT_OF(known));
    assert_string_equal(names_closest(names, "thta"), "theta");
    assert_string_equal(names_closest(names, "omgea"), "omega");
    assert_string_equal(names_closest(names, "X"), "x");
    assert_null(names_closest(names, "y"));
    assert_null(names_closest(names, "speed"));
    Error error;
    assert_int_equal(names_require(names, "speed", "state", &error), -1);
    assert_string_equal(error.message, "unknown state 'speed'; choose from x, theta, omega, horizon");
}

static void normal_numbers_have_unit_variance(void **state) {
    (void)state;
    Random random = {1};
    double sum = 0, squares = 0;
    for (int i = 0; i < 100000; i++) {
        const double value = random_normal(&random);
        sum += value;
        squares += value * value;
    }
    assert_close(sum / 100000, 0, 0.01);
    assert_close(squares / 100000, 1, 0.02);
}

static void any_double_clamps_to_an_int(void **state) {
    (void)state;
    const double cases[][2] = {{2.9, 2}, {-1e300, 1}, {INFINITY, 5}, {NAN, 1}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(clamp_to_int(cases[i][0], 1, 5), (int)cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_past_its_budget_leaves_with_an_error),
        cmocka_unit_test(a_child_draws_on_its_parents_budget),
        cmocka_unit_test(a_shared_budget_is_free_again_when_an_arena_goes),
        cmocka_unit_test(rewinding_gives_back_only_what_came_after_the_mark),
        ARENA_TEST(a_list_keeps_its_items_as_it_grows),
        cmocka_unit_test(paths_are_built_outwards_and_escaped),
        cmocka_unit_test(only_likely_misspellings_are_suggested),
        cmocka_unit_test(any_double_clamps_to_an_int),
        cmocka_unit_test(normal_numbers_have_unit_variance),
    };
    return RUN_TESTS(tests);
}
