/* What was learned about a system: values for its parameters and functions, or a network. */
#pragma once

#include "model/signal.h"
#include "model/system.h"
#include "model/uncertainty.h"
#include "network/network.h"

typedef enum { MODEL_PARAMETRIC, MODEL_NEURAL, MODEL_LINEAR, MODEL_KIND_COUNT } ModelKind;
extern const char *const MODEL_KIND_NAMES[MODEL_KIND_COUNT];

/* Standard deviations that a fit found, which are the defaults of a controller's estimator. */
typedef struct {
    NamedValue *measurement; /* by state or output */
    NamedValue *process;     /* by state: how far it strays in unit time, so that the variance grows as t */
    int measurement_count, process_count;
    double *correlation; /* NULL, or a square matrix: of the process noises, in their order */
} NoiseLevels;

typedef struct {
    const char *name;
    Hold hold;
} NamedHold;

/* How logged controls and inputs go from one row to the next: zero or linear. */
typedef struct LogHolds {
    NamedHold *named;
    int count;
    Hold others;
} LogHolds;

typedef struct {
    ModelKind kind;
    NamedValue *parameters; /* parametric. One may override a function's number; see learned_number_name() */
    int parameter_count;
    LearnedFunction *functions; /* parametric: its networks and its tables */
    int function_count;
    Network network; /* neural; or linear, and then it has no layers */
    LogHolds holds;  /* of the log that it was fitted to */
    NoiseLevels noise;
    NamedText *columns; /* the headers in that log, by name, where the two differ */
    int column_count;
    Uncertainty uncertainty;
} Model;

/* Whether the system has dynamics under this model (which may be NULL), and knows all its names. Errors'
 * paths start at "/model" or "/system". */
bool model_check(const Model *model, const System *system, Error *error);

/* The system's settings under a checked model, which may be NULL. */
double *model_settings(Arena *arena, const Model *model, const System *system);

/* Which of the system's symbols an input of a checked network is. */
int network_symbol(const Network *network, const System *system, int input);
/* The same, but past a dead time it is that of the delay. */
int network_fed_symbol(const Network *network, const System *system, int input);

/* NULL unless there is a model and it is neural or linear. */
static inline const Network *model_network(const Model *model) {
    return model && model->kind != MODEL_PARAMETRIC ? &model->network : NULL;
}

/* The one of that name, or NULL. So may the model be. */
static inline const LearnedFunction *model_function(const Model *model, const char *name) {
    const int index = model ? names_find(NAMES(model->functions, model->function_count), name) : -1;
    return index < 0 ? NULL : &model->functions[index];
}

/* False where a network replaces the system's dynamics. */
static inline bool model_uses_equations(const Model *model) {
    return !model_network(model) || model->network.residual;
}

/* Whether plans keep near the range of its data. A linear model bends nowhere, in or out of that. */
static inline bool model_keeps_to_data(const Model *model) {
    return model && model->kind == MODEL_NEURAL && model->network.data_min;
}

/* How far a network is trusted, for a variable whose data had this range. */
Interval model_trusted_range(Interval data);

/* The range of data that a plan keeps an argument near; NAN if there is none. The model may be NULL. */
Interval model_argument_data(const Model *model, const CallArgument *argument);

/* One that shares nothing with the original but the text of its names, and its tables' knots. */
Model model_copy(Arena *arena, const Model *model);
