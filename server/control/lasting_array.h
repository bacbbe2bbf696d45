/* An array of numbers that outlives the process: a mapped file in a folder that is in memory, so writing it
 * takes no system call and waits for no disk. Whenever the process dies, the file holds the last array that
 * was committed, whole. Where there can be no such file, it lives in the process alone. */
#pragma once

#include "base/arena.h"
#include "controller/packing.h"

typedef struct LastingArray LastingArray;

/* Takes up the file of that name, if an earlier process left one. Otherwise the first write makes it. `saved`
 * is the database's version. If the file knows of a later one, the database has been put back, and the file
 * is emptied. It is closed with the arena. */
LastingArray *lasting_open(Arena *arena, const char *name, long saved);
/* That the database has this version. */
void lasting_note_saved(LastingArray *array, long saved);
/* Deletes the file. What has been read stays valid. */
void lasting_discard(const LastingArray *array);

/* The last commit's; 0 if there has been none. */
long lasting_version(const LastingArray *array);
/* They last until the next write begins. */
Unpacker lasting_read(const LastingArray *array);

/* Room for the next array, beside the last. */
Packer lasting_begin(LastingArray *array, size_t count);
void lasting_commit(LastingArray *array, long version);
