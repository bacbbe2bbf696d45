#include "support.h"

#include "base/numbers.h"
#include "base/runtime.h"

int support_open_arena(void **state) {
    *state = arena_create((size_t)1 << 30);
    return *state == NULL;
}

int support_close_arena(void **state) {
    arena_destroy(*state);
    return 0;
}

int support_run(const struct CMUnitTest *tests, int count, bool every_level) {
    static const char *const LEVELS[] = {"avx512", "avx2", "baseline"};
    int failed = 0, runs = 0;
    for (int i = 0; i < COUNT_OF(LEVELS) && (every_level || runs == 0); i++)
        if (runtime_start(LEVELS[i], &(Error){0})) {
            failed += _cmocka_run_group_tests(LEVELS[i], tests, (size_t)count, NULL, NULL);
            runs++;
        }
    return failed > 0 || runs == 0;
}

void support_close(double actual, double expected, double tolerance, const char *what, const char *file,
                   int line) {
    if (fabs(actual - expected) <= tolerance * greater(1, fabs(expected)))
        return;
    print_error("%s is %.17g, not within %g of %.17g\n", what, actual, tolerance, expected);
    _fail(file, line);
}

void support_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" lacks \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

double **support_random_rows(Arena *arena, int count, int lanes, double low, double high, Random *random) {
    double **rows = rows_create(arena, count, lanes);
    for (int i = 0; i < count; i++)
        for (int k = 0; k < lanes; k++)
            rows[i][k] = random_uniform(random, low, high);
    return rows;
}
