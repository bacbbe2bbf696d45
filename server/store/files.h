/* A database as files: where they may lie, and who holds them. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

typedef struct {
    char text[PATH_MAX + 64]; /* with room for any ending */
} FilePath;

/* The real path of a file that need not exist yet, in a folder that does. SQLite names its own after that. */
bool files_resolve(const char *path, FilePath *resolved, Error *error);
FilePath files_beside(const FilePath *path, const char *ending);
FilePath files_folder(const FilePath *path);

typedef struct {
    char text[40];
} FileId;

/* Tells a file from any other on this machine, even a copy. */
FileId files_id(const struct stat *file);

/* ERROR_RESOURCE, in the words of errno. Returns false. */
bool files_explain(Error *error);
/* Refuses a network file system. */
bool files_are_local(const FilePath *path, Error *error);
/* Makes the names in the file's folder survive a loss of power. */
bool files_sync_folder(const FilePath *path, Error *error);

/* Opens the file for writing, and keeps every other costated out until the descriptor is closed. Close it
 * after any connection, since that drops SQLite's locks too. Gives -1 on error. */
int files_claim(const FilePath *path, Error *error);
