/* A model's vector field on a grid, beside that of the system's equations. */
#pragma once

#include "base/footprint.h"
#include "model/scenario.h"

enum { MAX_FIELD_NUMBERS = 2000000 }; /* points times states and controls */

typedef struct {
    Scenario scenario; /* for its system, model and settings */
    /* The values of each state, then of each control. A state with none stays at its initial value. */
    Signal *axes;
    double time;
} FieldRequest;

/* Every combination of the axes' values, with the last axis changing fastest. Series are `count` long. */
typedef struct {
    int count;
    double *points; /* per state and control */
    double *model,
        *equations;   /* per state; each NULL if there is none. A model's functions leave no equations */
    NamedValue *rmse; /* per state, between the two where both are finite; NULL unless there are both */
} VectorField;

/* Checks a request without running it. Errors' paths are the request's. */
bool field_validate(const FieldRequest *request, Error *error);

bool field_evaluate(Arena *arena, const FieldRequest *request, const Monitor *monitor, VectorField *field,
                    Error *error);

/* Of a valid request. */
Footprint field_footprint(const FieldRequest *request);
