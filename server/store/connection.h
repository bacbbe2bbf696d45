/* One connection to SQLite, for one thread at a time. Every value travels as text. */
#pragma once

#include <sqlite3.h>
#include <stdlib.h>

#include "base/arena.h"

enum { LOCK_TIMEOUT_MS = 5000 }; /* outlasts another program's short transaction, but not a stuck one */
enum { MAX_PREPARED = 96 };      /* must exceed the number of distinct statements in store/ */

typedef struct {
    sqlite3 *handle;
    bool disk_failed; /* set by a failure that more room may cure; its user clears it */
    struct {
        const char *sql;
        sqlite3_stmt *query;
    } prepared[MAX_PREPARED];
} Connection;

typedef struct {
    const char *sql;       /* a string literal, since its address names the prepared form */
    const char *values[6]; /* for ?1, ?2, ... */
} Statement;

typedef struct {
    const char **cells; /* row after row; NULL for SQL's NULL */
    int count, width;
} ResultRows;

static inline const char **row_at(ResultRows rows, int index) {
    return rows.cells + (ptrdiff_t)index * rows.width;
}

static inline int cell_int(const char *cell) {
    return (int)strtol(cell, NULL, 10);
}

/* `location` is a full path, which SQLite cannot mistake for ":memory:", or a URI. The file must exist, and
 * the connection be zeroed. Close it even if this fails. */
bool connection_open(Connection *connection, const char *location, int access, Error *error);
void connection_close(Connection *connection);

/* Runs any number of statements that take no values. */
bool connection_execute(Connection *connection, const char *sql, Error *error);
/* Never leaves through arena_try(), so the caller may hold a lock. */
bool connection_run(Connection *connection, Arena *arena, const Statement *statement, ResultRows *rows,
                    Error *error);
/* The first value that a string literal gives, or 0 if it gives no row. */
bool connection_read_integer(Connection *connection, const char *sql, int *value, Error *error);
/* Does nothing outside a transaction. */
void connection_roll_back(Connection *connection);

/* Puts the last failure in an operator's words. Returns false. */
bool connection_explain(Connection *connection, Error *error);
/* Likewise an errno from the database's disk, which may be 0 if it is unknown. */
bool connection_explain_disk(Connection *connection, int cause, Error *error);
bool connection_explain_damage(Error *error);
