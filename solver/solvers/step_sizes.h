/* Step sizes for descent-ascent on the Lagrangian, chosen so that a step of about 1 is stable in any units.
 *
 * Each variable's, T, is one over a bound on the curvature that it meets. The multipliers' is the matrix
 * (J T J')^-1, under which all constraints converge at one rate. With a mere diagonal there, information
 * would travel a stage per iteration, and the iterations would grow as the stages squared. Both serve for
 * many iterations. */
#pragma once

#include "linear/gram.h"
#include "solvers/iterate.h"

typedef struct {
    double *descent; /* T; 0 for a fixed variable */
    double damping;  /* curvature that is added to every variable's, scaled */

    double *curvature; /* one over T */
    Gram *gram;
    double correction_norm; /* of the step that would remove the latest constraints */
} StepSizes;

StepSizes step_sizes_create(Arena *arena, const Nlp *nlp);
/* Fits them to the iterate. False if its derivatives are not finite. */
bool step_sizes_refresh(StepSizes *sizes, const Iterate *iterate);
/* The multipliers' step at the iterate, cut back if it would move a variable by more than `radius` scales. */
void step_sizes_ascend(StepSizes *sizes, const Iterate *iterate, double radius, double *ascent);
