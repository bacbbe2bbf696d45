#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "store/migrations.h"

/* The pages say WAL, as a used file's do; see database_is_unused(). The first pragma makes SQLite notice. */
static const char MARK_UNUSED[] = "PRAGMA user_version; PRAGMA journal_mode = DELETE";

/* In one step, which holds a snapshot: several would start over whenever the daemon writes. */
static bool copy_pages(Connection *source, Connection *copy, Error *error) {
    sqlite3_backup *backup = sqlite3_backup_init(copy->handle, "main", source->handle, "main");
    const int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE || connection_explain(copy, error);
}

static bool fill(Connection *source, const char *copy_path, Error *error) {
    Connection copy = {0};
    const bool filled = connection_open(&copy, copy_path, SQLITE_OPEN_READWRITE, error) &&
                        copy_pages(source, &copy, error) && connection_execute(&copy, MARK_UNUSED, error);
    connection_close(&copy);
    if (!filled)
        unlink(copy_path);
    return filled;
}

static bool create(const char *path, Error *error) {
    const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (file >= 0 && close(file) == 0) || error_set(error, ERROR_RESOURCE, "%s", strerror(errno));
}

bool backup_write(const char *path, const char *copy_path, Error *error) {
    Connection source = {0};
    Error cause;
    const bool written = connection_open(&source, path, SQLITE_OPEN_READONLY, &cause) &&
                         schema_version(&source, &(int){0}, &cause) && create(copy_path, &cause) &&
                         fill(&source, copy_path, &cause);
    connection_close(&source);
    return written ||
           error_set(error, cause.kind, "cannot copy %s to %s: %s", path, copy_path, cause.message);
}
