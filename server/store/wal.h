/* The write-ahead log, and which file it belongs to.
 *
 * SQLite replays whatever log lies beside a file, which ruins a copy that was put in the file's place. So the
 * first transaction after each checkpoint moves a stamp on, from "A B." to "B C.", with a random C. Before it
 * is checkpointed the file has B and afterwards C, and no copy from another time has either. */
#pragma once

#include "store/connection.h"
#include "store/files.h"

typedef struct {
    Connection *writer;
    bool stamp_due; /* the next transaction may begin a new log */
} Wal;

/* Takes over the writer's checkpoints. The stamp must have been migrated in. */
void wal_start(Wal *wal, Connection *writer);
/* Commits a transaction that has changed something. */
bool wal_commit(Wal *wal, Error *error);
/* Moves the log into the file, and gives back its room. False if a reader or the disk prevents it. */
bool wal_empty(Wal *wal);
/* For a change that moves the stamp's page: until the next wal_commit(), the log makes no claim. */
bool wal_unstamp(Wal *wal, Error *error);

/* Makes the log's index, before SQLite does. That is mapped, so a write there that finds no room kills the
 * process, and on Btrfs every write needs room unless the file was marked while it was empty. */
void wal_make_index(const FilePath *path);

typedef enum {
    WAL_ABSENT,   /* or it has no transaction */
    WAL_OWN,      /* by its stamp */
    WAL_UNSTAMPED /* by an earlier version or another program, so only a full check can tell */
} WalOrigin;

/* Refuses a file, even an absent one, that the log beside it does not belong to, and one that an interrupted
 * copy left. It changes neither, and makes the index if SQLite would. Call it with no connection open and no
 * daemon writing. */
bool wal_inspect(const FilePath *path, WalOrigin *origin, Error *error);
