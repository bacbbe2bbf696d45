/* How the optimality conditions of a shooting's program change with its unknowns: the start state, some of
 * the settings, and a network's weights.
 *
 * The conditions are the Lagrangian's gradient in the variables, and the constraints. */
#pragma once

#include "plan/shooting.h"

/* The unknowns are numbered in this order: the system's states at the start, these settings, the weights. A
 * setting that is a series moves as a whole. */
typedef struct {
    const int *settings;
    int setting_count;
    bool weights;
} Unknowns;

typedef struct Mixed Mixed;

/* A value for each variable and each constraint of the program. */
typedef struct {
    double *w, *multipliers;
} PrimalDual;

/* The shooting's integrator must be explicit, and its steps even. */
Mixed *mixed_create(Arena *arena, const Shooting *shooting, Unknowns unknowns);
int mixed_unknown_count(const Mixed *mixed);
/* The shooting's. Once it says to stop, derivatives are left unfinished. */
const Monitor *mixed_monitor(const Mixed *mixed);

/* At a point, adds to `gradient` that of direction * conditions. */
void mixed_pull_back(const Mixed *mixed, PrimalDual point, PrimalDual direction, double *gradient);

/* At a point, each unknown's derivative of the conditions. Without multipliers, only of the constraints. An
 * NLP may have more variables than its program.
 */
PrimalDual *mixed_jacobian(Arena *arena, const Mixed *mixed, PrimalDual point, int variable_count);
