#include "indirect/linear_quadratic.h"

#include "base/numbers.h"
#include "model/binding.h"

enum { LINEAR = 1, QUADRATIC = 2, HIGHER = 3 }; /* HIGHER also stands for what is no polynomial */

/* A graph has already turned differences and whole powers into sums and products. */
static int degree_of(Operation operation, const int *degrees) {
    const int a = operation.a == NO_NODE ? 0 : degrees[operation.a],
              b = operation.b == NO_NODE ? 0 : degrees[operation.b];
    if (a + b == 0)
        return 0;
    switch (operation.op) {
    case OP_ADD:
        return max_int(a, b);
    case OP_MUL:
        return min_int(a + b, HIGHER);
    case OP_DIV:
        return b == 0 ? a : HIGHER;
    default:
        return HIGHER;
    }
}

/* Of every node, as a polynomial in the variables from `first` to `end`. */
static void find_degrees(const Graph *graph, int first, int end, int *degrees) {
    for (Node i = 0; i < graph->nodes.count; i++) {
        const Operation operation = graph_at(graph, i);
        degrees[i] = operation.op == OP_INPUT ? operation.first_input >= first && operation.first_input < end
                                              : degree_of(operation, degrees);
    }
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
    Node *rates = NEW(arena, Node, n), costs[] = {system->running_cost, system->terminal_cost};
    if (model_uses_equations(scenario->model))
        binding_import(&binding, system->dynamics, n, rates);
    binding_import(&binding, costs, COUNT_OF(costs), costs);
    int *degrees = RESERVE(arena, int, binding.graph->nodes.count);
    find_degrees(binding.graph, 0, all, degrees);
    for (int i = 0; i < n; i++)
        if (degrees[rates[i]] > LINEAR)
            return arena_printf(arena, "the nonlinear equation for '%s'", system->spec.states[i].name);
    if (degrees[costs[0]] > QUADRATIC)
        return "a running cost that is not quadratic";
    if (degrees[costs[1]] > QUADRATIC)
        return "a terminal cost that is not quadratic";
    for (int i = 0; i < all; i++) {
        const char *name = system_variable(system, i)->name;
        if (isfinite(scenario->min[i]) || isfinite(scenario->max[i]))
            return arena_printf(arena, "bounds, which '%s' has", name);
        if (i < n || system->spec.discrete)
            continue;
        find_degrees(binding.graph, i, i + 1, degrees);
        if (degrees[costs[0]] < QUADRATIC)
            return arena_printf(arena, "a running cost without the square of '%s'", name);
    }
    return NULL;
}
