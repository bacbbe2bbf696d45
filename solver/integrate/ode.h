/* A differential equation, and what an integrator makes of it. */
#pragma once

#include <math.h>

#include "expr/compose.h"

/* The field's first `states` inputs are the state, and its first outputs their rates. Its other outputs are
 * integrated along the way, and its other inputs are held, except for the clock. */
typedef struct {
    const Map *field;
    int states;
    int clock;     /* the input that is the time */
    bool discrete; /* the field gives the next state, in place of the rates */
} Ode;

/* When a stage at this fraction of a substep looks at the field. A switch in t lies where two substeps meet,
 * so each stays on its own side, by far more than the switch's time is out. */
static inline double ode_stage_time(Ode ode, double fraction) {
    const double inside = ode.field->may_jump ? 1e-6 : 0;
    return fraction == 0 ? inside : fraction == 1 ? 1 - inside : fraction;
}

/* One of `count` equal parts of a step. */
typedef struct {
    int count;
    double duration; /* of the step, to fold in if all steps have the same; NAN to read it from the input */
} Substep;

/* Makes the map from the field's inputs, and then the whole step's duration, to the state after one substep,
 * and then the integrals. It has the field's variables and order. */
typedef const Map *SubstepBuilder(Arena *arena, Ode ode, const void *coefficients, Substep substep);

/* The whole step, from the map of one substep. */
const Map *substeps_chain(Arena *arena, Ode ode, const Map *single, Substep substep);

static inline Wire substep_length(Composer *composer, Substep substep, Wire duration) {
    return composer_multiply(composer, composer_constant(composer, 1. / substep.count),
                             isnan(substep.duration) ? duration
                                                     : composer_constant(composer, substep.duration));
}
