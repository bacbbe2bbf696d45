#include "base/footprint.h"
#include "integrate/stepper.h"
#include "model/binding.h"
#include "simulation/point.h"
#include "support.h"

static const char MIXED[] =
    "state x initial=1; state v initial=0; state w initial=0; control u; rate x: v + 2*w - 3*u + t + x + x*v "
    "+ "
    "v*w*u + x*t; rate v: -sin(x)*v^2 + u*cos(t) + atan2(x, w) + max(x, v); rate w: x^v/sqrt(w) - tanh(u); "
    "horizon 2";

static Ode bind(Arena *arena, const System *system, const Model *model, const Monitor *monitor) {
    Binding binding = binding_create(arena, system, model, 1, monitor);
    binding.symbols[system->first_control] = binding_add_data(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    return (Ode){binding_dynamics(&binding, NULL, 0), 3, 4, false};
}

static void check_against_lanes(Arena *arena, Kernel kernel, int inputs, int outputs) {
    const Rows given = support_random_rows(arena, inputs, LANE_BLOCK, 0.2, 0.5, &(Random){3}),
               expected = rows_create(arena, outputs, LANE_BLOCK);
    kernel_run(kernel, given, expected, LANE_BLOCK);
    const PointKernel *point = point_create(arena, kernel, inputs, outputs);
    assert_true(point->cost > 0);
    for (int k = 0; k < LANE_BLOCK; k++) {
        for (int i = 0; i < inputs; i++)
            point->inputs[i] = given[i][k];
        point_run(point);
        for (int i = 0; i < outputs; i++)
            assert_close(point->outputs[i], expected[i][k], 1e-12);
        for (int i = 0; i < inputs; i++)
            assert_true(point->inputs[i] == given[i][k]);
    }
}

static void check_map(Arena *arena, const Map *map) {
    check_against_lanes(arena, map->evaluate, map->shape.inputs, map->outputs);
    check_against_lanes(arena, map->differentiate, map_derivative_inputs(map), map_derivative_outputs(map));
}

static void equations_and_steps_agree_with_the_lanes(void **state) {
    const Ode ode = bind(*state, support_system(*state, MIXED), NULL, NULL);
    check_map(*state, ode.field);
    check_map(*state, stepper_create(*state, ode, &INTEGRATORS[INTEGRATOR_RK4], (Substep){23, 0.1}).map);
    check_map(*state, stepper_create(*state, ode, &INTEGRATORS[INTEGRATOR_TRAPEZOID], (Substep){2, 0.1}).map);
}

static void networks_agree_with_the_lanes(void **state) {
    const System *system = support_system(*state, MIXED);
    for (Activation activation = 0; activation < ACTIVATION_COUNT; activation++) {
        Model *model = support_network(*state, system, 3 + 4 * (int)activation, activation, &(Random){1});
        check_map(*state, bind(*state, system, model, NULL).field);
        Network *bare = &model->network;
        bare->linear = bare->input_offset = bare->input_scale = bare->output_offset = bare->output_scale =
            NULL;
        check_map(*state, bind(*state, system, model, NULL).field);
    }
}

static void a_long_run_heeds_its_monitor(void **state) {
    const Ode ode = bind(*state, support_system(*state, MIXED), NULL, &OUT_OF_TIME);
    const Map *map = stepper_create(*state, ode, &INTEGRATORS[INTEGRATOR_RK4], (Substep){4096, 0.1}).map;
    const PointKernel *point = point_create(*state, map->evaluate, map->shape.inputs, map->outputs);
    row_fill(point->inputs, map->shape.inputs, 0.3);
    point_run(point);
    assert_true(isnan(point->outputs[0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(equations_and_steps_agree_with_the_lanes),
        ARENA_TEST(networks_agree_with_the_lanes),
        ARENA_TEST(a_long_run_heeds_its_monitor),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
