/* Whether a model's functions and tables suit a system. */
#pragma once

#include "model/system.h"

/* Whether the system has each of them and was compiled for it, and needs no others. Where a network replaces
 * its dynamics, they need none. Errors' paths start at "/model". */
bool functions_check(const LearnedFunction *functions, int count, bool with_dynamics, const System *system,
                     Error *error);
