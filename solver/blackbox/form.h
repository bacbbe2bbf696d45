/* Restrictions on a black box's form, above all the one that keeps it from running away.
 *
 * Bounded units push the states only so far, so if the linear part is stable, bounded inputs give bounded
 * states, however far from the data. */
#pragma once

#include "blackbox/window_fit.h"
#include "subspace/state_space.h"

/* Whether no mode of its linear part grows noticeably over the log. */
bool candidate_is_stable(Arena *arena, const StepLog *log, const CandidateNetwork *candidate);
/* From now on, fits leave that part's weights on the states as they are. */
void candidate_hold_modes(const CandidateNetwork *candidate);

/* 0, unless a linear model has a mode that does not settle within the log. Then it is the longest time
 * constant of the others, in rows, and at least 1. */
double integrator_lag(Arena *arena, const StepLog *log, const StateSpace *linear);
/* Gives it the form of a servo. The slowest state is a pure integrator, such as a position: it reaches the
 * outputs, but no rate. Its own rate and the outputs are linear, as kinematics are; units there would learn
 * the speeds that the reference dwells at. And the inputs act only linearly, as forces do. */
void candidate_isolate_integrator(const CandidateNetwork *candidate);
/* From now on, fits change only the constant in that integrator's rate. */
void candidate_hold_all_but_drift(const CandidateNetwork *candidate);
/* For one hidden layer: a quarter of its units serve only the learned outputs, and the rest only the rates.
 * No input then acts on an output directly. */
void candidate_remove_feedthrough(const CandidateNetwork *candidate);
