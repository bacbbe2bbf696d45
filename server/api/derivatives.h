/* A plan's derivatives in its result. */
#pragma once

#include "common/text.h"
#include "plan/plan.h"

/* Adds the members "sensitivities" and "gradient", if the plan has them. */
void write_derivatives(Text *out, const Scenario *scenario, const Plan *plan);
