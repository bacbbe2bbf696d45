/* A checked copy of a database, under a temporary name beside where it is to go. */
#pragma once

#include "store/files.h"

/* It is on disk when this returns, and no daemon has used it. If this fails, or SIGINT, SIGTERM or SIGHUP
 * comes before draft_discard(), nothing is left. A process has one at a time. */
bool draft_write(const char *source, const FilePath *destination, FilePath *draft, Error *error);
/* Deletes its temporary name, if it still has that. */
void draft_discard(void);
