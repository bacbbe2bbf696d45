#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/monitor.h"
#include "store/migrations.h"

/* The size limit shrinks the log again after a large upload. */
static const char SETTINGS[] = "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
                               "PRAGMA journal_size_limit = 16000000; PRAGMA synchronous = FULL";

/* In WAL mode, a connection of its own keeps readers clear of the writer's fsync. */
struct Database {
    Connection writer, reader;
    pthread_mutex_t writing, reading;
    int claim; /* holds the flock() that keeps other daemons out */
    char file_id[40];
    bool unused;
};

/* By the header's write version. Every daemon sets WAL mode, and a backup is made without it. */
static bool is_in_wal_mode(int file) {
    enum { WRITE_VERSION_OFFSET = 18, WAL = 2 };
    char version;
    return pread(file, &version, 1, WRITE_VERSION_OFFSET) == 1 && version == WAL;
}

static bool claim_file(Database *database, const char *path, Error *error) {
    database->claim = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat file;
    if (database->claim >= 0 && flock(database->claim, LOCK_EX | LOCK_NB) == 0 &&
        fstat(database->claim, &file) == 0) {
        snprintf(database->file_id, sizeof database->file_id, "%jx-%jx", (uintmax_t)file.st_dev,
                 (uintmax_t)file.st_ino);
        database->unused = !is_in_wal_mode(database->claim);
        return true;
    }
    return error_set(error, ERROR_RESOURCE, "%s",
                     errno == EWOULDBLOCK
                         ? "another costated is using it; stop that one, or choose another --db"
                     : errno == EACCES || errno == EROFS
                         ? "it is read-only to this user, or its folder is; make both writable"
                         : strerror(errno));
}

Database *database_open(const char *path, Error *error) {
    Database *database = malloc(sizeof *database);
    if (!database) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *database = (Database){.writing = PTHREAD_MUTEX_INITIALIZER, .reading = PTHREAD_MUTEX_INITIALIZER};
    Connection *writer = &database->writer;
    Error cause;
    int version;
    if (claim_file(database, path, &cause) && connection_open(writer, path, SQLITE_OPEN_READWRITE, &cause) &&
        schema_version(writer, &version, &cause) && connection_execute(writer, SETTINGS, &cause) &&
        schema_migrate(writer, version, &cause) &&
        connection_open(&database->reader, path, SQLITE_OPEN_READONLY, &cause))
        return database;
    error_set(error, cause.kind, "cannot open %s: %s", path, cause.message);
    database_close(database);
    return NULL;
}

void database_close(Database *database) {
    if (!database)
        return;
    connection_close(&database->reader);
    connection_close(&database->writer);
    if (database->claim >= 0)
        close(database->claim); /* last: closing any descriptor of the file drops SQLite's own locks */
    free(database);
}

const char *database_file_id(const Database *database) {
    return database->file_id;
}

bool database_is_unused(const Database *database) {
    return database->unused;
}

bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error) {
    pthread_mutex_lock(&database->reading);
    const bool done = connection_run(&database->reader, arena, &statement, rows, error);
    pthread_mutex_unlock(&database->reading);
    return done;
}

static void roll_back(Connection *writer) {
    if (!sqlite3_get_autocommit(writer->handle))
        connection_execute(writer, "ROLLBACK", &(Error){0});
}

/* Time spent waiting for the mutex counts towards the time-out on another program's lock. Otherwise each
 * queued writer would wait that long in turn. */
static bool transact(Database *database, Arena *arena, const char *beginning, const Statement *statements,
                     int count, ResultRows *rows, Error *error) {
    Connection *writer = &database->writer;
    const double arrival = clock_seconds();
    pthread_mutex_lock(&database->writing);
    roll_back(writer); /* the last one may have failed for want of memory */
    sqlite3_busy_timeout(writer->handle, LOCK_TIMEOUT_MS - (int)(1e3 * (clock_seconds() - arrival)));
    bool done = connection_execute(writer, beginning, error) &&
                connection_run(writer, arena, statements, rows, error);
    for (int i = 1; done && rows->count && i < count; i++)
        done = !statements[i].sql || connection_run(writer, arena, &statements[i], &(ResultRows){0}, error);
    done = done && connection_execute(writer, "COMMIT", error);
    roll_back(writer);
    pthread_mutex_unlock(&database->writing);
    return done;
}

bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error) {
    return transact(database, arena, "PRAGMA synchronous = FULL; BEGIN IMMEDIATE", statements, count, rows,
                    error);
}

bool database_write_unsynced(Database *database, Arena *arena, Statement statement, ResultRows *rows,
                             Error *error) {
    return transact(database, arena, "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE", &statement, 1, rows,
                    error);
}

bool database_prune(Database *database, Arena *arena, const char *pruning, double days, int *deleted,
                    Error *error) {
    const Statement removal = {pruning, {arena_printf(arena, "-%.9f days", days)}};
    ResultRows rows = {0};
    const bool done = database_write_unsynced(database, arena, removal, &rows, error);
    *deleted = rows.count;
    return done;
}

bool database_read_page(Database *database, Arena *arena, Statement statement, Page *page, ResultRows *rows,
                        Error *error) {
    statement.values[0] = page->cursor;
    statement.values[1] = arena_printf(arena, "%d", page->limit);
    if (!database_read(database, arena, statement, rows, error))
        return false;
    const bool more = rows->count > page->limit;
    rows->count -= more;
    page->cursor = more ? row_at(*rows, rows->count - 1)[0] : NULL;
    return true;
}
