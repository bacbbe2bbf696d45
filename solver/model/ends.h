/* What a system says of a run's ends, beyond numbers: starts that are expressions, initial(x) and periodic
 * states. */
#pragma once

#include "model/system.h"
#include "parse/parse.h"

typedef struct {
    System *system;
    bool terminal; /* whether what is being parsed holds at the end, and so may look back at the start */
} EndScope;

/* initial(x). Its first use gives the system its symbols for the states' starts. */
Function ends_initial_function(EndScope *scope);

/* Parses the states' starts, and adds a terminal constraint for each periodic state. Errors' paths start at
 * "/states". */
bool ends_compile(Arena *arena, System *system, const Scope *scope, Error *error);

/* Writes the value of each start, given one for each setting, to an array with an item per state. */
void ends_evaluate_starts(Arena *arena, const System *system, const double *settings, double *starts);
