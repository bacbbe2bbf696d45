/* The database's schema, as the steps that build it. */
#pragma once

/* Step i takes a file from user_version i to i + 1. Add steps; never change one that has been released. */
extern const char *const MIGRATIONS[];
extern const int SCHEMA_VERSION;
