/* System documents. */
#pragma once

#include "api/library.h"
#include "model/system.h"

FieldReader read_system;  /* const System *, compiled */
FieldReader read_horizon; /* Horizon */

/* Checks a system for the store. It must have a name, and that must be `name` unless that is NULL. */
bool system_prepare(Reading in, const char *name, NewDocument *document);
