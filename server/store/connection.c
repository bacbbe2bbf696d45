#include "store/connection.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool connection_explain_disk(Connection *connection, int cause, Error *error) {
    connection->disk_failed = true;
    if (cause == ENOSPC)
        return error_set(error, ERROR_RESOURCE, "the database's disk is full; free some space");
    return error_set(error, ERROR_RESOURCE, "disk I/O error: %s",
                     cause ? strerror(cause) : "check the disk, and its free space");
}

bool connection_explain_damage(Error *error) {
    return error_set(error, ERROR_RESOURCE,
                     "the database is damaged; keep the file, and restore a sound backup");
}

bool connection_explain(Connection *connection, Error *error) {
    const char *message = sqlite3_errmsg(connection->handle);
    switch (sqlite3_errcode(connection->handle)) {
    case SQLITE_FULL:
        return connection_explain_disk(connection, ENOSPC, error);
    case SQLITE_BUSY:
        return error_set(error, ERROR_RESOURCE,
                         "another program has locked the database; end its transaction");
    case SQLITE_READONLY:
        return error_set(error, ERROR_RESOURCE,
                         "the database or its folder is read-only; make both writable");
    case SQLITE_CORRUPT:
        return connection_explain_damage(error);
    case SQLITE_TOOBIG:
        return error_set(error, ERROR_TOO_LARGE, "this is past the 1 GB that can be stored; make it smaller");
    case SQLITE_IOERR:
        return connection_explain_disk(connection, sqlite3_system_errno(connection->handle), error);
    case SQLITE_CANTOPEN:
        return error_set(error, ERROR_RESOURCE, "%s: %s", message,
                         strerror(sqlite3_system_errno(connection->handle)));
    default:
        return error_set(error, ERROR_RESOURCE, "the database failed: %s", message);
    }
}

bool connection_open(Connection *connection, const char *location, int access, Error *error) {
    if (sqlite3_open_v2(location, &connection->handle, access | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return connection_explain(connection, error);
    sqlite3_busy_timeout(connection->handle, LOCK_TIMEOUT_MS);
    return true;
}

void connection_close(Connection *connection) {
    for (int i = 0; i < MAX_PREPARED; i++)
        sqlite3_finalize(connection->prepared[i].query);
    sqlite3_close(connection->handle);
}

bool connection_execute(Connection *connection, const char *sql, Error *error) {
    return sqlite3_exec(connection->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           connection_explain(connection, error);
}

static sqlite3_stmt *prepare(Connection *connection, const char *sql) {
    int i = 0;
    while (connection->prepared[i].sql && connection->prepared[i].sql != sql)
        i++;
    assert(i < MAX_PREPARED - 1);
    connection->prepared[i].sql = sql;
    sqlite3_stmt **query = &connection->prepared[i].query;
    if (!*query)
        sqlite3_prepare_v3(connection->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, query, NULL);
    return *query;
}

bool connection_read_integer(Connection *connection, const char *sql, int *value, Error *error) {
    sqlite3_stmt *query = prepare(connection, sql);
    const int status = query ? sqlite3_step(query) : SQLITE_ERROR;
    *value = status == SQLITE_ROW ? sqlite3_column_int(query, 0) : 0;
    const bool read = status == SQLITE_ROW || status == SQLITE_DONE || connection_explain(connection, error);
    sqlite3_reset(query);
    return read;
}

void connection_roll_back(Connection *connection) {
    if (!sqlite3_get_autocommit(connection->handle))
        sqlite3_exec(connection->handle, "ROLLBACK", NULL, NULL, NULL);
}

typedef struct {
    Connection *connection;
    Arena *arena;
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
            if (!text && sqlite3_errcode(fetch->connection->handle) == SQLITE_NOMEM)
                return connection_explain(fetch->connection, error);
            const char *copy =
                text ? COPY(fetch->arena, char, text, sqlite3_column_bytes(fetch->query, i) + 1) : NULL;
            *PUSH(fetch->arena, cells) = copy;
        }
    rows->cells = cells.items;
    return status == SQLITE_DONE || connection_explain(fetch->connection, error);
}

bool connection_run(Connection *connection, Arena *arena, const Statement *statement, ResultRows *rows,
                    Error *error) {
    sqlite3_stmt *query = prepare(connection, statement->sql);
    if (!query)
        return connection_explain(connection, error);
    int status = SQLITE_OK;
    for (int i = 0; status == SQLITE_OK && i < sqlite3_bind_parameter_count(query); i++)
        status = sqlite3_bind_text(query, i + 1, statement->values[i], -1, SQLITE_STATIC);
    const bool done = status == SQLITE_OK
                          ? arena_try(arena, fetch_rows, &(Fetch){connection, arena, query, rows}, error)
                          : connection_explain(connection, error);
    sqlite3_reset(query);
    sqlite3_clear_bindings(query); /* the values are the caller's */
    return done;
}
