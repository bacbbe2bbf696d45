/* Design parameters, and the starts that a plan's end or its parameters bear on, as states that stand still.
 *
 * A design parameter is such a state with a free start. initial(x) is a number if x's start is known, and
 * otherwise a copy of x, which a constraint ties to it at the first node. A start that is an expression of
 * design parameters is free, and tied to that expression likewise. */
#pragma once

#include "model/scenario.h"

typedef struct {
    bool differentiated; /* the plan's derivatives are wanted, so no start may be folded into a number */
    /* Where the search starts; either may be NULL. */
    const Signal *states;     /* count 0 for no guess */
    const double *parameters; /* per design parameter; NAN for no guess */
} DesignOptions;

/* The scenario itself if it has none of these. Otherwise the first states that are added are the design
 * parameters that nothing has fixed, in order. */
Scenario design_rewrite(Arena *arena, const Scenario *scenario, DesignOptions options);

/* At least as many states as that adds, and as many constraints. */
int design_most_additions(const System *system);
