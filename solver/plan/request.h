/* What a plan's request may ask for. */
#pragma once

#include "plan/plan.h"

/* The part of plan_validate() that is the same for every method. Writes the request's scenario, settled. */
bool plan_settle(const PlanRequest *request, Scenario *scenario, Error *error);

/* How many steps of that scenario make one segment. */
int plan_segment_steps(const PlanRequest *request, const Scenario *scenario);
