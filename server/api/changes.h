/* What a controller's steps change for good. The solver applies it; this keeps it in a form that can be shown
 * and stored: {"parameters", "since", "bounds", "final"}. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "mpc/controller.h"

#define CHANGE_FIELDS                                                 \
    {.name = "parameters"}, {.name = "inputs"}, {.name = "bounds"}, { \
        .name = "final"                                               \
    }

/* Reads the members in CHANGE_FIELDS. An array stays NULL if none of them concerns it. */
bool read_changes(Reading request, const System *system, ControllerChanges *changes);
/* Reads what ledger_write() wrote. */
bool read_ledger(Reading in, const System *system, ControllerChanges *changes);
/* Makes the changes part of a scenario, with every series at its start. */
void changes_apply(const ControllerChanges *changes, Scenario *scenario);

/* The sum of all changes so far. */
typedef struct Ledger Ledger;

/* Starts with the scenario's series, since when they began must be remembered too. */
Ledger *ledger_create(Arena *arena, const Scenario *scenario);
/* Makes room, so that entering these changes cannot fail. ledger_write() may run meanwhile. */
void ledger_reserve(Ledger *ledger, const ControllerChanges *changes);
/* `time` is the step's, or NAN outside of one. Says whether anything is new. */
bool ledger_enter(Ledger *ledger, const ControllerChanges *changes, double time);
void ledger_write(Text *out, const char *name, const Ledger *ledger);
