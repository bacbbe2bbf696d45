/* What requests share: a system and its model, the scenario to run them in, and the trajectory that results.
 */
#pragma once

#include "api/library.h"
#include "api/signal.h"
#include "integrate/stepper.h"
#include "model/scenario.h"

/* Each function reads some members of a request, which the request's own table lists by these macros. */
#define SYSTEM_FIELD \
    { .name = "system", .required = true }
#define MODEL_FIELD \
    { .name = "model" }
#define SCENARIO_FIELDS                                                                     \
    SYSTEM_FIELD, MODEL_FIELD, {.name = "horizon"}, {.name = "steps"}, {.name = "initial"}, \
        {.name = "parameters"}, {                                                           \
        .name = "inputs"                                                                    \
    }

/* Any phases become functions of t: see phases_in_time(). */
bool read_request_system(Reading request, const Library *library, const System **system);
/* Leaves the model alone if the request has no such field. */
bool read_request_model(Reading request, const Library *library, const char *field, const Model **model);
/* Gives a system that was read the outputs and dead times of a model, which may be NULL. */
bool take_model(Reading request, const Model *model, const System **system);
bool read_scenario(Reading request, const Library *library, Scenario *scenario);
/* The same, but it leaves any phases for the caller to join. */
bool read_phased_scenario(Reading request, const Library *library, Scenario *scenario);
/* The same, where the system and the model (which may be NULL) are known already. */
bool read_scenario_of(Reading request, const System *system, const Model *model, Scenario *scenario);
/* Reads the member "times" into a scenario that has been read. They set its steps, and its horizon too,
 * unless that is free and `may_be_free`. */
bool read_times(Reading request, bool may_be_free, Scenario *scenario);
/* The part of that which sets the grid, from times that have been read; count 0 for none. */
bool take_times(Reading request, Signal times, Scenario *scenario);

/* Reads the member `field`: numbers by state name, where null frees a state. */
bool read_state_values(Reading request, const char *field, const System *system, double *values);
/* Reads the members "parameters" and "inputs", into a signal per System.settings. */
bool read_settings(Reading request, const System *system, Signal *settings);

/* An object with an array of `length` values for each name. */
void write_series(Text *out, const char *name, Names names, const double *values, int length);
/* Adds "time", "states" and any "outputs" to the open object. */
void write_trajectory(Text *out, const System *system, const Trajectory *trajectory);

/* The `integrator` of a training or a controller: `auto`, or one of the two that it chooses between. */
bool read_auto_integrator(Reading in, void *value);
/* Adds "integrator" and "substeps" to the open object. */
void write_integration(Text *out, IntegratorChoice choice);
