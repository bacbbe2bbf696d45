/* The settings and delays of a stack: the request's, and then whatever a scenario needs besides. */
#pragma once

#include "scenarios/set.h"

enum { FOLDED = -1, OWN_SETTING = -1 };

typedef struct {
    const char *name;
    Signal signal;
    int source; /* the request's setting that it equals, or OWN_SETTING */
} StackedSetting;

typedef struct {
    LIST(StackedSetting) added;
    Delays delays;
    int **places; /* per scenario and setting of its system: the stack's, or FOLDED for a number of its own */
} StackedSettings;

/* A name or a constraint, as one scenario's. */
const char *stacked_name(Arena *arena, const char *name, int scenario);

/* With `own_controls`, each scenario delays its own copies of the controls. */
bool stack_settings(Arena *arena, const ScenarioSet *set, const Scenario *request, bool own_controls,
                    StackedSettings *settings, Error *error);
