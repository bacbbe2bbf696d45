/* Parsing all the expressions of a system into its graph. Only compile.c needs this. */
#pragma once

#include "model/system.h"

/* The system has its spec, settings and symbol numbers; this fills in the rest. */
bool equations_parse(Arena *arena, System *system, Error *error);
