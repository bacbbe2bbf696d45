#include "control/checkpoint.h"

#include <stdio.h>

#include "control/lasting_array.h"

enum { HEX_NUMBER_BYTES = 32 }; /* -0x1.fffffffffffffp+1023, and a space */

struct Checkpoint {
    LastingArray *memory, *changes;
    Unpacker stored_memory; /* the database's, at the start */
    long steps, saved_steps;
    atomic_bool deleted;
};

static Unpacker read_numbers(Arena *arena, const char *text) {
    size_t count = 0;
    for (const char *at = text; *at; at++)
        count += *at == ' ';
    double *numbers = RESERVE(arena, double, count);
    char *at = (char *)text;
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtod(at, &at);
    return (Unpacker){numbers, .count = count};
}

/* In hexadecimal, which is exact and keeps what is not finite. */
static const char *write_numbers(Arena *arena, Unpacker numbers) {
    Text out = {.arena = arena};
    for (const double *number = numbers.numbers; number < numbers.numbers + numbers.count; number++)
        if (*number == 0) /* most of a large covariance, when the state is given */
            text_add(&out, "0 ");
        else
            out.size +=
                (size_t)snprintf(text_reserve(&out, HEX_NUMBER_BYTES), HEX_NUMBER_BYTES, "%a ", *number);
    return text_string(&out);
}

static long stored_steps(StoredController stored) {
    return stored.steps ? strtol(stored.steps, NULL, 10) : 0;
}

static bool is_unsaved(const Checkpoint *checkpoint, const LastingArray *array) {
    return lasting_version(array) > checkpoint->saved_steps;
}

static void finish(void *object) {
    const Checkpoint *checkpoint = object;
    if (checkpoint->saved_steps < checkpoint->steps && !checkpoint->deleted)
        return;
    lasting_discard(checkpoint->memory);
    lasting_discard(checkpoint->changes);
}

Checkpoint *checkpoint_create(Arena *arena, const char *file_id, StoredController stored) {
    Checkpoint *checkpoint = NEW(arena, Checkpoint, 1);
    const long saved = checkpoint->saved_steps = checkpoint->steps = stored_steps(stored);
    checkpoint->memory = lasting_open(arena, arena_printf(arena, "%s-%s.memory", file_id, stored.id), saved);
    checkpoint->changes =
        lasting_open(arena, arena_printf(arena, "%s-%s.changes", file_id, stored.id), saved);
    if (is_unsaved(checkpoint, checkpoint->memory))
        checkpoint->steps = lasting_version(checkpoint->memory);
    else if (stored.memory)
        checkpoint->stored_memory = read_numbers(arena, stored.memory);
    arena_defer(arena, finish, checkpoint);
    return checkpoint;
}

void checkpoint_recall_changes(const Checkpoint *checkpoint, Arena *arena, const System *system,
                               ControllerChanges *changes) {
    if (is_unsaved(checkpoint, checkpoint->changes))
        changes_unpack(arena, system, lasting_read(checkpoint->changes), changes);
}

bool checkpoint_recall_memory(const Checkpoint *checkpoint, Controller *controller) {
    return checkpoint->steps == 0 || controller_restore(controller, is_unsaved(checkpoint, checkpoint->memory)
                                                                        ? lasting_read(checkpoint->memory)
                                                                        : checkpoint->stored_memory);
}

void checkpoint_record(Checkpoint *checkpoint, const Controller *controller, const ChangeSet *changes) {
    const long steps = checkpoint->steps + 1;
    if (changes) {
        Packer out = {0};
        change_set_pack(changes, &out);
        out = lasting_begin(checkpoint->changes, out.count);
        change_set_pack(changes, &out);
        lasting_commit(checkpoint->changes, steps);
    }
    Packer out = {0};
    controller_save(controller, &out);
    out = lasting_begin(checkpoint->memory, out.count);
    controller_save(controller, &out);
    lasting_commit(checkpoint->memory, steps);
    checkpoint->steps = steps;
}

CheckpointCopy checkpoint_copy_unsaved(const Checkpoint *checkpoint, Arena *arena) {
    if (!is_unsaved(checkpoint, checkpoint->memory))
        return (CheckpointCopy){0};
    Unpacker memory = lasting_read(checkpoint->memory);
    memory.numbers = COPY(arena, double, memory.numbers, memory.count);
    return (CheckpointCopy){checkpoint->steps, memory, is_unsaved(checkpoint, checkpoint->changes)};
}

void checkpoint_copy_write(CheckpointCopy copy, Arena *arena, StoredController *stored) {
    if (copy.steps == 0)
        return;
    stored->steps = arena_printf(arena, "%ld", copy.steps);
    stored->memory = write_numbers(arena, copy.memory);
}

void checkpoint_note_saved(Checkpoint *checkpoint, StoredController stored) {
    checkpoint->saved_steps = stored_steps(stored);
    lasting_note_saved(checkpoint->memory, checkpoint->saved_steps);
    lasting_note_saved(checkpoint->changes, checkpoint->saved_steps);
}

void checkpoint_note_deleted(Checkpoint *checkpoint) {
    checkpoint->deleted = true;
}
