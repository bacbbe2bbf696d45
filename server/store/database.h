/* The SQLite file: its schema, and statements run safely from any thread. Every value travels as text. */
#pragma once

#include "base/arena.h"

typedef struct Database Database;

/* Creates or migrates the file. Refuses one that is another program's, from a newer version, or in use. */
Database *database_open(const char *path, Error *error);
void database_close(Database *database);

typedef struct {
    const char *sql;
    const char *values[6]; /* for ?1, ?2, ... */
} Statement;

typedef struct {
    const char **cells; /* row after row; NULL for SQL's NULL */
    int count, width;
} ResultRows;

static inline const char **row_at(ResultRows rows, int index) {
    return rows.cells + (ptrdiff_t)index * rows.width;
}

/* Never waits for a writer. */
bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error);

/* One transaction, which is on disk when this returns. `rows` are the first statement's, and the others run
 * only if it returned some, so that it can guard them. It never leaves through arena_try(). */
bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error);

/* One page of a list, newest first. */
typedef struct {
    int limit;
    const char
        *cursor; /* NULL for the first page; after a read, that of the next, or NULL if there is none */
} Page;

/* The statement must select `seq` first, and end in PAGE_CLAUSE, whose values this supplies. */
bool database_read_page(Database *database, Arena *arena, Statement statement, Page *page, ResultRows *rows,
                        Error *error);
#define PAGE_CLAUSE " seq < CAST(ifnull(?1, 1e18) AS INTEGER) ORDER BY seq DESC LIMIT ?2 + 1"

#define SQL_NOW "strftime('%Y-%m-%dT%H:%M:%fZ')"
