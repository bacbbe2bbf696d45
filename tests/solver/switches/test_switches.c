/* Selections, blends of switches, and telling jumps from kinks. */
#include "kinks/switching.h"
#include "support.h"

static System *with_rate(Arena *arena, const char *rate) {
    return support_system(
        arena,
        arena_printf(arena, "state x; state v; control u; parameter c=0; rate x: v; rate v: %s", rate));
}

static Map *field_of(Arena *arena, const System *system) {
    Graph *graph = graph_clone(arena, system->graph);
    return map_from_graph(graph, (MapShape){system->symbol_count, system->first_setting, 2}, system->dynamics,
                          2);
}

static void a_branch_that_is_not_taken_may_be_undefined(void **state) {
    const char *rates[] = {
        "if(x > 0.1, u*sqrt(x)*log(x), v^2)",
        "if(x > -5, x*v, sqrt(-9 - u^2)*exp(v))^2",
        "if(x > 0.1, sqrt(x), 0)*v + if(x > 0.5, u*sqrt(x), 1)",
        "if(x < 0.1, u, if(sqrt(x) < v, log(x)*v, x^1.5))",
        "if(0.1 < x <= 0.8, asin(x)*u, x)",
        "erf(x)*sigmoid(v) + softplus(30*u) + hypot(x, v, u) + mod(x*v, 0.7) + clamp(x, v - 3, u)"};
    for (int i = 0; i < COUNT_OF(rates); i++)
        support_check_derivatives(*state, field_of(*state, with_rate(*state, rates[i])), -1, 1);
}

static void blends_have_exact_derivatives(void **state) {
    const char *rates[] = {"u - 0.5*sign(v)", "u - floor(2*x)", "if(x > v, u, -1) - sign(v)*(2 + sign(x))"};
    for (int i = 0; i < COUNT_OF(rates); i++) {
        const System *blended =
            system_blended(*state, with_rate(*state, rates[i]), (Transition){0.5, .roundness = 0.5});
        assert_true(blended->transition > 0 && !blended->has_jumps);
        support_check_derivatives(*state, field_of(*state, blended), -1, 1);
    }
}

static void a_blend_holds_what_sticks_and_spares_what_moves(void **state) {
    const System *system =
        system_blended(*state, with_rate(*state, "u - 0.5*sign(v)"), (Transition){1e-3, .roundness = 1e-3});
    const double points[][3] = {
        {0, 0.3, 0}, {0, -0.4, 0}, {1, 0.3, -0.2}, {-1, 0.3, 0.8}}; /* v, u, its rate */
    for (int i = 0; i < COUNT_OF(points); i++) {
        const double symbols[] = {0, points[i][0], points[i][1], 0, 0};
        assert_close(graph_evaluate(*state, system->graph, symbols)[system->dynamics[1]], points[i][2], 1e-4);
    }
}

static void jumps_are_told_from_kinks(void **state) {
    const char *kinks[] = {"sign(v)*v^2", "if(u > 0, 0.9*u, u/0.9)", "if(x > 2, sqrt(x - 2), 0)",
                           "if(t < 1, u, 0)", "abs(mod(x, 2) - 1)"},
               *jumps[] = {"1e6*v^3 + 1e-3*sign(v)", "if(v > 0, v + c, 2*v)", "floor(u)",
                           "if(x > 1e9, 1, 0)"};
    for (int i = 0; i < COUNT_OF(kinks); i++)
        assert_false(system_may_jump(*state, with_rate(*state, kinks[i]), false));
    for (int i = 0; i < COUNT_OF(jumps); i++)
        assert_true(system_may_jump(*state, with_rate(*state, jumps[i]), false));
    assert_true(system_may_jump(*state, with_rate(*state, "if(t < 1, u, 0)"), true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_branch_that_is_not_taken_may_be_undefined),
        ARENA_TEST(blends_have_exact_derivatives),
        ARENA_TEST(a_blend_holds_what_sticks_and_spares_what_moves),
        ARENA_TEST(jumps_are_told_from_kinks),
    };
    return RUN_TESTS(tests);
}
