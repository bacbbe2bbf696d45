/* The status of a controller's step, and its reason. */
#pragma once

#include "mpc/workspace.h"

bool verdict_misses_target(const Replanner *replanner);

/* A solution is checked as any plan is or, if it is real-time, by its safeguard. Returns whether to solve
 * again, with further check points or substeps. */
bool verdict_of_solution(Replanner *replanner, const NlpPoint *point, Replan *replan);

void verdict_of_failure(const Replanner *replanner, NlpOutcome outcome, Replan *replan);
void verdict_of_no_sequence(const Replanner *replanner, Replan *replan);
