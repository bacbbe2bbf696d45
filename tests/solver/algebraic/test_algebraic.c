/* Algebraic variables: their values and derivatives, the choice among roots, and refusals. */
#include "algebraic/linear_system.h"
#include "compile/compile.h"
#include "expr/lower.h"
#include "model/binding.h"
#include "support.h"

enum { LANES = 2 * TILE + LANE_BLOCK };

static Map *outputs_of(Arena *arena, const char *text, int order) {
    const System *system = support_system(arena, text);
    Binding binding = binding_create(arena, system, NULL, order, NULL);
    for (int i = system->first_control; i < system->symbol_count; i++)
        binding.symbols[i] = binding_add_variable(&binding);
    return binding_compile(&binding, system->outputs, system->spec.output_count);
}

static void derivatives_match_differences(void **state) {
    static const char *const SYSTEMS[] = {
        "state x; state y; algebraic z; equation: z*(1 + x^2) == sin(y)",
        "state x; parameter r=2; algebraic i; equation: x == r*i + 0.1*log(1 + 10*i); output p: x*i",
        /* Either row may give the pivot. */
        "state x; state y; algebraic a; algebraic b; output c: a*b;"
        "equation: cos(3*x)*a - sin(3*x)*b == y; equation: sin(3*x)*a + cos(3*x)*b == x*y",
        /* A zero on the diagonal, as in a mechanism with a constraint. */
        "state x; state y; control u; algebraic f; algebraic a; algebraic b; equation: x*a + y*b == -t;"
        "equation: (2 + x)*a + y*b/3 + x*f == u; equation: y*a/3 + 2*b + y*f == exp(x)",
        /* Blocks of each kind, which feed each other. */
        "state x; state y; algebraic a; algebraic b; algebraic c; algebraic d; algebraic e; define s: c + d;"
        "equation: e^3 + e == s*a; equation: a + exp(a + b/2) == 3*x; equation: 2*b + tanh(b - a/2) == x*y;"
        "equation: (3 + a)*c + y*d == b; equation: 4*d - x*c == a^2",
    };
    for (int i = 0; i < COUNT_OF(SYSTEMS); i++)
        support_check_derivatives(*state, outputs_of(*state, SYSTEMS[i], 2), 0.3, 1);
}

/* A permutation with further entries, so that pivots on the diagonal would not do. */
static void sparse_systems_are_solved_both_ways(void **state) {
    Arena *arena = *state;
    Random random = {1};
    for (int size = 1; size <= 12; size++) {
        Graph *graph = graph_create(arena);
        Pattern pattern = {0};
        for (int row = 0; row < size; row++)
            for (int column = 0; column < size; column++)
                if (column == (row + size / 2) % size || random_index(&random, 4) == 0)
                    *PUSH(arena, pattern) = (Entry){row, column, NAN};
        const int count = pattern.count + size;
        Node *inputs = NEW(arena, Node, count), *solutions = NEW(arena, Node, 2 * size);
        for (int i = 0; i < count; i++)
            inputs[i] = graph_input(graph, i);
        const LinearSystem *system = linear_system_create(arena, size, pattern);
        linear_system_solve(system, graph, inputs, inputs + pattern.count, false, solutions);
        linear_system_solve(system, graph, inputs, inputs + pattern.count, true, solutions + size);
        Rows given = support_random_rows(arena, count, TILE, -1, 1, &random),
             x = rows_create(arena, 2 * size, TILE);
        kernel_run(graph_lower(graph, count, solutions, 2 * size, &(CallKernels){0}), given, x, TILE);
        for (int k = 0; k < TILE; k++) {
            double sums[24] = {0}, largest = 1;
            for (int i = 0; i < pattern.count; i++) {
                const Entry entry = pattern.items[i];
                sums[entry.row] += given[i][k] * x[entry.column][k];
                sums[size + entry.column] += given[i][k] * x[size + entry.row][k];
            }
            for (int i = 0; i < 2 * size; i++)
                largest = fmax(largest, fabs(x[i][k]));
            for (int i = 0; i < 2 * size; i++)
                assert_close(sums[i], given[pattern.count + i % size][k], 1e-14 * largest);
        }
    }
}

static double acid(double x) {
    return x > 0 ? x / 2 + sqrt(x * x / 4 + 1e-14) : 1e-14 / (sqrt(x * x / 4 + 1e-14) - x / 2);
}
static double junction(double x) {
    return 0.026 * log1p(x / 1e-14);
}
static double valve(double x) {
    return copysign(sqrt(fabs(x)), x);
}
static double negative_root(double x) {
    return -sqrt(x);
}
static double one_above(double x) {
    return x + 1;
}

/* The points jump about from call to call, ever less, so that tracking both fails and succeeds. */
static void roots_depend_only_on_the_point(void **state) {
    static const struct {
        const char *text;
        double low, high, (*root)(double);
    } CASES[] = {
        {"state x initial=0.1; algebraic z min=0; equation: z^2 - 1e-14 == x*z", -0.1, 0.1, acid},
        {"state x initial=0.1; algebraic z guess=1e-7; equation: z - 1e-14/z == x", -1e-3, 1e-3, acid},
        {"state x; algebraic z; equation: 1e-14*(exp(z/0.026) - 1) == x", 1e-6, 100, junction},
        {"state x; algebraic z guess=10; equation: 1e-14*(exp(z/0.026) - 1) == x", 1e-12, 1e-6, junction},
        {"state x; algebraic z; equation: z*abs(z) == x", -1e6, 1e6, valve},
        {"state x; algebraic z; equation: log(z) == x", -30, 30, exp},
        {"state x; algebraic z guess=50; equation: atan(z) == x", -1.5, 1.5, tan},
        {"state x; algebraic z guess=-3; equation: z^2 == x", 1e-9, 1e3, negative_root},
        {"state x; algebraic z max=0; equation: z^2 == x", 1e-9, 1e3, negative_root},
        {"state x; algebraic z min=0 max=2; equation: z^2 == x", 1, 100, sqrt},
        /* The start chooses the branch, which the guess alone would leave as x passes it. */
        {"state x initial=-0.5; algebraic z; equation: (z - x)^2 == 1", -0.9, 20, one_above},
    };
    Random random = {2};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const Map *map = outputs_of(*state, CASES[i].text, 0);
        Rows x = support_random_rows(*state, 2, LANES, CASES[i].low, CASES[i].high, &random),
             z = rows_create(*state, 1, LANES);
        for (int call = 0; call < 40; call++) {
            for (int k = 0; k < LANES; k++)
                x[0][k] += ldexp(random_uniform(&random, CASES[i].low, CASES[i].high) - x[0][k], -call / 3);
            const int lanes = call % 2 ? TILE : LANES;
            kernel_run(map->evaluate, x, z, lanes);
            for (int k = 0; k < lanes; k++)
                support_close(z[0][k] / CASES[i].root(x[0][k]), 1, 1e-10, CASES[i].text, __FILE__, __LINE__);
        }
    }
}

static void a_lane_without_a_root_spoils_no_other(void **state) {
    const Map *map = outputs_of(*state, "state x; algebraic z guess=1; equation: z^2 == x", 0);
    Rows x = rows_create(*state, 2, LANE_BLOCK), z = rows_create(*state, 1, LANE_BLOCK);
    static const double VALUES[LANE_BLOCK] = {4, -1, NAN, 9, INFINITY, 1, -1e-9, 16};
    for (int call = 0; call < 3; call++) {
        for (int k = 0; k < LANE_BLOCK; k++)
            x[0][k] = VALUES[(k + call) % LANE_BLOCK];
        kernel_run(map->evaluate, x, z, LANE_BLOCK);
        for (int k = 0; k < LANE_BLOCK; k++)
            assert_true(isfinite(sqrt(x[0][k])) ? fabs(z[0][k] - sqrt(x[0][k])) < 1e-14 : isnan(z[0][k]));
    }
}

static void a_constant_mass_matrix_gives_constant_derivatives(void **state) {
    const Map *map = outputs_of(
        *state, "state x; algebraic a; algebraic b; equation: 2*a + b == x; equation: a + 3*b == 0", 2);
    assert_int_equal(map->jacobian.count, 2);
    assert_close(map->jacobian.items[0].constant, 0.6, 1e-15);
    assert_close(map->jacobian.items[1].constant, -0.2, 1e-15);
    assert_int_equal(map->hessian.count, 0);
}

static void undetermined_variables_are_named(void **state) {
    static const char *const CASES[][3] = {
        {"state x; algebraic z; equation: x == 1", "determine 'z'", "/equations/0"},
        {"state x; algebraic a; algebraic b; equation: a == x; equation: a^2 == 1", "determine 'b'",
         "/equations/1"},
        {"state x; algebraic z; equation: z + x - z == 1", "determine 'z'", "/equations/0"},
        {"state x; algebraic a; algebraic b; equation: 0.1*a + 0.3*b == x; equation: 0.7*a + 2.1*b == 1",
         "'a' and 'b'", "/equations/0"},
        {"state x; algebraic a; algebraic b; equation: exp(a + b) == 1 + x; equation: a + b == 1",
         "'a' and 'b'", "/equations/0"},
        {"state x; algebraic z", "not 0 for 1", "/equations"},
        {"state x; algebraic z; equation: z <= x", "'=='", "/equations/0"},
        {"state x; algebraic x; equation: x == 1", "declared twice", "/name"},
        {"state x; algebraic z min=1 max=0; equation: z == x", "above its max", "/algebraic/0/min"},
        {"state x; algebraic z; equation: z == x; output z: x", "is taken", "/outputs/z"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const SystemSpec spec = support_spec(*state, CASES[i][0]);
        Error error = {0};
        if (system_compile(*state, &spec, &error))
            fail_msg("accepted: %s", CASES[i][0]);
        assert_contains(error.message, CASES[i][1]);
        assert_contains(error.path, CASES[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(derivatives_match_differences),
        ARENA_TEST(sparse_systems_are_solved_both_ways),
        ARENA_TEST(roots_depend_only_on_the_point),
        ARENA_TEST(a_lane_without_a_root_spoils_no_other),
        ARENA_TEST(a_constant_mass_matrix_gives_constant_derivatives),
        ARENA_TEST(undetermined_variables_are_named),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
