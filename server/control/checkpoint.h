/* What a controller's steps have left behind: its memory and its changes. Each step puts them where they
 * outlive the process. The database gets them later, and has them when the machine has restarted. Both copies
 * say how many steps they follow, and the later one wins. The caller keeps threads apart. */
#pragma once

#include "api/changes.h"
#include "store/controller_table.h"

typedef struct Checkpoint Checkpoint;

/* It ends with the arena, and leaves nothing behind unless the database lacks it. */
Checkpoint *checkpoint_create(Arena *arena, const char *file_id, StoredController stored);

/* Replaces the database's changes, if there are later ones. */
void checkpoint_recall_changes(const Checkpoint *checkpoint, Arena *arena, const System *system,
                               ControllerChanges *changes);
/* False if there is a memory, and the controller cannot take it. */
bool checkpoint_recall_memory(const Checkpoint *checkpoint, Controller *controller);

/* After a step. `changes` is NULL if it made none. */
void checkpoint_record(Checkpoint *checkpoint, const Controller *controller, const ChangeSet *changes);

typedef struct {
    long steps; /* 0 if the database lacks nothing */
    Unpacker memory;
    bool has_changes; /* that the database lacks */
} CheckpointCopy;

CheckpointCopy checkpoint_copy_unsaved(const Checkpoint *checkpoint, Arena *arena);
/* The slow part, for which no step need wait: sets the steps and the memory. */
void checkpoint_copy_write(CheckpointCopy copy, Arena *arena, StoredController *stored);

void checkpoint_note_saved(Checkpoint *checkpoint, StoredController stored);
/* Any thread may call this at any time. */
void checkpoint_note_deleted(Checkpoint *checkpoint);
