/* Over random small systems, with kinks and without: no small change of a good plan is feasible and better.
 */
#include <ctype.h>

#include "base/numbers.h"
#include "support.h"

enum { SYSTEMS = 60, STEPS = 8, CHANGES = 150, STATES = 2, CONTROLS = 2 };

/* Each is a function of a, and perhaps b. The first so many are smooth, though some are flat at 0. */
static const char *const SHAPES[] = {"a",           "sin(a)",     "a^3",        "a*b",
                                     "tanh(a - b)", "abs(a)",     "max(a, 0)",  "min(a, b)",
                                     "a*abs(a)",    "abs(a - b)", "min(a, 0.2)"};
enum { SMOOTH_SHAPES = 5 };

static const char *random_term(Arena *arena, Random *random, bool kinks, const char *names) {
    const char *shape = SHAPES[random_index(random, kinks ? COUNT_OF(SHAPES) : SMOOTH_SHAPES)];
    const int count = (int)strlen(names), a = random_index(random, count),
              b = (a + 1 + random_index(random, count - 1)) % count;
    char *term = arena_printf(arena, "(%.2f)*%s", random_uniform(random, -1, 1), shape);
    for (char *at = term + 1; *at; at++)
        if ((*at == 'a' || *at == 'b') && !isalpha(at[-1]) && !isalpha(at[1]))
            *at = names[*at == 'a' ? a : b];
    return term;
}

/* Half start at rest at 0, where the guess lies on every tie and flat point. */
static const char *random_system(Arena *arena, Random *random, bool kinks) {
    const double start = random_index(random, 2) ? random_uniform(random, -0.5, 0.5) : 0;
    const char *terms[7];
    for (int i = 0; i < COUNT_OF(terms); i++)
        terms[i] = random_term(arena, random, kinks, i < 2 ? "uv" : i < 4 ? "xy" : "xyuv");
    const bool limited = random_index(random, 2);
    return arena_printf(arena,
                        "state x initial=%.2f; state y initial=0 max=%g; control u min=-1 max=1; "
                        "control v min=-1 max=1; rate x: %s + %s - x; rate y: %s + 0.5*%s - y; "
                        "running: 0.2*(u^2 + v^2) + %s; terminal: (x - %g)^2 + y^2 + %s; "
                        "path: %s <= %g; horizon 1",
                        start, limited ? 0.3 : 100, terms[0], terms[4], terms[1], terms[2], terms[5],
                        0.5 * random_index(random, 2), terms[3], terms[6], limited ? 0.1 : 100);
}

/* The planner's own discretisation, written out plainly. The cost is the last state. */
static void runge_kutta(Arena *arena, const System *system, const double *u, double h, double *x) {
    const ArenaMark mark = arena_mark(arena);
    const Node rates[] = {system->dynamics[0], system->dynamics[1], system->running_cost};
    const double offsets[] = {0, 0.5, 0.5, 1}, weights[] = {1, 2, 2, 1}, from[] = {x[0], x[1]};
    double slope[STATES + 1] = {0};
    for (int stage = 0; stage < 4; stage++) {
        const double step = offsets[stage] * h;
        const double point[] = {from[0] + step * slope[0], from[1] + step * slope[1], u[0], u[STEPS], 0};
        const double *values = graph_evaluate(arena, system->graph, point);
        for (int i = 0; i <= STATES; i++)
            x[i] += h / 6 * weights[stage] * (slope[i] = values[rates[i]]);
    }
    arena_rewind(arena, mark);
}

/* Infinite if a limit is broken by more than `slack`. */
static double replay(Arena *arena, const Scenario *scenario, const double *u, int substeps, double slack) {
    const System *system = scenario->system;
    double x[] = {scenario->initial[0], scenario->initial[1], 0};
    const bool controlled = system_controlled(arena, system)[system->constraints->value];
    for (int k = 0;; k++) {
        const int step = min_int(k, STEPS - 1);
        const double *values =
            graph_evaluate(arena, system->graph, (double[]){x[0], x[1], u[step], u[STEPS + step], 0});
        if (x[1] > scenario->max[1] + slack ||
            ((k < STEPS || !controlled) &&
             values[system->constraints->value] > system->constraints->max + slack))
            return INFINITY;
        if (k == STEPS)
            return x[STATES] + values[system->terminal_cost];
        for (int i = 0; i < substeps; i++)
            runge_kutta(arena, system, u + k, 1.0 / STEPS / substeps, x);
    }
}

/* Changes one value, or a run of one control's, or all. */
static void change(Random *random, double size, double *u) {
    const int kind = random_index(random, 3), first = random_index(random, CONTROLS * STEPS);
    const double common = random_uniform(random, -size, size);
    for (int i = 0; i < CONTROLS * STEPS; i++) {
        const bool chosen = kind == 0 ? i == first : i >= first && i / STEPS == first / STEPS;
        u[i] = clamp(u[i] + (kind == 2 ? random_uniform(random, -size, size) : chosen * common), -1, 1);
    }
}

/* Whether the plan is good. */
static bool check_system(Arena *arena, const char *text, Random *random) {
    PlanRequest request = {support_scenario(arena, text), .enforce = ENFORCE_NODES};
    request.scenario.steps = STEPS;
    const Plan plan = support_plan(arena, &request, NULL);
    if (plan.status != PLAN_OPTIMAL && plan.status != PLAN_APPROXIMATE)
        return false;
    const double cost = replay(arena, &request.scenario, plan.controls, plan.substeps, 1e-4);
    assert_close(cost, plan.cost, 1e-4);
    for (int i = 0; i < CHANGES; i++) {
        double u[CONTROLS * STEPS];
        memcpy(u, plan.controls, sizeof u);
        change(random, i % 2 ? 1e-2 : 1e-3, u);
        const double other = replay(arena, &request.scenario, u, plan.substeps, 1e-9);
        if (other < cost - 1e-6)
            fail_msg("the cost falls from %.9g to %.9g in: %s", cost, other, text);
    }
    return true;
}

static void check_systems(Arena *arena, bool kinks) {
    int good = 0;
    for (int seed = 0; seed < SYSTEMS; seed++) {
        const ArenaMark mark = arena_mark(arena);
        Random random = {(uint64_t)seed};
        good += check_system(arena, random_system(arena, &random, kinks), &random);
        arena_rewind(arena, mark);
    }
    assert_in_range(good, SYSTEMS * 9 / 10, SYSTEMS); /* a few start beyond their limit */
}

static void smooth_systems(void **state) {
    check_systems(*state, false);
}

static void systems_with_kinks(void **state) {
    check_systems(*state, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(smooth_systems), ARENA_TEST(systems_with_kinks)};
    return RUN_TESTS(tests);
}
