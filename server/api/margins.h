/* How near a plan comes to each of its limits, and which of the soft ones gave way. */
#pragma once

#include "common/text.h"
#include "search/check.h"

/* Adds "margins" and "gave_way" to the open object, unless they would be empty. */
void write_margins(Text *out, const System *system, const PlanCheck *check);
