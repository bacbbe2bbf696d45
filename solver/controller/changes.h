/* Changes of a controller's settings, bounds and targets. Errors' paths are the request's. */
#pragma once

#include "controller/parts.h"

/* `settings` may be NULL. */
bool controller_check_settings(const System *system, const Signal *settings, Error *error);
/* For a step at the time `now`. */
bool controller_check_changes(const Controller *controller, const ControllerChanges *changes, double now,
                              Error *error);
void controller_apply_changes(Controller *controller, const ControllerChanges *changes);
