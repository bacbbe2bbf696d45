/* The lasting changes that steps make to a controller. The solver applies them; this keeps them in a form
 * that can be shown and stored: {"parameters", "since", "bounds", "final"}. */
#pragma once

#include "common/text.h"
#include "controller/controller.h"
#include "format/fields.h"

#define CHANGE_FIELDS                                                 \
    {.name = "parameters"}, {.name = "inputs"}, {.name = "bounds"}, { \
        .name = "final"                                               \
    }

/* Reads the members in CHANGE_FIELDS. An array stays NULL if none of them concerns it. */
bool read_changes(Reading request, const System *system, ControllerChanges *changes);
/* Reads what change_set_write() wrote. */
bool read_change_set(Reading in, const System *system, ControllerChanges *changes);
/* Makes the changes part of a scenario, with every series at its start. */
void changes_apply(Arena *arena, const ControllerChanges *changes, Scenario *scenario);

/* The sum of all changes so far. */
typedef struct ChangeSet ChangeSet;

/* Starts with the scenario's series that have a value per step, since when they began must be remembered too.
 */
ChangeSet *change_set_create(Arena *arena, const Scenario *scenario);
/* Makes room, so that adding these changes cannot fail. change_set_write() may run meanwhile. */
void change_set_reserve(ChangeSet *set, const ControllerChanges *changes);
/* Once the controller has taken them. Says whether anything is new. */
bool change_set_add(ChangeSet *set, const ControllerChanges *changes, const Controller *controller);
/* As numbers, which is quick enough for a step. */
void change_set_pack(const ChangeSet *set, Packer *out);
/* The changes share those numbers. False, and they stay as they are, if the numbers are not this system's. */
bool changes_unpack(Arena *arena, const System *system, Unpacker in, ControllerChanges *changes);
void change_set_write(Text *out, const char *name, const ChangeSet *set);
