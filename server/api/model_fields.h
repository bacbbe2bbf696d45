/* The members that several kinds of model document share. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "model/model.h"

/* Of every kind, for its table. read_model() reads them. */
#define MODEL_FIELDS                                                                                     \
    {.name = "kind"}, {.name = "name"}, {.name = "description"}, {.name = "metadata"}, {.name = "hold"}, \
        {.name = "noise"}, {.name = "columns"}, {.name = "fit"}, {.name = "datasets"}, {.name = "job"},  \
        {.name = "system"}, {.name = "uncertainty"}, {                                                   \
        .name = "id"                                                                                     \
    }

/* Of the neural and the linear kind, which these functions read and write. */
#define NETWORK_NAME_FIELDS                                                              \
    {.name = "states"}, {.name = "controls"}, {.name = "inputs"}, {.name = "outputs"}, { \
        .name = "dead_times"                                                             \
    }
bool read_network_names(Reading in, Network *network);
void write_network_names(Text *out, const Network *network);

/* The training that made a model. The store adds its job. */
typedef struct {
    const cJSON *system, *datasets; /* as the request named them, or NULL */
    const cJSON *result;
} ModelOrigin;

/* What a model keeps of its training: that, and its hold, noise levels, columns and uncertainty. */
bool read_model_origin(Reading in, Model *model);
void write_model_origin(Text *out, const Model *model, ModelOrigin origin);

/* Adds "datasets": the ids among a request's "dataset". */
void write_dataset_ids(Text *out, const cJSON *datasets);
void write_named_values(Text *out, const char *name, const NamedValue *values, int count);
/* Adds "columns", if the model has any. */
void write_model_columns(Text *out, const Model *model);
/* Adds those of an object's members that are named. */
void write_members(Text *out, const cJSON *object, Names names);
