/* One set of expressions for all of a system's phases, each of which selects the present phase's own. */
#pragma once

#include "rewrite/rewrite.h"

typedef struct {
    Rewrite *rewrite;
    const Node *begun;    /* per phase, in the new graph: 1 from its start on, and 0 before */
    const Node *settings; /* NULL, or per setting of the source what it is where no phase overrides it */
} PhaseSwitch;

/* In place of rewrite_import(). It merges the parameters, the dynamics and the running cost. */
void phases_import(PhaseSwitch phases);
/* After that. A constraint that several phases have is added once. */
void phases_add_constraints(PhaseSwitch phases);
/* After that. `junction` is 1 over the step of no length that ends a phase, and 0 over the others. */
void phases_add_jumps(PhaseSwitch phases, Node junction);
