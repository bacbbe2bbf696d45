/* Implicit steps: their order, their sparse algebra, their derivatives, and Newton's method from poor starts.
 */
#include "integrate/stages.h"
#include "integrate/stepper.h"
#include "model/binding.h"
#include "support.h"

static const IntegratorType *const RULES[] = {&INTEGRATORS[INTEGRATOR_BACKWARD_EULER],
                                              &INTEGRATORS[INTEGRATOR_TRAPEZOID], &HERMITE_SIMPSON_INTEGRATOR,
                                              &INTEGRATORS[INTEGRATOR_RADAU]};

static Ode bind(Arena *arena, const char *text, int order) {
    const System *system = support_system(arena, text);
    Binding binding = binding_create(arena, system, NULL, order, NULL);
    for (int i = system->first_control; i < system->first_setting; i++)
        binding.symbols[i] = binding_add_variable(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    Node cost;
    binding_import(&binding, &system->running_cost, 1, &cost);
    return (Ode){binding_dynamics(&binding, &cost, 1), system->spec.state_count, system->first_setting,
                 false};
}

/* A ring, whose elimination makes fill; a state that stands still; and one that nothing else needs. */
static const char *ring(Arena *arena) {
    enum { CELLS = 13 };
    const char *text =
        "state still; state alone; control u; control w; rate still: 0; rate alone: w - alone^3; "
        "running: x0*x5*u + alone^2; horizon 1";
    for (int i = 0; i < CELLS; i++)
        text = arena_printf(arena,
                            "%s; state x%d; rate x%d: 30*(x%d - 2*x%d + x%d) - still*x%d^3 + u*sin(t + x%d)",
                            text, i, i, (i + 1) % CELLS, i, (i + CELLS - 1) % CELLS, i, (i + 4) % CELLS);
    return text;
}

/* From the same state at t = 0 in every lane, each with its own duration. */
static Rows run(Arena *arena, Stepper stepper, int states, const double *start,
                const double durations[LANE_BLOCK]) {
    Rows inputs = rows_create(arena, stepper.map->shape.inputs, LANE_BLOCK),
         outputs = rows_create(arena, stepper.map->outputs, LANE_BLOCK);
    for (int i = 0; i < states; i++)
        row_fill(inputs[i], LANE_BLOCK, start[i]);
    memcpy(inputs[stepper.map->shape.inputs - 1], durations, LANE_BLOCK * sizeof(double));
    stepper_run(stepper, inputs, outputs, LANE_BLOCK);
    return outputs;
}

static void each_rule_has_its_order(void **state) {
    const Ode ode = bind(*state, "state x; rate x: x*cos(t); running: x*cos(t); horizon 1", 1);
    for (int r = 0; r < COUNT_OF(RULES); r++) {
        double errors[2];
        for (int i = 0; i < 2; i++) {
            const Substep substep = {(RULES[r]->order < 4 ? 200 : 30) << i, NAN};
            Rows end = run(*state, stepper_create(*state, ode, RULES[r], substep), 1, (double[]){1},
                           (double[LANE_BLOCK]){2});
            errors[i] = end[0][0] - exp(sin(2));
            assert_close(end[1][0], end[0][0] - 1, 1e-12);
            assert_close(end[0][1], 1, 0); /* a step of no length */
        }
        assert_close(log2(errors[0] / errors[1]), RULES[r]->order, 0.03);
    }
}

/* The Newton matrix of one lane, dense and in the order of the stages. */
static double *plain_matrix(Arena *arena, const Stages *stages, int lane) {
    const Map *field = stages->ode.field;
    const int n = stages->ode.states, size = stages->rule.stages * n;
    double *matrix = NEW(arena, double, (size * size));
    for (int p = 0; p < stages->rule.stages; p++) {
        for (int q = 0; q < stages->rule.stages; q++)
            for (int i = 0; i < n; i++)
                matrix[(p * n + i) * size + q * n + i] = stages->rule.w[p][q];
        for (int i = 0; i < field->jacobian.count; i++) {
            const Entry entry = field->jacobian.items[i];
            if (entry.row < n && entry.column < n)
                matrix[(p * n + entry.row) * size + p * n + entry.column] -=
                    stages->h[lane] * stages->results[p][field->outputs + i][lane];
        }
    }
    return matrix;
}

static void sparse_factors_invert_the_dense_matrix(void **state) {
    const Ode ode = bind(*state, ring(*state), 1);
    Rows inputs =
        support_random_rows(*state, ode.field->shape.inputs + 1, LANE_BLOCK, 0.1, 0.9, &(Random){1});
    for (int r = 0; r < COUNT_OF(RULES); r++) {
        Stages *stages = stages_create(*state, ode, RULES[r]->coefficients, (Substep){1, NAN}, 0);
        const int size = stages->rule.stages * ode.states;
        Rows inverse = rows_create(*state, size * size, LANE_BLOCK);
        stages_load(stages, inputs, 0, LANE_BLOCK);
        stages_solve(stages, 0);
        stages_run(stages, ode.field->differentiate);
        stages->kernels->factor(stages);
        stages->kernels->invert(stages, inverse, 0);
        for (int lane = 0; lane < LANE_BLOCK; lane++) {
            const double *matrix = plain_matrix(*state, stages, lane);
            for (int i = 0; i < size * size; i++) {
                double product = 0;
                for (int k = 0; k < size; k++)
                    product += matrix[i / size * size + k] * inverse[k * size + i % size][lane];
                assert_close(product, i / size == i % size, 1e-12);
            }
        }
    }
}

static void derivatives_are_exact_and_keep_their_zeros(void **state) {
    for (int r = 0; r < COUNT_OF(RULES); r++)
        for (int order = 1; order <= 2; order++) {
            const Ode ode = bind(*state, ring(*state), order);
            const Map *step = stepper_create(*state, ode, RULES[r], (Substep){1 + r % 2 * 2, NAN}).map;
            support_check_derivatives(*state, step, 0.1, 0.9);
            const Entry *entries = step->jacobian.items;
            assert_true(entries[0].constant == 1 && entries[1].row == 1 && entries[3].row == 2);
            /* The ring with `still` and u, and `alone` with w. */
            assert_int_equal(step->hessian.count, order == 2 ? 15 * 16 / 2 + 3 : 0);
        }
}

static const char ROBERTSON[] = "state a; state b; state c; rate a: -0.04*a + 1e4*b*c; "
                                "rate b: 0.04*a - 1e4*b*c - 3e7*b^2; rate c: 3e7*b^2; horizon 1";

static void robertson_is_solved_from_its_start(void **state) {
    const Ode ode = bind(*state, ROBERTSON, 1);
    const double start[] = {1, 0, 0}, times[LANE_BLOCK] = {0.001, 0.1, 1, 10, 100, 1e3, 1e4, 1e5};
    const Stepper fine = stepper_create(*state, ode, &ADAPTIVE_RADAU_INTEGRATOR, (Substep){1, NAN});
    *fine.control = (ErrorControl){1e-9, .least_steps = 1, .most_steps = 1000};
    fine.control->scales = (double[]){1, 1e-5, 1, 1};
    Rows exact = run(*state, fine, 3, start, times);
    assert_close(exact[0][7], 0.01786592, 1e-8);
    Rows once = run(*state, stepper_create(*state, ode, &INTEGRATORS[INTEGRATOR_RADAU], (Substep){1, NAN}), 3,
                    start, times);
    /* The solution that grows out of a short step, by dense Newton's method over 1,000 lengths. It is the
     * right one even where the step is far too long to be accurate. */
    const double expected[] = {0.99996000157, 0.99607775335, 0.96645971099, 0.84110437105,
                               0.60928422626, 0.30176090152, -0.12893177486};
    for (int k = 0; k < COUNT_OF(expected); k++)
        assert_close(once[0][k], expected[k], 1e-9);
}

static void only_a_lane_without_a_solution_is_undefined(void **state) {
    const Ode ode = bind(*state, "state x; rate x: x^2; horizon 1", 1);
    const double h[LANE_BLOCK] = {0.1, 0.3, 0.24, 5, 0.2, NAN};
    Rows end = run(*state, stepper_create(*state, ode, RULES[0], (Substep){1, NAN}), 1, (double[]){1}, h);
    for (int k = 0; k < LANE_BLOCK; k++)
        if (h[k] < 0.25)
            assert_close(end[0][k], 2 / (1 + sqrt(1 - 4 * h[k])), 1e-12);
        else
            assert_true(isnan(end[0][k]));
}

static void a_tank_fills_from_empty(void **state) {
    const Ode ode = bind(*state, "state x; rate x: 1 - sqrt(x); horizon 1", 1);
    Rows end = run(*state, stepper_create(*state, ode, RULES[3], (Substep){4, NAN}), 1, (double[]){0},
                   (double[LANE_BLOCK]){100});
    assert_close(end[0][0], 1, 1e-4);
}

/* The field's own tapes have no monitor here, so it is the step that must ask. */
static void a_stopped_step_gives_nan(void **state) {
    atomic_bool cancelled = false;
    Ode ode = bind(*state, "state x; rate x: -x; horizon 1", 1);
    Map field = *ode.field;
    field.monitor = &(Monitor){.cancelled = &cancelled};
    ode.field = &field;
    const Stepper stepper = stepper_create(*state, ode, RULES[3], (Substep){20, NAN});
    assert_close(run(*state, stepper, 1, (double[]){1}, (double[LANE_BLOCK]){1})[0][0], exp(-1), 1e-9);
    cancelled = true;
    assert_true(isnan(run(*state, stepper, 1, (double[]){1}, (double[LANE_BLOCK]){1})[0][0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_rule_has_its_order),
        ARENA_TEST(sparse_factors_invert_the_dense_matrix),
        ARENA_TEST(derivatives_are_exact_and_keep_their_zeros),
        ARENA_TEST(robertson_is_solved_from_its_start),
        ARENA_TEST(only_a_lane_without_a_solution_is_undefined),
        ARENA_TEST(a_tank_fills_from_empty),
        ARENA_TEST(a_stopped_step_gives_nan),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
