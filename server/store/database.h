/* The SQLite file: its schema, and statements run safely from any thread. */
#pragma once

#include "store/connection.h"

typedef struct Database Database;

/* Creates or migrates the file. Refuses one that is another program's, from a newer version, or in use. */
Database *database_open(const char *path, Error *error);
void database_close(Database *database);
/* Tells its file from any other on this machine, even a copy. */
const char *database_file_id(const Database *database);
/* No daemon had opened it before: it is new, or a backup. It may have the id of the file that it replaces. */
bool database_is_unused(const Database *database);

typedef LIST(Statement) Statements;

/* Never waits for a writer. */
bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error);

/* One transaction, which is on disk when this returns. `rows` are the first statement's, and the others run
 * only if it returned some, so that it can guard them. One without SQL is skipped. It never leaves through
 * arena_try(). */
bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error);

/* One statement that a loss of power may undo, though a crash of the daemon cannot. It waits for no disk. */
bool database_write_unsynced(Database *database, Arena *arena, Statement statement, ResultRows *rows,
                             Error *error);

/* Deletes a portion of the rows that are older than `days`, small enough to hold nobody up. */
bool database_prune(Database *database, Arena *arena, const char *pruning, double days, int *deleted,
                    Error *error);
#define PRUNING(table, stamp)                                                        \
    "DELETE FROM " table " WHERE rowid IN (SELECT rowid FROM " table " WHERE " stamp \
    " < strftime(" STAMP_FORMAT ", 'now', ?1) LIMIT 200) RETURNING 1"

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

#define STAMP_FORMAT "'%Y-%m-%dT%H:%M:%fZ'"
#define SQL_NOW "strftime(" STAMP_FORMAT ")"
