/* Checking and parsing a system's phases. */
#pragma once

#include "model/system.h"
#include "parse/parse.h"

/* Reads a list of constraints as the system's own are read. Its context is the scope's. */
typedef bool ConstraintParser(void *context, const char **texts, const double *penalties, int *count,
                              bool terminal, Constraint **parsed);

/* The rest of the system must be parsed. Errors' paths are the system's. */
bool phases_parse(Arena *arena, System *system, const Scope *scope, ConstraintParser *parse_constraints,
                  Error *error);

/* Whether it makes sense as a phase's duration. The error's path is empty. */
bool phases_check_duration(const SystemSpec *spec, Horizon duration, Error *error);

static inline bool error_in_phase(Error *error, int phase) {
    error_in_item(error, phase);
    return error_in_field(error, "phases");
}
