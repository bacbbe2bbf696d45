#include "rewrite/design.h"

#include "base/numbers.h"
#include "rewrite/rewrite.h"

typedef struct {
    Arena *arena;
    DesignOptions options;
    Scenario guessed; /* the source, with its design parameters at their guesses and its starts likewise */
    bool *tied;       /* per state: its start stays an expression */
    bool *copied;     /* per state: initial() of it is a further state */
    int added;
    Rewrite rewrite;
} Design;

int design_most_additions(const System *system) {
    return system->spec.design_count + system->initial_count + (system->starts ? system->first_control : 0);
}

static void take_guesses(Design *design) {
    Scenario *scenario = &design->guessed;
    const System *system = scenario->system;
    scenario->settings = COPY(design->arena, Signal, scenario->settings, system->setting_count);
    scenario->initial = COPY(design->arena, double, scenario->initial, system->first_control);
    for (int i = 0; i < system->spec.design_count; i++) {
        const Variable *parameter = &system->spec.design[i];
        Signal *setting = &scenario->settings[system_design_setting(system, i)];
        if (!setting->guessed)
            continue;
        const double guess = given_at(design->options.parameters, i, *setting->values);
        setting->values =
            COPY(design->arena, double, (double[]){clamp(guess, parameter->min, parameter->max)}, 1);
        design->added++;
    }
    scenario_derive_starts(design->arena, scenario);
    for (int i = 0; i < system->first_control; i++)
        if (system->spec.states[i].periodic && scenario->final_penalty[i] == 0)
            scenario->initial[i] = given_or(scenario->initial[i], scenario->final[i]);
}

/* Returns whether any start is tied. */
static bool classify_starts(Design *design) {
    const Scenario *scenario = &design->guessed;
    const System *system = scenario->system;
    const bool differentiated = design->options.differentiated;
    bool *varied = NEW(design->arena, bool, system->symbol_count);
    for (int i = 0; i < system->setting_count; i++)
        varied[system->first_setting + i] = scenario->settings[i].guessed || differentiated;
    const bool *varies = graph_dependents(design->arena, system->graph, varied);
    bool any = false;
    for (int i = 0; i < system->first_control; i++) {
        design->tied[i] = scenario_start_is_derived(scenario, i) && varies[system->starts[i]];
        const bool known = !design->tied[i] && !isnan(scenario->initial[i]) && !differentiated;
        design->copied[i] = !known && system_uses_initial(system, i);
        design->added += design->copied[i];
        any |= design->tied[i];
    }
    return any;
}

static Node add_constant(Design *design, Variable variable, double guess) {
    variable.constant = true;
    variable.guess[0] = variable.guess[1] = guess;
    return design->rewrite.system->states[rewrite_add_state(&design->rewrite, variable)];
}

static void add_parameters(Design *design) {
    const System *source = design->guessed.system;
    for (int i = 0; i < source->spec.design_count; i++) {
        const int setting = system_design_setting(source, i);
        Signal *signal = &design->rewrite.scenario.settings[setting];
        if (signal->guessed)
            rewrite_replace_symbol(&design->rewrite, source->first_setting + setting,
                                   add_constant(design, source->spec.design[i], *signal->values));
        signal->guessed = false;
    }
}

/* As the planner will guess it. */
static double guessed_start(const Design *design, int state) {
    const Scenario *scenario = &design->guessed;
    const Signal *given = design->options.states ? &design->options.states[state] : NULL;
    if (!design->tied[state] && !isnan(scenario->initial[state]))
        return scenario->initial[state];
    if (given && given->count > 0)
        return signal_sample(*given, 0, 0);
    return given_or(scenario->system->spec.states[state].guess[0], scenario_usual_start(scenario, state));
}

static Node add_copy(Design *design, int state) {
    const char *name = design->guessed.system->spec.states[state].name;
    Variable copy = variable_named(arena_printf(design->arena, "initial(%s)", name));
    copy.original = name;
    return add_constant(design, copy, guessed_start(design, state));
}

/* Returns what initial() of each state has become. */
static const Node *replace_initials(Design *design) {
    const System *source = design->guessed.system;
    Rewrite *rewrite = &design->rewrite;
    Node *initials = NEW(design->arena, Node, source->initial_count);
    for (int i = 0; i < source->initial_count; i++) {
        initials[i] = design->copied[i] ? add_copy(design, i)
                                        : graph_constant(rewrite->system->graph, guessed_start(design, i));
        rewrite_replace_symbol(rewrite, system_initial_symbol(source, i), initials[i]);
    }
    rewrite->system->initial_count = 0;
    return initials;
}

static void tie_start(Design *design, int state, Node value, const char *text) {
    const System *system = design->rewrite.system;
    rewrite_add_constraint(
        &design->rewrite,
        (Constraint){arena_printf(design->arena, "%s == %s", system->spec.states[state].name, text),
                     graph_subtract(system->graph, system->states[state], value), .first_nodes = 1});
}

/* The state is guessed as if it began at the value that it was given. */
static void free_start(Design *design, int state) {
    const Scenario *scenario = &design->rewrite.scenario;
    double *guess = design->rewrite.system->spec.states[state].guess;
    guess[0] = given_or(guess[0], scenario->initial[state]);
    guess[1] = given_or(guess[1], given_or(scenario->final[state], scenario->initial[state]));
    scenario->initial[state] = NAN;
}

Scenario design_rewrite(Arena *arena, const Scenario *scenario, DesignOptions options) {
    const int n = scenario->system->spec.state_count;
    if (design_most_additions(scenario->system) == 0)
        return *scenario;
    Design design = {arena, options, *scenario, NEW(arena, bool, n), .copied = NEW(arena, bool, n)};
    take_guesses(&design);
    if (!classify_starts(&design) && design.added + scenario->system->initial_count == 0)
        return design.guessed;

    design.rewrite = rewrite_begin(arena, &design.guessed, (Additions){.states = design.added});
    const System *system = design.rewrite.system;
    add_parameters(&design);
    const Node *initials = replace_initials(&design);
    rewrite_import(&design.rewrite);
    for (int i = 0; i < n; i++) {
        if (design.copied[i])
            tie_start(&design, i, initials[i],
                      arena_printf(arena, "initial(%s)", system->spec.states[i].name));
        if (design.tied[i]) {
            tie_start(&design, i, system->starts[i], system->spec.states[i].start);
            free_start(&design, i);
        }
    }
    design.rewrite.scenario.derived = NULL;
    return design.rewrite.scenario;
}
