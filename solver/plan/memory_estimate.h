/* What can be said of a plan's memory from its sizes alone. */
#pragma once

#include "base/footprint.h"
#include "planner/request.h"

/* All of its footprint but the dry run. The scenario is the request's, settled. */
Footprint plan_memory_bound(const PlanRequest *request, const Scenario *scenario, int segment_steps);
