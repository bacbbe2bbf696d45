/* Systems and networks for tests. */
#include <stdlib.h>

#include "compile/compile.h"
#include "support.h"

enum { ROOM = 256 };

static double option(const char *statement, const char *key, double fallback) {
    const char *found = strstr(statement, key);
    return found ? strtod(found + strlen(key), NULL) : fallback;
}

static void read_statement(Arena *arena, SystemSpec *spec, const char *statement) {
    const char *second = statement + strcspn(statement, " :");
    second += *second == ' ';
    const char *name = arena_printf(arena, "%.*s", (int)strcspn(second, " :="), second);
    const char *colon = strchr(statement, ':'), *text = colon ? colon + 2 : NULL;
    const double guess = option(statement, "guess=", NAN);
    const Variable variable = {name,
                               option(statement, "min=", -INFINITY),
                               option(statement, "max=", INFINITY),
                               option(statement, "initial=", NAN),
                               option(statement, "final=", NAN),
                               {guess, guess},
                               option(statement, " penalty=", 0),
                               option(statement, "target_price=", 0),
                               .max_rate = option(statement, "rate=", 0)};
    const NamedValue value = {name, option(statement, "=", NAN)};
    const double fixed = option(statement, "horizon ", 0);
#define IS(keyword) (strncmp(statement, keyword, strlen(keyword)) == 0)
    if (IS("state "))
        spec->states[spec->state_count++] = variable;
    else if (IS("control "))
        spec->controls[spec->control_count++] = variable;
    else if (IS("algebraic "))
        spec->algebraic[spec->algebraic_count++] = variable;
    else if (IS("equation:"))
        spec->equations[spec->equation_count++] = text;
    else if (IS("parameter "))
        spec->parameters[spec->parameter_count++] = value;
    else if (IS("input "))
        spec->inputs[spec->input_count++] = value;
    else if (IS("define "))
        spec->definitions[spec->definition_count++] = (NamedText){name, text};
    else if (IS("rate "))
        spec->dynamics[spec->dynamics_count++] = (NamedText){name, text};
    else if (IS("output "))
        spec->outputs[spec->output_count++] = (NamedText){name, text};
    else if (IS("running:"))
        spec->running_cost = text;
    else if (IS("terminal:"))
        spec->terminal_cost = text;
    else if (IS("path:"))
        spec->constraints[spec->constraint_count++] = text;
    else if (IS("end:"))
        spec->terminal_constraints[spec->terminal_constraint_count++] = text;
    else if (IS("horizon "))
        spec->horizon =
            fixed != 0 ? (Horizon){fixed, fixed, NAN} : (Horizon){variable.min, variable.max, guess};
    else if (IS("discrete"))
        spec->discrete = true;
    else
        fail_msg("unknown statement '%s'", statement);
}

SystemSpec support_spec(Arena *arena, const char *text) {
    SystemSpec spec = {.name = "test",
                       .states = NEW(arena, Variable, ROOM),
                       .controls = NEW(arena, Variable, ROOM),
                       .algebraic = NEW(arena, Variable, ROOM),
                       .equations = NEW(arena, const char *, ROOM),
                       .parameters = NEW(arena, NamedValue, ROOM),
                       .inputs = NEW(arena, NamedValue, ROOM),
                       .definitions = NEW(arena, NamedText, ROOM),
                       .dynamics = NEW(arena, NamedText, ROOM),
                       .outputs = NEW(arena, NamedText, ROOM),
                       .constraints = NEW(arena, const char *, ROOM),
                       .terminal_constraints = NEW(arena, const char *, ROOM),
                       .horizon = {NAN, NAN, NAN}};
    char *rest = arena_printf(arena, "%s", text);
    for (char *statement; (statement = strsep(&rest, ";\n"));)
        if (*(statement += strspn(statement, " ")))
            read_statement(arena, &spec, statement);
    return spec;
}

System *support_system(Arena *arena, const char *text) {
    Error error;
    const SystemSpec spec = support_spec(arena, text);
    System *system = system_compile(arena, &spec, &error);
    if (!system)
        fail_msg("%s: %s", error.path, error.message);
    return system;
}

static const char **list_names(Arena *arena, Names names) {
    const char **list = NEW(arena, const char *, names.count);
    for (int i = 0; i < names.count; i++)
        list[i] = names_at(names, i);
    return list;
}

static double *numbers(Arena *arena, int count, double low, double high, Random *random) {
    return support_random_rows(arena, 1, count, low, high, random)[0];
}

Model *support_network(Arena *arena, const System *system, int width, Activation activation, Random *random) {
    const SystemSpec *spec = &system->spec;
    const int n = spec->state_count, inputs = n + spec->control_count + spec->input_count;
    Model *model = NEW(arena, Model, 1);
    model->kind = MODEL_NEURAL;
    model->network = (Network){.states = list_names(arena, system_states(system)),
                               .controls = list_names(arena, system_controls(system)),
                               .inputs = list_names(arena, NAMES(spec->inputs, spec->input_count)),
                               .state_count = n,
                               .control_count = spec->control_count,
                               .input_count = spec->input_count,
                               .layers = NEW(arena, Layer, 3),
                               .layer_count = 3};
    Network *network = &model->network;
    network->linear = numbers(arena, n * inputs, -0.5, 0.5, random);
    network->input_offset = numbers(arena, inputs, -0.5, 0.5, random);
    network->input_scale = numbers(arena, inputs, 0.5, 2, random);
    network->output_offset = numbers(arena, n, -0.5, 0.5, random);
    network->output_scale = numbers(arena, n, 0.5, 2, random);
    for (int i = 0; i < 3; i++) {
        Layer *layer = &network->layers[i];
        *layer = (Layer){.outputs = i < 2 ? width : n,
                         .inputs = i > 0 ? width : inputs,
                         .activation = i < 2 ? activation : ACTIVATION_NONE};
        const double size = 1.5 / sqrt(layer->inputs);
        layer->weights = numbers(arena, layer->outputs * layer->inputs, -size, size, random);
        layer->bias = numbers(arena, layer->outputs, -0.5, 0.5, random);
    }
    return model;
}

Scenario support_scenario(Arena *arena, const char *text) {
    Scenario scenario;
    assert_true(scenario_init(arena, support_system(arena, text), NULL, &scenario, &(Error){0}));
    return scenario;
}

Plan support_plan(Arena *arena, const PlanRequest *request, const Monitor *monitor) {
    Plan plan;
    Error error;
    if (!plan_solve(arena, request, monitor, &plan, &error))
        fail_msg("%s: %s", error.path, error.message);
    return plan;
}
