/* From a system as the user wrote it to one that can be used. */
#pragma once

#include "model/system.h"

/* Checks everything but the types of the fields. Errors' paths start inside the system ("/dynamics/v"). The
 * system keeps pointing at the spec's arrays and strings. */
System *system_compile(Arena *arena, const SystemSpec *spec, Error *error);
