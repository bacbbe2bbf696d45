/* Planning with held tables of states, controls or design parameters. Their stairs have no slope to follow,
 * so the plan starts with a smooth curve through them. Each step is then spread over less of its cells, until
 * that makes little difference along the plan. */
#pragma once

#include "plan/starts.h"

/* As switched_solve(), which it is for a system without such tables. */
bool held_tables_solve(Arena *arena, const PlanRequest *request, StartSolve *rough, StartSolve *solve,
                       const Monitor *monitor, Plan *plan);
