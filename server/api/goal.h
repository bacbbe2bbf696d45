/* Set points, bounds on outputs and a period, in the request for a plan or a controller. They are written
 * into the request's own copy of its system, so that the solver knows nothing of them, and a stored
 * controller does not depend on how they are weighed. */
#pragma once

#include "api/library.h"
#include "model/scenario.h"

#define GOAL_FIELDS                                  \
    {.name = "setpoint"}, {.name = "move_weight"}, { \
        .name = "period"                             \
    }

/* Replaces the request's JSON by one that says the same without any of those. */
bool goal_expand(Reading *request, const Library *library);
/* The same, and for each set point the controller estimates an offset to a control. */
bool goal_expand_for_controller(Reading *request, const Library *library);

/* Whether there is anything to minimise or to reach. */
bool goal_is_given(const Scenario *scenario);
/* Refuses a black box without, as its training makes it: every plan would be called optimal. */
bool goal_check_given(const Scenario *scenario, Error *error);
