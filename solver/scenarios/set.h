/* Several scenarios of one request: its system under other parameters, inputs or models. */
#pragma once

#include "model/scenario.h"

/* What one of them has of its own. The rest is the request's. */
typedef struct {
    const System *system; /* the request's, as it is compiled for the model */
    const Model *model;   /* may be NULL */
    Signal *settings;     /* per setting of that system; count 0 for the request's */
    double weight;        /* above 0, and in any unit */
} Branch;

typedef struct {
    Branch *branches;
    int count;        /* 0 for a request without scenarios */
    int shared_steps; /* so many first steps have the same controls in all; 0 for every step */
} ScenarioSet;

/* Whether all have the same controls at every step of the request's scenario. */
bool scenarios_share_all(const ScenarioSet *set, const Scenario *request);

/* One of them alone. */
Scenario scenarios_pick(Arena *arena, const ScenarioSet *set, const Scenario *request, int index);

/* What holds for plans and controllers alike. Errors' paths are the request's. */
bool scenarios_check(const ScenarioSet *set, const Scenario *request, Error *error);

/* Puts an error of one of them in its place in the request. Returns false. */
bool error_in_scenario(Error *error, int index);
