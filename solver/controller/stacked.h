/* A controller with scenarios plans for their stack (scenarios/stack.h). Its estimator, its history and its
 * forecasts are those of one system, as ever, and the stack follows them. Without scenarios, none of this
 * changes anything. */
#pragma once

#include "controller/parts.h"

/* `settled` is the spec's scenario. Errors' paths are the request's. */
bool stacked_create(Arena *arena, const ControllerSpec *spec, const Scenario *settled, Stack *stack,
                    Error *error);
/* Gives the receding horizon the stack's series, and the stack an origin at `start` if it needs one. */
void stacked_connect(Controller *controller, const double *start);

/* Before each solve. */
void stacked_follow(Controller *controller);
/* After a restart: the scenarios' own series with a value per step began at this time. */
void stacked_start_series(const Controller *controller, double since);

/* What is added to each control, as that to each of the stack's. */
const double *stacked_offsets(const Controller *controller, const double *offsets);
/* shooting_held_by_data(), by the names of the controller's own system. */
Names stacked_held_by_data(const Controller *controller, const double *w);
