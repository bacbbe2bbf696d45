/* The controls that a controller has returned, or been told were applied, and how they limit the next. */
#pragma once

#include "controller/parts.h"

/* Brings the history to a step, once the clock has ticked. `applied` is the step's. */
void applied_update(Controller *controller, Tick tick, const double *applied);
/* The earliest time whose controls still matter, at this step or the next. */
double applied_needed_since(const Controller *controller);

/* Tells the program what its first control follows. */
void applied_limit_plan(Controller *controller);
/* The plan's first control, or without a plan the last one, within all its limits. It is remembered. */
const double *applied_choose(Controller *controller, const double *w);
