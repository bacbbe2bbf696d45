#include "scenarios/stack.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "rewrite/rewrite.h"

typedef LIST(Constraint) ConstraintList;

typedef struct {
    Arena *arena;
    const ScenarioSet *set;
    const Scenario *request;
    Stack *stack;
    System *system;
    StackedSettings settings;
    ConstraintList path, end;
    LIST(CallArgument) arguments;
} Stacking;

StackedName stack_read_name(const char *name) {
    static const char MARK[] = " in scenarios[";
    const char *mark = strstr(name, MARK);
    return mark ? (StackedName){(int)(mark - name), (int)strtol(mark + strlen(MARK), NULL, 10)}
                : (StackedName){(int)strlen(name), -1};
}

void stack_follow(const Stack *stack, const Scenario *request, Scenario *stacked) {
    const System *system = stacked->system;
    for (int i = 0; i < system->first_setting; i++) {
        const int original = stack_original(stack, i);
        stacked->min[i] = request->min[original];
        stacked->max[i] = request->max[original];
        if (i < system->first_control) {
            stacked->initial[i] = request->initial[original];
            stacked->final[i] = request->final[original];
        } else {
            stacked->applied[i - system->first_control] = request->applied[original - stack->states];
        }
    }
}

/* Where a scenario has one of the request's states and controls. */
static int place_of(const Stack *stack, int scenario, int variable) {
    return variable < stack->states
               ? scenario * stack->states + variable
               : stack->count * stack->states + scenario % stack->control_sets * stack->controls + variable -
                     stack->states;
}

static void add_variables(const Stacking *stacking, int scenario, double weight) {
    const Stack *stack = stacking->stack;
    const Scenario *request = stacking->request, *stacked = &stack->scenario;
    const SystemSpec *spec = &stacking->system->spec;
    for (int i = 0; i < request->system->first_setting; i++) {
        const int place = place_of(stack, scenario, i);
        const bool is_state = i < stack->states;
        Variable variable = *system_variable(stacking->set->branches[scenario].system, i),
                 *own = is_state ? &spec->states[place] : &spec->controls[place - spec->state_count];
        if (!is_state && stack->control_sets == 1) {
            own->read_at_end |= variable.read_at_end;
        } else {
            variable.name = stacked_name(stacking->arena, variable.name, scenario);
            variable.penalty *= weight;
            variable.move_penalty *= weight;
            *own = variable;
        }
        if (request->min_series) {
            stacked->min_series[place] = request->min_series[i];
            stacked->max_series[place] = request->max_series[i];
        }
        if (is_state)
            stacked->final_penalty[place] = weight * request->final_penalty[i];
        if (is_state && request->derived)
            stacked->derived[place] = request->derived[i];
    }
}

/* What each symbol of a scenario's system is in the stack. */
static Node *map_symbols(const Stacking *stacking, int scenario) {
    const Branch *branch = &stacking->set->branches[scenario];
    const System *own = branch->system, *system = stacking->system;
    Node *symbols = RESERVE(stacking->arena, Node, own->symbol_count);
    for (int i = 0; i < own->first_setting; i++)
        symbols[i] = system->states[place_of(stacking->stack, scenario, i)];
    for (int i = 0; i < own->setting_count; i++) {
        const int place = stacking->settings.places[scenario][i];
        symbols[own->first_setting + i] = place == FOLDED
                                              ? graph_constant(system->graph, *branch->settings[i].values)
                                              : graph_input(system->graph, system->first_setting + place);
    }
    symbols[own->time_symbol] = graph_input(system->graph, system->time_symbol);
    for (int i = 0; i < own->initial_count; i++) /* an input that is there counts as used */
        symbols[system_initial_symbol(own, i)] =
            system_uses_initial(own, i)
                ? graph_input(system->graph,
                              system_initial_symbol(system, place_of(stacking->stack, scenario, i)))
                : NO_NODE;
    return symbols;
}

/* A copy of a scenario's system whose expressions are nodes of the stack's graph. */
static System import_system(const Stacking *stacking, int scenario) {
    System copy = *stacking->set->branches[scenario].system;
    if (!model_uses_equations(stacking->set->branches[scenario].model))
        copy.dynamics = NULL;
    copy.spec.output_count = scenario == 0 ? copy.spec.output_count : 0;
    const NodePlaces places = system_own_expressions(stacking->arena, &copy);
    Node *nodes = places_read(stacking->arena, places);
    graph_import(stacking->system->graph, copy.graph, nodes, places.count, map_symbols(stacking, scenario),
                 nodes);
    for (int i = 0; i < places.count; i++)
        *places.items[i] = nodes[i];
    return copy;
}

/* A limit on shared controls alone is the same in every scenario, and is listed once. */
static void add_constraints(const Stacking *stacking, int scenario, double weight, const Constraint *own,
                            int count, ConstraintList *list) {
    for (int i = 0; i < count; i++) {
        Constraint constraint = own[i];
        constraint.penalty *= weight;
        if (scenario > 0 && i < list->count && list->items[i].value == constraint.value &&
            list->items[i].min == constraint.min && list->items[i].max == constraint.max &&
            (list->items[i].penalty > 0) == (constraint.penalty > 0)) {
            list->items[i].penalty += constraint.penalty;
            continue;
        }
        constraint.text = constraint.text ? stacked_name(stacking->arena, constraint.text, scenario) : NULL;
        if (constraint.variable)
            constraint.variable = stacked_name(stacking->arena, constraint.variable, scenario);
        *PUSH(stacking->arena, *list) = constraint;
    }
}

static void add_expressions(Stacking *stacking, int scenario, double weight) {
    System *system = stacking->system;
    Graph *graph = system->graph;
    const System own = import_system(stacking, scenario);
    for (int i = 0; i < own.spec.state_count; i++) {
        const int place = place_of(stacking->stack, scenario, i);
        system->dynamics[place] = own.dynamics ? own.dynamics[i] : NODE_ZERO;
        if (system->starts)
            system->starts[place] = own.starts ? own.starts[i] : NODE_ZERO;
    }
    if (scenario == 0)
        system->outputs = own.outputs;
    system->running_cost =
        graph_add(graph, system->running_cost, graph_scale(graph, weight, own.running_cost));
    system->terminal_cost =
        graph_add(graph, system->terminal_cost, graph_scale(graph, weight, own.terminal_cost));
    for (int i = 0; i < own.argument_count; i++) { /* the stack's model has no functions to ask */
        own.arguments[i].data =
            model_argument_data(stacking->set->branches[scenario].model, &own.arguments[i]);
        *PUSH(stacking->arena, stacking->arguments) = own.arguments[i];
    }
    add_constraints(stacking, scenario, weight, own.constraints, own.spec.constraint_count, &stacking->path);
    add_constraints(stacking, scenario, weight, own.terminal_constraints, own.spec.terminal_constraint_count,
                    &stacking->end);
}

static void add_tie(Stacking *stacking, int scenario, int variable, int nodes) {
    const System *system = stacking->system;
    const int first = place_of(stacking->stack, 0, variable),
              own = place_of(stacking->stack, scenario, variable);
    *PUSH(stacking->arena, stacking->path) =
        (Constraint){arena_printf(stacking->arena, "%s == %s", system_variable(system, own)->name,
                                  system_variable(system, first)->name),
                     graph_subtract(system->graph, system->states[own], system->states[first]),
                     .first_nodes = nodes, .tie = true};
}

/* A free start is chosen before the scenario is known, unless it is only where a cycle closes. A control that
 * is not held has a value at each end of a step. */
static void add_ties(Stacking *stacking, int scenario, Hold hold) {
    const Scenario *request = stacking->request;
    for (int i = 0; i < stacking->stack->states; i++)
        if (isnan(request->initial[i]) && !scenario_start_is_derived(request, i) &&
            !request->system->spec.states[i].periodic)
            add_tie(stacking, scenario, i, 1);
    for (int i = stacking->stack->states;
         stacking->stack->control_sets > 1 && i < request->system->first_setting; i++)
        add_tie(stacking, scenario, i, stacking->set->shared_steps + (hold != HOLD_ZERO));
}

/* A scenario's network, reading and driving that scenario's copies. */
static Network rename_network(const Stacking *stacking, int scenario) {
    const Branch *branch = &stacking->set->branches[scenario];
    const Network *own = &branch->model->network;
    const System *system = stacking->system;
    const char **names = NEW(stacking->arena, const char *, network_width(own));
    for (int i = 0; i < network_width(own); i++) {
        const int symbol = network_symbol(own, branch->system, i),
                  setting = symbol - branch->system->first_setting;
        names[i] = setting < 0 ? system_variable(system, place_of(stacking->stack, scenario, symbol))->name
                               : system->settings[stacking->settings.places[scenario][setting]].name;
    }
    Network network = *own;
    network.states = names;
    network.controls = names + own->state_count;
    network.inputs = network.controls + own->control_count;
    network.residual = true;
    network.guess = NULL;
    if (!model_keeps_to_data(branch->model))
        network.data_min = network.data_max = NULL;
    return network;
}

/* NULL if no scenario has a network. */
static const Model *chain_networks(const Stacking *stacking) {
    Model *model = NULL;
    for (int i = stacking->set->count - 1; i >= 0; i--) {
        if (!model_network(stacking->set->branches[i].model))
            continue;
        const Network *next = model ? &model->network : NULL;
        model = NEW(stacking->arena, Model, 1);
        model->kind = MODEL_NEURAL;
        model->network = rename_network(stacking, i);
        model->network.next = next;
    }
    return model;
}

/* With room for every scenario, and no expressions yet. */
static void begin(Stacking *stacking) {
    Stack *stack = stacking->stack;
    const StackedSettings *settings = &stacking->settings;
    const int known = stacking->request->system->setting_count;
    Rewrite rewrite =
        rewrite_begin(stacking->arena, stacking->request,
                      (Additions){(stack->count - 1) * stack->states,
                                  (stack->control_sets - 1) * stack->controls, settings->added.count});
    int *sources = RESERVE(stacking->arena, int, known + settings->added.count);
    for (int i = 0; i < known; i++)
        sources[i] = i;
    for (int i = 0; i < settings->added.count; i++) {
        const StackedSetting *added = &settings->added.items[i];
        sources[rewrite_add_input(&rewrite, added->name, added->signal)] = added->source;
    }
    stack->sources = sources;
    stack->scenario = rewrite.scenario;
    stack->scenario.stacked = stack->count;
    System *system = stacking->system = rewrite.system;
    system->delays = settings->delays;
    system->initial_count *= stack->count;
    system->symbol_count = system_initial_symbol(system, system->initial_count);
    system->dynamics = NEW(stacking->arena, Node, system->spec.state_count);
    system->starts = system->starts ? NEW(stacking->arena, Node, system->spec.state_count) : NULL;
    system->running_cost = system->terminal_cost = NODE_ZERO;
}

bool stack_create(Arena *arena, const ScenarioSet *set, const Scenario *request, Hold hold, Stack *stack,
                  Error *error) {
    const SystemSpec *spec = &request->system->spec;
    *stack = (Stack){.count = set->count,
                     .states = spec->state_count,
                     .controls = spec->control_count,
                     .control_sets = scenarios_share_all(set, request) ? 1 : set->count};
    Stacking stacking = {arena, set, request, .stack = stack};
    if (!stack_settings(arena, set, request, stack->control_sets > 1, &stacking.settings, error))
        return false;
    begin(&stacking);
    double total = 0;
    for (int i = 0; i < set->count; i++)
        total += set->branches[i].weight;
    for (int i = 0; i < set->count; i++) {
        add_variables(&stacking, i, set->branches[i].weight / total);
        add_expressions(&stacking, i, set->branches[i].weight / total);
    }
    for (int i = 1; i < set->count; i++)
        add_ties(&stacking, i, hold);
    System *system = stacking.system;
    system->constraints = stacking.path.items;
    system->spec.constraint_count = stacking.path.count;
    system->terminal_constraints = stacking.end.items;
    system->spec.terminal_constraint_count = stacking.end.count;
    system->arguments = stacking.arguments.items;
    system->argument_count = stacking.arguments.count;
    stack->scenario.model = chain_networks(&stacking);
    system->network = system->network ? model_network(stack->scenario.model) : NULL;
    stack_follow(stack, request, &stack->scenario);
    scenario_derive_starts(arena, &stack->scenario);
    return true;
}
