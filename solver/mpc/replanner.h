/* Solving a controller's program again and again, each time from the best start that there is. */
#pragma once

#include "mpc/workspace.h"

void replanner_init(Replanner *replanner, Arena *arena, Receding *receding, const NominalPlan *nominal,
                    ReplannerOptions options);
void replanner_forget(Replanner *replanner);

/* For the step that the receding horizon describes, whose scenario has the start state. */
void replanner_solve(Replanner *replanner, Replan *replan);
