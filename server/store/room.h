/* Keeps a way out of a full disk.
 *
 * A deletion must first be written to the log, so a ballast file holds room for that. The log can always be
 * emptied, since the file gets room for a transaction's pages before it commits. And the pages that deletions
 * free go back to the disk when that is short. For the writer's thread, between transactions unless it says
 * so. */
#pragma once

#include <sys/types.h>

#include "store/wal.h"

typedef struct {
    Wal *wal;
    int file; /* the database's descriptor */
    FilePath ballast;
    off_t ballast_bytes; /* that are known to be held */
} DiskRoom;

/* Gives up the ballast, and says whether there was one. */
bool room_release(DiskRoom *room);
/* Takes as much of the ballast as it lacks and the disk has. It costs nothing once that is all of it. */
void room_reserve(DiskRoom *room);

/* In a transaction, before it commits. */
bool room_allocate(DiskRoom *room, Error *error);
bool room_is_short(const DiskRoom *room);
/* Empties the log and shrinks the file. It may release the ballast. */
void room_reclaim(DiskRoom *room);

/* Rewrites a file from an earlier version so that it can shrink, if the disk has room for that. */
bool room_convert(DiskRoom *room, Error *error);
