/* The calls of learned functions in a system's expressions. */
#pragma once

#include "model/system.h"
#include "parse/parse.h"

typedef struct {
    Arena *arena;
    System *system;
    LIST(CallArgument) arguments; /* so far */
} CallScope;

/* For a parser's scope: the system's learned function of that name. If it has none with so many arguments,
 * the value is undefined, and model_check() says why. */
Function calls_function(CallScope *scope, const char *name, int arguments);

/* Once all its expressions are parsed in that scope, gives the system the arguments of the calls that they
 * use. */
void calls_publish(CallScope *scope, const Scope *parser);
