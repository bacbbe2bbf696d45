/* A copy of a database, which a daemon may be using. */
#pragma once

#include "base/error.h"

/* The copy is of one moment, whole and on disk when this returns. It replaces no file. */
bool backup_write(const char *path, const char *copy_path, Error *error);
