/* The short cuts for stacked scenarios, against the plain ways. */
#include "linear/newton.h"
#include "linear/tied_riccati.h"
#include "scenarios/stack.h"
#include "support.h"
#include "transcribe/builder.h"

enum { SCENARIOS = 9, STEPS = 7 };

/* v has a free start, u has a memory, and y and w have nothing to do with the rest. */
static const char SYSTEM[] =
    "state x initial=0.5 final=1; state v; state y initial=0; control u rate=3; control w; "
    "parameter a=2; rate x: v; rate v: u*x - a*sin(x); rate y: w - a*y^2; "
    "running: u^2 + x*v + y*w - w^2; terminal: v^2; path: x*u <= 2; horizon 1";

static Shooting *stack_of(Arena *arena, int shared_steps, Discretization discretization) {
    Scenario request = support_scenario(arena, SYSTEM);
    request.steps = STEPS;
    const ScenarioSet set = {NEW(arena, Branch, SCENARIOS), SCENARIOS, shared_steps};
    for (int i = 0; i < SCENARIOS; i++) {
        const Signal own = {COPY(arena, double, &(double){1 + 0.2 * i}, 1), .count = 1};
        set.branches[i] = (Branch){request.system, NULL, COPY(arena, Signal, &own, 1), 1 + i};
    }
    Stack *stack = NEW(arena, Stack, 1);
    assert_true(stack_create(arena, &set, &request, discretization.hold, stack, &(Error){0}));
    return builder_create(arena, &stack->scenario, discretization, NULL);
}

/* Rows with no range get next to no curvature, as in the solvers. Returns whether the system is convex. */
static bool compare_steps(Arena *arena, Program *program, const Elasticity *elasticity, double damping,
                          Random *random) {
    Nlp *nlp = nlp_create(arena, program, elasticity);
    const int n = nlp->variable_count, m = nlp->constraint_count;
    Rows w = support_random_rows(arena, 3, n, 0.5, 1, random), steps = rows_create(arena, 2, n),
         multipliers = support_random_rows(arena, 1, m, -0.3, 0.3, random),
         changes = rows_create(arena, 3, m);
    double *residual = w[1], *curvature = w[2], *constraints = changes[2];
    for (int i = 0; i < n; i++) {
        const bool free = nlp->lower[i] < nlp->upper[i], idle = i >= program->first_value &&
                                                                nlp->lower[i] == -INFINITY &&
                                                                nlp->upper[i] == INFINITY;
        curvature[i] = idle ? 1e-13 : free ? damping * curvature[i] : FIXED_CURVATURE;
        residual[i] *= free && !idle;
    }
    nlp_differentiate(nlp, w[0], 1, multipliers[0], constraints);
    const Ties ties = program->ties;
    bool convex[2];
    for (int plain = 0; plain < 2; plain++) {
        program->ties = plain ? (Ties){0} : ties;
        Newton *newton = newton_create(arena, nlp);
        if ((convex[plain] = newton_factor(newton, curvature, 1e-5)))
            newton_solve(newton, residual, constraints, steps[plain], changes[plain]);
    }
    program->ties = ties;
    assert_true(convex[0] == convex[1]);
    for (int i = 0; i < program->first_value; i++)
        assert_close(steps[0][i], steps[1][i], 1e-6);
    for (int i = 0; i < m; i++)
        assert_close(changes[0][i], changes[1][i], 1e-5);
    return convex[0];
}

static void newton_steps_part_by_part_are_those_of_the_whole(void **state) {
    Random random = {1};
    int convex = 0, tried = 0;
    for (int shared = 1; shared < STEPS; shared += 5)
        for (Hold hold = HOLD_ZERO; hold <= HOLD_LINEAR; hold++) {
            Program *program = stack_of(*state, shared, (Discretization){.hold = hold})->program;
            const Riccati *problem =
                riccati_create_problem(*state, program->states, program->controls, STEPS, true);
            assert_non_null(tied_riccati_create(*state, problem, program));
            assert_true(compare_steps(*state, program, &(Elasticity){0, 1}, 10, &random));
            for (int power = 1; power >= -5; power -= 3, tried++)
                convex += compare_steps(*state, program, NULL, pow(10, power), &random);
        }
    assert_in_range(convex, 4, tried - 1);
}

static void an_implicit_step_has_its_derivatives_part_by_part(void **state) {
    const Discretization radau = {&INTEGRATORS[INTEGRATOR_RADAU], .substeps = 2};
    support_check_derivatives(*state, stack_of(*state, 1, radau)->piece_step, 0.2, 0.8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(newton_steps_part_by_part_are_those_of_the_whole),
        ARENA_TEST(an_implicit_step_has_its_derivatives_part_by_part),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
