/* A plan's "trials": perturbed controls to try next on a real plant. */
#pragma once

#include "api/library.h"
#include "experiment/trials.h"
#include "plan/plan.h"

typedef struct {
    int count; /* 0 if none were asked for */
    double spread;
} Trials;

FieldReader read_trials; /* Trials */

/* Adds "trials" to the open object, if any were asked for. */
void write_trials(Text *out, Trials trials, const PlanRequest *request, const Plan *plan,
                  const Monitor *monitor);
