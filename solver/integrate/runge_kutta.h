/* Explicit Runge-Kutta steps as maps, with the derivatives of the step itself. */
#pragma once

#include "expr/map.h"

enum { MOST_STAGES = 7 };

typedef struct {
    int stages;
    double c[MOST_STAGES], a[MOST_STAGES][MOST_STAGES], b[MOST_STAGES];
    double error[MOST_STAGES]; /* b less the weights of an embedded method, if there is one */
} Tableau;

extern const Tableau RK4, DORMAND_PRINCE;

/* A differential equation. The field's first `states` inputs are the state and its first outputs their rates.
 * Its other outputs are integrated along the way, and its other inputs are held, except for the clock. */
typedef struct {
    const Map *field;
    int states;
    int clock; /* the input that is the time */
} Ode;

/* The map from the field's inputs to the state after `duration`, followed by the integrals. With a duration
 * of NAN, it is one more input, after the others. The map has the field's variables and order. */
const Map *runge_kutta_map(Arena *arena, Ode ode, const Tableau *tableau, int substeps, double duration);

/* The same from any map that takes one of the substeps, and has those inputs and outputs. */
const Map *step_repeat(Arena *arena, Ode ode, const Map *single, int substeps, double duration);

/* One step, whose duration is the last input, without derivatives. After the outputs above come the estimates
 * of their errors. */
const Map *runge_kutta_embedded_map(Arena *arena, Ode ode, const Tableau *tableau);

/* One step laid open, for derivatives in what the field hides, such as a network's weights. The field's
 * variables are its states. After them come further variables, a nudge to each rate at each stage, then the
 * field's other inputs and the duration. After the usual outputs come the states at each stage. */
const Map *runge_kutta_open_map(Arena *arena, Ode ode, const Tableau *tableau);
