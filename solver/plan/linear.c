#include "plan/linear.h"

#include "base/numbers.h"
#include "model/binding.h"

enum { LINEAR = 1, QUADRATIC = 2, HIGHER = 3 }; /* HIGHER also stands for what is no polynomial */

static int degree_of(const Graph *graph, Operation operation, const int *degrees) {
    const int a = operation.a == NO_NODE ? 0 : degrees[operation.a],
              b = operation.b == NO_NODE ? 0 : degrees[operation.b];
    if (a + b == 0)
        return 0;
    switch (operation.op) {
    case OP_ADD:
    case OP_SUB:
    case OP_NEG:
        return max_int(a, b);
    case OP_MUL:
        return min_int(a + b, HIGHER);
    case OP_DIV:
        return b == 0 ? a : HIGHER;
    case OP_POW: {
        const Operation power = graph_at(graph, operation.b);
        return power.op == OP_CONSTANT && power.value == 2 ? min_int(2 * a, HIGHER) : HIGHER;
    }
    default:
        return HIGHER;
    }
}

/* Of a node of the system's graph, as a polynomial in the binding's variables from `first` to `end`. */
static int degree_in(const Binding *binding, Node node, int first, int end) {
    const Graph *graph = binding->graph;
    binding_import(binding, &node, 1, &node);
    int *degrees = NEW(graph->arena, int, node + 1);
    for (Node i = 0; i <= node; i++) {
        const Operation operation = graph_at(graph, i);
        degrees[i] = operation.op == OP_INPUT ? operation.first_input >= first && operation.first_input < end
                                              : degree_of(graph, operation, degrees);
    }
    return degrees[node];
}

static bool is_affine(const Network *network) {
    bool affine = true;
    for (int i = 0; i < network->layer_count; i++)
        affine &= network->layers[i].activation == ACTIVATION_NONE;
    for (int i = 0; network->asinh_scale && i < network->state_count; i++)
        affine &= isnan(network->asinh_scale[i]) != 0;
    return affine;
}

/* The settings are folded in, so a term that a parameter switches off does not count. */
static Binding bind(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    Binding binding = binding_create(arena, system, scenario->model, 0, NULL);
    for (int i = 0; i < system->spec.control_count; i++)
        binding.symbols[system->first_control + i] = binding_add_variable(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    binding_add_settings(&binding, scenario, LANE_BLOCK, NEW(arena, double *, system->setting_count));
    return binding;
}

const char *linear_quadratic_objection(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    const Binding binding = bind(arena, scenario);
    const int n = system->spec.state_count, all = binding.shape.variables;
    if (binding.network && !is_affine(binding.network))
        return "a nonlinear network";
    for (int i = 0; model_uses_equations(scenario->model) && i < n; i++)
        if (degree_in(&binding, system->dynamics[i], 0, all) > LINEAR)
            return arena_printf(arena, "the nonlinear equation for '%s'", system->spec.states[i].name);
    if (degree_in(&binding, system->running_cost, 0, all) > QUADRATIC)
        return "a running cost that is not quadratic";
    if (degree_in(&binding, system->terminal_cost, 0, all) > QUADRATIC)
        return "a terminal cost that is not quadratic";
    for (int i = 0; i < all; i++) {
        const char *name = system_variable(system, i)->name;
        if (isfinite(scenario->min[i]) || isfinite(scenario->max[i]))
            return arena_printf(arena, "bounds, which '%s' has", name);
        if (i >= n && !system->spec.discrete &&
            degree_in(&binding, system->running_cost, i, i + 1) < QUADRATIC)
            return arena_printf(arena, "a running cost without the square of '%s'", name);
    }
    return NULL;
}
