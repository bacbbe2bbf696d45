/* A system's switches, for methods that differentiate; see switches/switches.h. */
#pragma once

#include "model/system.h"

/* Whether its dynamics, costs or constraints may jump as the states and controls change, or, with `in_time`,
 * as the time does. */
bool system_may_jump(Arena *arena, const System *system, bool in_time);

typedef struct {
    double time, roundness; /* as in a Blend */
    const double *widths;
    bool in_time; /* whether switches in t alone are blended too. They are if their times are not known */
} Transition;

/* A copy in which the motion takes some time over each switch that it crosses. Those in controls alone, at
 * the end, or in a discrete system stay as they are, for the rounding of kinks. Outputs stay sharp. */
const System *system_blended(Arena *arena, const System *system, Transition transition);

/* Tables, by their coefficients. */
typedef LIST(const double *) TableList;

/* A copy in which the held tables of states and controls are spread (table/weights.h), in the dynamics, the
 * running cost and the path constraints: the `coarse` ones by `spread`, which may be 0, and the others by 1.
 * Without any, it is the system itself. */
const System *system_spread_tables(Arena *arena, const System *system, TableList coarse, double spread);
/* The held tables whose jumps are better blended in time: those of states alone, with few knots. */
TableList system_blendable_tables(Arena *arena, const System *system);
