/* What was learned about a system: values for its parameters, or a network. */
#pragma once

#include "model/system.h"
#include "network/network.h"

typedef enum { MODEL_PARAMETRIC, MODEL_NEURAL } ModelKind;

typedef struct {
    ModelKind kind;
    NamedValue *parameters; /* parametric */
    int parameter_count;
    Network network; /* neural */
} Model;

/* Whether the system has dynamics under this model (which may be NULL), and knows all its names. Errors'
 * paths start at "/model" or "/system". */
bool model_check(const Model *model, const System *system, Error *error);

/* The system's settings under a checked model, which may be NULL. */
double *model_settings(Arena *arena, const Model *model, const System *system);

/* Which of the system's symbols an input of a checked network is. */
int network_symbol(const Network *network, const System *system, int input);

/* NULL unless there is a model and it is neural. */
static inline const Network *model_network(const Model *model) {
    return model && model->kind == MODEL_NEURAL ? &model->network : NULL;
}

/* False where a network replaces the system's dynamics. */
static inline bool model_uses_equations(const Model *model) {
    return !model_network(model) || model->network.residual;
}

/* One that shares nothing with the original but the text of its names. */
Model model_copy(Arena *arena, const Model *model);
