/* A control system: its variables, equations, costs and constraints, checked and parsed. */
#pragma once

#include <math.h>

#include "base/arena.h"
#include "base/names.h"
#include "delay/delays.h"
#include "expr/graph.h"
#include "expr/interval.h"
#include "function/learned.h"

typedef struct {
    const char *name;
    double min, max;       /* infinite when absent */
    double initial, final; /* NAN when free; states only */
    double guess[2];       /* at the start and at the end; NAN when absent */
    /* 0 when absent. A penalty makes a limit soft: it is the price of missing it by one unit, and for bounds
     * and path constraints, for unit time. */
    double penalty, final_penalty; /* of a state's bounds, and of its final value */
    double max_rate;               /* of a control's change */
    double move_penalty;           /* the price of the square of a control's change from step to step */
    double wraps;                  /* 0, or its measurements are known only up to whole multiples of this */

    /* For a control with a few values. */
    double min_dwell;     /* the least time for which it keeps each */
    const double *values; /* rising */
    int value_count;      /* 0 if it takes any */
    int first_weight;     /* 0, or the first control that stands for one; see integer/convexify.h */

    /* A control's last value reaches the terminal cost or constraints, through a learned output. */
    bool read_at_end;

    /* For a state. */
    const char *start;    /* in place of `initial`, an expression of the settings; or NULL */
    const char *original; /* NULL, or the state whose start it is a constant copy of */
    bool periodic;        /* it ends where it starts */
    bool hidden;          /* no column of data is taken for it by its name alone */
    bool constant;        /* it stands for one number, so that only its start needs bounds */
} Variable;

/* With nothing else said of it. */
static inline Variable variable_named(const char *name) {
    return (Variable){name, -INFINITY, INFINITY, .initial = NAN, .final = NAN, .guess = {NAN, NAN}};
}

/* Whether a control's last value bears on its next. */
static inline bool variable_has_memory(const Variable *control) {
    return control->max_rate > 0 || control->move_penalty > 0 || control->read_at_end;
}

typedef struct {
    const char *name;
    double value;
} NamedValue;

typedef struct {
    const char *name, *text;
} NamedText;

typedef struct {
    const char *name;
    const LookupTable *table;
} NamedTable;

/* One that only a model can give. */
typedef struct {
    const char *name;
    int arguments;
} UnknownFunction;

/* Fixed when min == max. All NAN when absent. */
typedef struct {
    double min, max, guess;
} Horizon;

typedef struct {
    const char *name;
    Interval range; /* a side is NAN if it is not stated */
} NamedRange;

/* A phase as the user wrote it. Its constraints add to the system's, and the rest overrides it. */
typedef struct {
    const char *name;
    Horizon duration;
    int steps; /* 0 when absent */
    NamedValue *parameters;
    NamedRange *bounds;
    NamedText *dynamics, *jump;
    int parameter_count, bound_count, dynamics_count, jump_count;
    const char *running_cost; /* may be NULL */
    const char **constraints, **terminal_constraints;
    int constraint_count, terminal_constraint_count;
    double *penalties, *terminal_penalties;
} PhaseSpec;

/* A system as the user wrote it. */
typedef struct {
    const char *name;
    bool discrete;
    Variable *states, *controls;
    int state_count, control_count;
    Variable *algebraic; /* which the equations determine */
    const char **equations;
    int algebraic_count, equation_count;
    NamedValue *parameters, *inputs;
    int parameter_count, input_count;
    Variable *design;     /* the parameters that a plan may choose; their values above are their guesses */
    int *design_settings; /* which of the parameters each is */
    int design_count;
    NamedTable *tables;
    int table_count;
    UnknownFunction *functions;
    int function_count;
    NamedText *definitions, *dynamics,
        *outputs; /* a network supplies absent dynamics, and outputs with no text */
    int definition_count, dynamics_count, output_count;
    double *output_wraps;                     /* NULL, or per output that the user wrote; as a Variable's */
    const char *running_cost, *terminal_cost; /* may be NULL */
    const char **constraints, **terminal_constraints;
    int constraint_count, terminal_constraint_count;
    double *penalties, *terminal_penalties; /* per constraint, 0 for a hard one; either may be NULL */
    Horizon horizon;
    PhaseSpec *phases; /* in place of that */
    int phase_count;
} SystemSpec;

/* min <= value <= max, where the value is the left side less the right. */
typedef struct {
    const char *text; /* NULL for a term of the cost in disguise; see kinks.h */
    Node value;
    double min, max;
    double penalty;
    const char *variable; /* the algebraic variable whose min or max this is, or NULL */
    int first_nodes;      /* 0, or it is among the path's but holds only at so many first nodes */
    bool tie;             /* it is one of those, and all that joins a scenario to the first; see Ties */
    const bool *phases; /* NULL, or per phase whether it holds there: if it is terminal, at that one's end */
} Constraint;

/* The expressions of a PhaseSpec, in its order. */
typedef struct {
    Node *dynamics, *jump;
    Node running_cost;
    Constraint *constraints, *terminal_constraints;
} Phase;

/* An argument in a call of an unknown function, or of a table that a model gives. */
typedef struct {
    const char *function;
    int position;
    Interval data;        /* that the function was fitted on; NAN if that is not known */
    Node value, result;   /* its own, and the call's but for constants */
    bool implicit;        /* the call is in the algebraic equations, so that nothing has `result` */
    bool beside_dynamics; /* more than the dynamics depends on the call */
    bool on_path;         /* the dynamics, the running cost or a path constraint depends on the call */
    const bool *phases;   /* NULL, or per phase whether that is so there */
} CallArgument;

/* The graph's inputs are the system's symbols, in this order: states, controls, parameters, inputs, t.
 * Algebraic variables are no symbols, but functions of them. They are the last of the outputs, and their
 * bounds are among the constraints; `spec` counts both. */
typedef struct {
    SystemSpec spec;
    const SystemSpec *written; /* what it was compiled from, */
    const Network
        *network; /* and NULL, or the network whose outputs and dead times are in it; see compile.h */
    const LearnedFunction *functions; /* likewise, those of a model */
    int function_count;
    NamedValue *settings; /* the parameters and the inputs, which a request can set; then the delays' */
    int setting_count;
    Delays delays;
    int weight_count; /* 0, or so many last settings are its network's weights, or its functions' numbers; see
                         compile.h */
    int first_weight; /* among the settings, to which a rewrite may add */
    int first_control, first_setting, time_symbol, symbol_count;
    int initial_count; /* 0, or the states', if initial() is used: so many symbols then follow t */

    Graph *graph;
    Node *states, *controls; /* the second follows the first in memory */
    Node *dynamics;          /* per state, or NULL */
    Node *starts;            /* per state, for those that have a `start`; NULL if none has */
    Node *outputs;
    Node running_cost, terminal_cost;
    Constraint *constraints, *terminal_constraints;
    CallArgument *arguments;
    int argument_count;
    Phase *phases; /* NULL without any, and once they are joined into the expressions above */
    Node *jumps;   /* NULL, or after that per state what a step adds to it: zero, except at a junction */
    /* Of a system_blended(): the time of its blends or 0, and whether other jumps are left in it. */
    double transition;
    bool has_jumps;
    bool spread_tables; /* it comes from system_spread_tables() */
} System;

typedef LIST(Node *) NodePlaces;

/* For moving a shallow copy of a system to another graph. Gives it arrays of its own for all its expressions,
 * which is every node but `states` and `controls`, and lists where they are. */
NodePlaces system_own_expressions(Arena *arena, System *copy);
/* Of those, the dynamics, the running cost and the path constraints: all that a solver sees of a control. */
NodePlaces system_path_places(Arena *arena, System *system);

/* Whether any expression has initial() of a state. */
bool system_uses_initial(const System *system, int state);
/* Whether any has t. */
bool system_uses_time(Arena *arena, const System *system);
Node *places_read(Arena *arena, NodePlaces places);

bool system_has_move_penalty(const System *system);

/* Checks the controls' values and dwell times. The spec gets a copy of its controls, with the values sorted
 * and the outermost as bounds. */
bool system_settle_values(Arena *arena, SystemSpec *spec, Error *error);

/* Whether a horizon makes sense for the system. The error's path is empty. */
bool system_check_horizon(const SystemSpec *spec, Horizon horizon, Error *error);

/* Per node of its graph, whether that depends on any of the symbols from `first` up to `end`. */
bool *system_dependents(Arena *arena, const System *system, int first, int end);

static inline bool *system_controlled(Arena *arena, const System *system) {
    return system_dependents(arena, system, system->first_control, system->first_setting);
}

/* A state or, past those, a control. */
static inline const Variable *system_variable(const System *system, int index) {
    const SystemSpec *spec = &system->spec;
    return index < spec->state_count ? &spec->states[index] : &spec->controls[index - spec->state_count];
}

/* Of a state or, past those, an output; see Variable. */
static inline double system_wraps(const System *system, int channel) {
    const SystemSpec *spec = &system->spec;
    const int output = channel - spec->state_count, written = spec->output_count - spec->algebraic_count;
    if (output < 0)
        return spec->states[channel].wraps;
    if (output >= written)
        return spec->algebraic[output - written].wraps;
    return spec->output_wraps ? spec->output_wraps[output] : 0;
}

/* How many names a model's range of data can hold back: states, controls and learned functions. */
static inline int system_limited_room(const System *system) {
    return system->first_setting + system->argument_count;
}

/* The symbol for initial() of a state. */
static inline int system_initial_symbol(const System *system, int state) {
    return system->time_symbol + 1 + state;
}

/* Which of the settings a design parameter is. */
static inline int system_design_setting(const System *system, int parameter) {
    return system->spec.design_settings[parameter];
}

static inline Names system_design(const System *system) {
    return NAMES(system->spec.design, system->spec.design_count);
}

static inline Names system_states(const System *system) {
    return NAMES(system->spec.states, system->spec.state_count);
}

static inline Names system_controls(const System *system) {
    return NAMES(system->spec.controls, system->spec.control_count);
}

/* Without the delays' and the weights. The system is as it was compiled. */
static inline Names system_given_settings(const System *system) {
    return NAMES(system->settings,
                 system->setting_count - system->delays.setting_count - system->weight_count);
}

static inline Names system_settings(const System *system) {
    return NAMES(system->settings, system->setting_count);
}

static inline Node system_algebraic(const System *system, int index) {
    return system->outputs[system->spec.output_count - system->spec.algebraic_count + index];
}

static inline bool system_output_is_learned(const System *system, int output) {
    return output < system->spec.output_count - system->spec.algebraic_count &&
           !system->spec.outputs[output].text;
}

/* Whether it was compiled with a network that supplies any. */
static inline bool system_has_learned_outputs(const System *system) {
    return system->network && system->network->output_count > 0;
}

static inline Names system_outputs(const System *system) {
    return NAMES(system->spec.outputs, system->spec.output_count);
}

/* The one of that name which it was compiled with, or NULL. */
static inline const LearnedFunction *system_function(const System *system, const char *name) {
    const int index = names_find(NAMES(system->functions, system->function_count), name);
    return index < 0 ? NULL : &system->functions[index];
}

/* Which of the settings is the first number of one of its variable functions. */
int system_first_number(const System *system, const LearnedFunction *function);
