/* The ways to solve a controller's program: warm, on a kink, cold, or round an obstacle. */
#pragma once

#include "mpc/workspace.h"

/* As fractions of a scale: how far from a remembered plan a state may be for a warm start, and for the other
 * plan not to be looked at; and how far off its equations a plan that was cut short may be, to be followed.
 */
static const double NEAR = 0.5, EXPECTED = 0.2, USABLE = 1e-2;

/* From the point that was recalled. */
NlpOutcome solve_warm(Replanner *replanner, Replan *replan);

/* A new price or set point may have made a tie or a flat point the wrong place to stay. */
NlpOutcome solve_improve(Replanner *replanner, NlpOutcome outcome, Replan *replan);

/* From the point that was recalled, with the kinks rounded off at once. */
NlpOutcome solve_on_kink(Replanner *replanner, Replan *replan);

/* Whether the limits still have about the scales of a stored plan. A solve that strays raises them, and so
 * lowers the price of giving way. */
bool solve_kept_prices(const Replanner *replanner, const StoredPlan *plan);
/* False while every plan has been at rest. */
bool solve_knows_motion(const Replanner *replanner);
/* Whether the plan still moves about as far as the one for which the program was scaled. */
bool solve_suits_scales(const Replanner *replanner);

/* From the plan that was `carried`, or else afresh. */
NlpOutcome solve_cold(Replanner *replanner, const double *carried, Replan *replan);

/* When a target first gives way, an obstacle may only seem to bar it. */
NlpOutcome solve_detours(Replanner *replanner, NlpOutcome outcome, Replan *replan);

/* From a solution of the relaxation, a plan with the controls' values, in the replanner's point. False if
 * there is none. */
bool solve_sequence(Replanner *replanner, const NlpPoint *relaxed, NlpOutcome outcome, Replan *replan);
