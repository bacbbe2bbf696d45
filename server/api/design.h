/* Design parameters and starts that are expressions, in documents and results. */
#pragma once

#include "api/warnings.h"
#include "format/fields.h"
#include "model/scenario.h"

/* One of a system's parameters: a number, or an object that makes it a design parameter. */
typedef struct {
    const char *name;
    Variable value; /* with a name only if it is a design parameter; its guess is the number */
} ParameterDocument;

FieldReader read_parameter; /* ParameterDocument.value */
FieldReader read_start;     /* a whole Variable, from its `initial` */

void take_parameters(Arena *arena, const ParameterDocument *parameters, SystemSpec *spec);

/* The member "parameters", if present: a number for any design parameter, and NAN for the others. */
bool read_design(Reading in, const System *system, const double **values);
/* The same member, without those that are NAN. Nothing if the system has no design parameters. */
void write_design(Text *out, const System *system, const double *values);

/* For a run that chooses no design parameters. `user` is such as "the simulation". */
void warn_of_guesses(Arena *arena, const Scenario *scenario, const char *user, Warnings *warnings);
void warn_of_model_guesses(Arena *arena, const System *system, const Model *model, const char *user,
                           Warnings *warnings);
/* The same, for a result that has no other warnings. */
void write_guesses(Text *out, const Scenario *scenario, const char *user);
