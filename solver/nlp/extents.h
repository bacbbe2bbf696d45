/* How far a program's variables move, or could: the measures that scales are made of. A `row` is a state or,
 * past those, a control. `gains` come from step_mean_gains(), and `scales` have one number per row. */
#pragma once

#include "nlp/evaluate.h"

/* Of an estimated scale, the least fraction that counts as more than noise: 1,000 times the solvers'
 * tolerance of 1e-8, so that what is scaled by it keeps some digits. */
static const double NOISE_FRACTION = 1e-5;
/* The least scale, as a fraction of a value: the tolerance times this is some fifty ulps. */
static const double ROUNDING_FRACTION = 1e-6;
static const double TYPICAL_FRACTION = 0.2; /* a variable's mean over its largest; only the order matters */

double variable_magnitude(const Program *program, const double *w, int row);
/* The least scale that rounding errors allow. */
double variable_rounding_scale(const Program *program, const double *w, int row);

/* Where a row has its usual bounds: a state's first and last may be special, and a control may be fixed at
 * some stages. */
int variable_middle(const Program *program, int row);

/* How far apart the bounds are, or infinity. */
double variable_bound_width(const Program *program, int row);

/* How far a value is from the nearer bound of a variable, or 0 if that has none. */
double bound_distance(const Program *program, int at, double value);

/* Whether a state is one unknown number, as a free horizon is: its start is free, and nothing drives it. */
bool variable_is_free_constant(const Program *program, int row);

/* The state that this one is a frozen copy of, or else itself. */
int variable_original(const Program *program, int row);

/* A variable's range of motion. A free constant has none, so its magnitude has to serve. */
double variable_motion(const Program *program, const double *w, int row);

/* The least scale that suits a row of `w`. */
double variable_extent(const Program *program, const double *w, int row);

/* How far a state could move over the horizon, pushed by the variables that have scales so far. */
double state_reach(const Nlp *nlp, const double *w, const double *gains, const double *scales, int state);

/* For a variable without bounds or a guess: the scale at which it moves some state by that state's scale. */
double useful_scale(const Program *program, const double *gains, const double *scales, int row);

/* A control may move the states while it hardly varies itself, and then its own range says too little. */
double steady_control_scale(const Program *program, const double *w, const double *gains,
                            const double *scales, int control);

/* Per entry of the step's Jacobian, its mean magnitude. */
double *step_mean_gains(Arena *arena, const Nlp *nlp);

/* A state that is held still by forces that cancel has their rounding errors, however small it is itself. */
void measure_pushes(Arena *arena, const Program *program, const double *w, const double *gains);
