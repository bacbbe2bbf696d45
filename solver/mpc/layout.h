/* Carrying a plan over to a program with other rows, as when a state gains or loses a bound or a target. */
#pragma once

#include "mpc/stored_plan.h"

/* Where a plan's numbers are. */
typedef struct {
    Program program; /* only its shape */
    Constraints constraints;
} RowLayout;

/* These outlast the memory of their originals. */
RowLayout layout_copy(Arena *arena, const RowLayout *layout);
StoredPlan layout_copy_plan(Arena *arena, const RowLayout *layout, const StoredPlan *plan);

/* Both layouts have the same states and controls, and `to` is as it was created. A row that is new starts
 * with its state's values and scale, and does not bind. */
void layout_carry_plan(const RowLayout *before, const StoredPlan *from, const RowLayout *after,
                       StoredPlan *to);
