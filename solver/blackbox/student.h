/* Learning measured states from networks that have an output map instead.
 *
 * Those are the better guide to a short log: a sensor's range or an overflow is a simple bend in their
 * outputs, where a measured state needs stiff dynamics for it. So they are chosen and averaged, and their
 * consensus gives a network with the system's own states several times the data. */
#pragma once

#include "blackbox/training.h"

/* The problem with every output learned; or itself, if they are already, or if the log is not short. */
const BlackBoxProblem *teachers_problem(Arena *arena, const BlackBoxProblem *problem);

/* Replaces a teacher, which has a path through `log`, by the best of a few networks for the problem itself.
 * That log begins with the problem's. False if all of them fail. */
bool student_train(Arena *arena, const BlackBoxProblem *problem, const StepLog *log, const Recipe *recipe,
                   const Monitor *monitor, CandidateNetwork *candidate);
