/* Set points and limits, from options. They are written into the request's own copy of its system. */
#pragma once

#include "session.h"

#define GOAL_OPTIONS (TAKES(SETPOINT) | TAKES(MIN) | TAKES(MAX) | TAKES(PERIOD) | TAKES(MOVE_WEIGHT))

/* For a plan or a controller whose other fields are all set. */
bool goal_set(Session *session, cJSON *request);
/* The same, and with set points it has the controller remove steady offsets. */
bool goal_set_for_controller(Session *session, cJSON *request);
/* Sets the parameters that hold --setpoint's values, as in a step. */
bool goal_set_parameters(Session *session, cJSON *holder);
