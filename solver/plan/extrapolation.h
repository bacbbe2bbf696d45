/* A request can put a plan where its network has seen no data: by a start, a target or an input. */
#pragma once

#include "planner/request.h"
#include "planner/result.h"

/* Such a plan is at best approximate. It gets a warning, and the states are named in `limited_by_data`. */
void extrapolation_point_out(Arena *arena, const PlanRequest *request, Plan *plan);
