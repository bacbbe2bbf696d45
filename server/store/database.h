/* The SQLite file: its schema, and statements run safely from any thread. */
#pragma once

#include "store/connection.h"

typedef struct Database Database;

/* Creates or migrates the file. Refuses one that is another program's, from a newer version, in use, on a
 * network file system, or beside another copy's log. */
Database *database_open(const char *path, Error *error);
void database_close(Database *database);
/* See files_id(). */
const char *database_file_id(const Database *database);
/* Its last daemon left something unsaved, or did not stop cleanly. That is never so of a backup, though it
 * may have the id of the file that it replaces. */
bool database_was_left_in_use(const Database *database);
/* For the next start. No other thread may be writing. */
bool database_mark_in_use(Database *database, bool in_use, Error *error);
/* Whether room on the disk is held back for deletions. Until then, any write may use it. */
void database_keep_ballast(Database *database, bool keep);

typedef LIST(Statement) Statements;

/* Never waits for a writer. */
bool database_read(Database *database, Arena *arena, Statement statement, ResultRows *rows, Error *error);

/* One transaction, which is on disk when this returns. `rows` are the first statement's, and the others run
 * only if it returned some, so that it can guard them. One without SQL is skipped. It never leaves through
 * arena_try(). */
bool database_write(Database *database, Arena *arena, const Statement *statements, int count,
                    ResultRows *rows, Error *error);

/* Runs `body` under arena_try() while no other thread can write, so that what it reads is still so when it
 * writes. */
bool database_exclusively(Database *database, Arena *arena, bool (*body)(void *context, Error *error),
                          void *context, Error *error);

/* One statement that a loss of power may undo, though a crash of the daemon cannot. It waits for no disk. */
bool database_write_unsynced(Database *database, Arena *arena, Statement statement, ResultRows *rows,
                             Error *error);

/* One statement that frees room, and so works on a full disk. It returns the rows that it changed, which are
 * `most` at most. If that is over 1 it must select them with PORTION, and on a full disk may leave some. */
bool database_delete(Database *database, Arena *arena, Statement statement, int most, ResultRows *rows,
                     Error *error);
#define PORTION " LIMIT CAST(?6 AS INTEGER)"
enum { PORTION_VALUE = 5 };

/* Deletes a portion of the rows that are older than `days`, small enough to hold nobody up. */
bool database_prune(Database *database, Arena *arena, const char *pruning, double days, int *deleted,
                    Error *error);
#define PRUNING(table, stamp)                                                        \
    "DELETE FROM " table " WHERE rowid IN (SELECT rowid FROM " table " WHERE " stamp \
    " < strftime(" STAMP_FORMAT ", 'now', ?1)" PORTION ") RETURNING 1"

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
