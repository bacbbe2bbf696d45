/* Model documents. */
#pragma once

#include "api/layers.h"
#include "api/library.h"
#include "api/model_fields.h"

/* Either may be NULL. */
typedef struct {
    const char *name, *description;
} ModelLabels;

/* Reads those members of an object, whatever else is in it. */
bool read_model_labels(Reading in, ModelLabels *labels);

/* The field "kind", into a ModelKind. It decides which other fields a model, or a request for one, has. */
extern const Field MODEL_KIND_FIELD;

FieldReader read_model; /* const Model * */

/* Checks an uploaded model for the store. */
bool model_prepare(Reading in, NewDocument *document);
/* Makes the document of a trained model. */
bool model_export(Arena *arena, const Model *model, ModelLabels labels, ModelOrigin origin,
                  NewDocument *document, Error *error);

/* Adds the member "layers", and any "linear"; or a linear model's matrices. */
void write_weights(Text *out, const Network *network);
