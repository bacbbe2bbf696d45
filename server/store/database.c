#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/migrations.h"

enum { APPLICATION_ID = 0x434f5354 /* "COST" */, BUSY_TIMEOUT_MS = 5000 };

/* The size limit shrinks the log again after a large upload. */
static const char SETTINGS[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
    "PRAGMA journal_size_limit = 16000000";

typedef struct {
    sqlite3 *handle;
    pthread_mutex_t lock;
} Connection;

/* In WAL mode, a connection of its own keeps readers clear of the writer's fsync. */
struct Database {
    Connection writer, reader;
    int claim; /* holds the flock() that keeps other daemons out */
};

static bool explain(sqlite3 *handle, Error *error) {
    return error_set(error, ERROR_RESOURCE, "the database failed: %s", sqlite3_errmsg(handle));
}

static bool execute(sqlite3 *handle, const char *sql, Error *error) {
    return sqlite3_exec(handle, sql, NULL, NULL, NULL) == SQLITE_OK || explain(handle, error);
}

static bool read_integer(sqlite3 *handle, const char *sql, int *value, Error *error) {
    sqlite3_stmt *query = NULL;
    const bool found =
        sqlite3_prepare_v2(handle, sql, -1, &query, NULL) == SQLITE_OK && sqlite3_step(query) == SQLITE_ROW;
    if (found)
        *value = sqlite3_column_int(query, 0);
    else
        explain(handle, error);
    sqlite3_finalize(query);
    return found;
}

static bool migrate(sqlite3 *handle, Error *error) {
    int application, version, tables;
    if (!read_integer(handle, "PRAGMA application_id", &application, error) ||
        !read_integer(handle, "PRAGMA user_version", &version, error) ||
        !read_integer(handle, "SELECT count(*) FROM sqlite_schema", &tables, error))
        return false;
    if (version < 0 || (application != APPLICATION_ID && (tables || version)))
        return error_set(error, ERROR_CONFLICT, "it is another program's database; choose another --db");
    if (version > SCHEMA_VERSION)
        return error_set(error, ERROR_CONFLICT,
                         "it is from a newer costate (schema %d; this one knows up to %d); upgrade costate",
                         version, SCHEMA_VERSION);
    if (!execute(handle, SETTINGS, error))
        return false;
    for (; version < SCHEMA_VERSION; version++) {
        char stamp[128];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                 APPLICATION_ID, version + 1);
        if (!execute(handle, "BEGIN IMMEDIATE", error) || !execute(handle, MIGRATIONS[version], error) ||
            !execute(handle, stamp, error))
            return false;
    }
    return true;
}

static bool connect_to(const char *path, int access, Connection *connection, Error *error) {
    if (sqlite3_open_v2(path, &connection->handle, access | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return explain(connection->handle, error);
    sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS);
    return true;
}

/* Also finds the file's full path, which SQLite cannot mistake for ":memory:" or a URI. */
static bool claim_file(Database *database, const char *path, char full_path[PATH_MAX], Error *error) {
    database->claim = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->claim >= 0 && flock(database->claim, LOCK_EX | LOCK_NB) == 0 && realpath(path, full_path))
        return true;
    return error_set(error, ERROR_RESOURCE, "%s",
                     errno == EWOULDBLOCK
                         ? "another costated is using it; stop that one, or choose another --db"
                         : strerror(errno));
}

Database *database_open(const char *path, Error *error) {
    Database *database = malloc(sizeof *database);
    if (!database) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *database =
        (Database){.writer.lock = PTHREAD_MUTEX_INITIALIZER, .reader.lock = PTHREAD_MUTEX_INITIALIZER};
    char full_path[PATH_MAX];
    Error cause;
    if (claim_file(database, path, full_path, &cause) &&
        connect_to(full_path, SQLITE_OPEN_READWRITE, &database->writer, &cause) &&
        migrate(database->writer.handle, &cause) &&
        connect_to(full_path, SQLITE_OPEN_READONLY, &database->reader, &cause))
        return database;
    error_set(error, cause.kind, "cannot open %s: %s", path, cause.message);
    database_close(database);
    return NULL;
}

void database_close(Database *database) {
    if (!database)
        return;
    sqlite3_close(database->reader.handle);
    sqlite3_close(database->writer.handle);
    if (database->claim >= 0)
        close(database->claim); /* last: closing any descriptor of the file drops SQLite's own locks */
    free(database);
}

typedef struct {
    Arena *arena;
    sqlite3 *handle;
    sqlite3_stmt *query;
    ResultRows *rows;
} Fetch;

static bool fetch_rows(void *context, Error *error) {
    const Fetch *fetch = context;
    ResultRows *rows = fetch->rows;
    *rows = (ResultRows){.width = sqlite3_column_count(fetch->query)};
    LIST(const char *) cells = {0};
    int status;
    for (; (status = sqlite3_step(fetch->query)) == SQLITE_ROW; rows->count++)
        for (int i = 0; i < rows->width; i++) {
            const unsigned char *text = sqlite3_column_text(fetch->query, i);
            if (!text && sqlite3_errcode(fetch->handle) == SQLITE_NOMEM)
                return explain(fetch->handle, error);
            const char *copy =
                text ? COPY(fetch->arena, char, text, sqlite3_column_bytes(fetch->query, i) + 1) : NULL;
            *PUSH(fetch->arena, cells) = copy;
        }
    rows->cells = cells.items;
    return status == SQLITE_DONE || explain(fetch->handle, error);
}

/* Has its own arena_try(), because the caller holds a lock. */
static bool run(sqlite3 *handle, Arena *arena, const Statement *statement, ResultRows *rows, Error *error) {
    Fetch fetch = {arena, handle, .rows = rows};
    int status = sqlite3_prepare_v2(handle, statement->sql, -1, &fetch.query, NULL);
    for (int i = 0; status == SQLITE_OK && i < sqlite3_bind_parameter_count(fetch.query); i++)
        status = sqlite3_bind_text(fetch.query, i + 1, statement->values[i], -1, SQLITE_STATIC);
    const bool done =
        status == SQLITE_OK ? arena_try(arena, fetch_rows, &fetch, error) : explain(handle, error);
    sqlite3_finalize(fetch.query);
    return done;
}

bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error) {
    pthread_mutex_lock(&database->reader.lock);
    const bool done = run(database->reader.handle, arena, &statement, rows, error);
    pthread_mutex_unlock(&database->reader.lock);
    return done;
}

bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error) {
    sqlite3 *handle = database->writer.handle;
    pthread_mutex_lock(&database->writer.lock);
    bool done = execute(handle, "BEGIN IMMEDIATE", error) && run(handle, arena, statements, rows, error);
    for (int i = 1; done && rows->count && i < count; i++)
        done = run(handle, arena, &statements[i], &(ResultRows){0}, error);
    done = done && execute(handle, "COMMIT", error);
    if (!sqlite3_get_autocommit(handle))
        sqlite3_exec(handle, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&database->writer.lock);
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
