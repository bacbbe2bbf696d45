/* Running windows by Radau IIA, in steps that their errors choose.
 *
 * A fit differentiates the steps that were taken, as if they were fixed (Bock's internal numerical
 * differentiation). To keep its objective smooth, each run takes the steps of the one before for as long as
 * they suit it. So they follow the parameters while those move far, and stay put near the optimum. */
#pragma once

#include "fit/flow.h"

typedef struct StepControl StepControl;

/* It cuts up the steps of `coarse`. */
StepControl *step_control_create(Arena *arena, const Flow *flow, WindowGrid coarse, Integration integration,
                                 const Monitor *monitor);

/* Gives the steps, and the states at each, which last until the next run. A window that blows up, or needs
 * too many steps, has NaN from there on. False if the monitor says to stop. */
bool step_control_run(StepControl *control, const double *starts, WindowGrid *grid, double **states);
