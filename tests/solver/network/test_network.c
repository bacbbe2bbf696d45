#include "compile/compile.h"
#include "model/binding.h"
#include "support.h"

static const char SYSTEM[] =
    "state x; state v; control u; input d=0.3; rate x: v*u; rate v: -sin(x); running: u^2*x";

/* Inputs: x, v, u, a rate, t. Outputs: two rates and the cost. */
static const Map *dynamics(Arena *arena, const System *system, const Model *model, bool rescaled) {
    Binding binding = binding_create(arena, system, model, 2, NULL);
    binding.symbols[system->first_control] = binding_add_variable(&binding);
    const Node rate = binding_add_variable(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    binding.rate = rescaled ? rate : NODE_ONE;
    Node cost;
    binding_import(&binding, &system->running_cost, 1, &cost);
    return binding_dynamics(&binding, &cost, 1);
}

static double plain_activation(Activation activation, double a) {
    const double logistic = 1 / (1 + exp(-a));
    const double values[] = {a,
                             tanh(a),
                             logistic,
                             log1p(exp(a)),
                             a * logistic,
                             a * (1 + erf(a / sqrt(2))) / 2,
                             a > 0 ? a : expm1(a),
                             fmax(a, 0)};
    return values[activation];
}

static double plain_output(const Network *network, const double *input, int output) {
    double z[4], y[16], next[16];
    for (int i = 0; i < 4; i++)
        y[i] = z[i] = (input[i] - network->input_offset[i]) / network->input_scale[i];
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
        for (int i = 0; i < layer->outputs; i++) {
            double sum = layer->bias[i];
            for (int j = 0; j < layer->inputs; j++)
                sum += layer->weights[i * layer->inputs + j] * y[j];
            next[i] = plain_activation(layer->activation, sum);
        }
        memcpy(y, next, (size_t)layer->outputs * sizeof *y);
    }
    for (int j = 0; j < 4; j++)
        y[output] += network->linear[output * 4 + j] * z[j];
    return network->output_offset[output] + network->output_scale[output] * y[output];
}

static void every_activation_matches_a_plain_network(void **state) {
    const System *system = support_system(*state, SYSTEM);
    Random random = {3};
    for (int activation = 0; activation < ACTIVATION_COUNT; activation++) {
        const Model *model = support_network(*state, system, 11, (Activation)activation, &random);
        const Map *map = dynamics(*state, system, model, false);
        Rows inputs = support_random_rows(*state, 5, 2 * TILE, -3, 3, &random),
             rates = rows_create(*state, 3, 2 * TILE);
        kernel_run(map->evaluate, inputs, rates, 2 * TILE);
        for (int k = 0; k < 2 * TILE; k++)
            for (int i = 0; i < 2; i++) {
                const double input[] = {inputs[0][k], inputs[1][k], inputs[2][k], 0.3};
                assert_close(rates[i][k], plain_output(&model->network, input, i), 1e-13);
            }
        support_check_derivatives(*state, map, -2, 2);
    }
}

static void a_residual_network_with_asinh_adds_to_the_equations_by_name(void **state) {
    const System *system = support_system(*state, SYSTEM);
    Random random = {4};
    Model *model = support_network(*state, system, 7, ACTIVATION_TANH, &random);
    model->network.residual = true;
    model->network.states = (const char *[]){"v", "x"};
    model->network.asinh_scale = (double[]){0.5, NAN};
    assert_true(model_check(model, system, &(Error){0}));
    const Map *map = dynamics(*state, system, model, true);
    Rows in = support_random_rows(*state, 5, LANE_BLOCK, -2, 2, &random),
         rates = rows_create(*state, 3, LANE_BLOCK);
    kernel_run(map->evaluate, in, rates, LANE_BLOCK);
    const double x = in[0][0], v = in[1][0], u = in[2][0], rate = in[3][0],
                 input[] = {asinh(v / 0.5), x, u, 0.3};
    assert_close(rates[0][0], rate * (v * u + plain_output(&model->network, input, 1)), 1e-13);
    assert_close(rates[1][0], rate * (-sin(x) + hypot(v, 0.5) * plain_output(&model->network, input, 0)),
                 1e-13);
    assert_close(rates[2][0], rate * u * u * x, 1e-13);
    support_check_derivatives(*state, map, -2, 2);
}

/* The last of three rows is an output, which the system has as expressions and a fit as a call. */
static void an_output_is_the_same_expanded_or_called(void **state) {
    SystemSpec spec = *support_system(*state, "state x; state v; control u")->written;
    spec.outputs = &(NamedText){"y", NULL};
    spec.output_count = 1;
    const System *bare = system_compile(*state, &spec, &(Error){0});
    Random random = {6};
    for (int activation = 0; activation <= ACTIVATION_COUNT; activation++) {
        Model *model = support_network(*state, support_system(*state, "state x; state v; state u"), 5,
                                       (Activation)(activation % ACTIVATION_COUNT), &random);
        Network *network = &model->network;
        network->controls = &network->states[2];
        network->outputs = &spec.outputs->name;
        network->state_count = 2;
        network->control_count = network->output_count = 1;
        network->layer_count *= activation < ACTIVATION_COUNT; /* at last, a linear model */
        assert_true(network_check(network, &(Error){0}));
        const System *system = system_with_network(*state, bare, network, &(Error){0});
        assert_true(model_check(model, system, &(Error){0}));
        Binding binding = binding_create(*state, system, model, 2, NULL);
        binding.symbols[system->first_control] = binding_add_variable(&binding);
        const Map *maps[] = {binding_compile(&binding, system->outputs, 1),
                             binding_sensors(&binding, system->outputs, system_outputs(system))};
        Rows inputs = support_random_rows(*state, 3, TILE, -3, 3, &random),
             values = rows_create(*state, 2, TILE);
        for (int i = 0; i < 2; i++) {
            kernel_run(maps[i]->evaluate, inputs, values + i, TILE);
            support_check_derivatives(*state, maps[i], -2, 2);
        }
        for (int k = 0; k < TILE; k++)
            assert_close(values[0][k], values[1][k], 1e-12);
    }
}

static void networks_that_do_not_fit_are_refused(void **state) {
    const System *system = support_system(*state, SYSTEM);
    Random random = {5};
    Error error;
    Model *model = support_network(*state, system, 7, ACTIVATION_TANH, &random);
    assert_true(network_check(&model->network, &error));
    model->network.controls[0] = "U";
    assert_false(model_check(model, system, &error));
    assert_string_equal(error.path, "/model/controls/0");
    model->network.layers[1].inputs = 6;
    assert_false(network_check(&model->network, &error));
    assert_string_equal(error.path, "/layers/1/weights");
    assert_false(model_check(NULL, support_system(*state, "state x"), &error));
    assert_string_equal(error.path, "/system/dynamics");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_activation_matches_a_plain_network),
        ARENA_TEST(a_residual_network_with_asinh_adds_to_the_equations_by_name),
        ARENA_TEST(an_output_is_the_same_expanded_or_called),
        ARENA_TEST(networks_that_do_not_fit_are_refused),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
