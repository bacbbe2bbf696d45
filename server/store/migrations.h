/* The database's schema, as the steps that build it. */
#pragma once

#include "store/connection.h"

/* Writes nothing. Refuses a file that is another program's, or from a newer version. */
bool schema_version(Connection *connection, int *version, Error *error);
/* Brings the file up to date, in a transaction per step. */
bool schema_migrate(Connection *connection, int version, Error *error);

/* These two take a file of any version. */

/* Reads all of it, and refuses it if it is damaged. */
bool schema_check(Connection *connection, Error *error);
/* Records that no daemon has used it. */
bool schema_mark_copy(Connection *connection, Error *error);
