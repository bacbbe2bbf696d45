/* Set points and limits, from options. */
#pragma once

#include "session.h"

#define GOAL_OPTIONS (TAKES(SETPOINT) | TAKES(MIN) | TAKES(MAX) | TAKES(PERIOD) | TAKES(MOVE_WEIGHT))

/* In the request for a plan or a controller. */
bool goal_set(Session *session, cJSON *request);
/* In a step, where a set point is a parameter. */
bool goal_set_in_step(Session *session, cJSON *request);
