/* End-to-end learning of unknown functions and tables, whose weights imitate() takes for parameters. */
#pragma once

#include "imitate/imitate.h"

/* As imitate(), for any request. */
bool imitate_with_functions(Arena *arena, const TrainRequest *request, Gradient gradient,
                            const Monitor *monitor, Imitation *result, Error *error);
