/* Copies of a database, and putting one back. */
#pragma once

#include "store/files.h"

/* Copies one moment of a database, which a daemon may be using. Refuses a damaged one. The copy gets its name
 * only once it is whole and on disk, and replaces no file. */
bool backup_write(const char *path, const char *copy_path, Error *error);

/* Puts such a copy in place of a database that no daemon is using, or where there is none. What was there
 * gets the name `kept`, which is empty if there was nothing. */
bool backup_restore(const char *copy_path, const char *path, FilePath *kept, Error *error);
