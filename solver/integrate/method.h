/* The ways to integrate, and to hold a control between the nodes. */
#pragma once

#include "integrate/runge_kutta.h"

typedef enum {
    INTEGRATOR_RK4,
    INTEGRATOR_EULER,
    INTEGRATOR_HEUN,
    INTEGRATOR_MIDPOINT,
    INTEGRATOR_BACKWARD_EULER,
    INTEGRATOR_TRAPEZOID,
    INTEGRATOR_ADAPTIVE,
    INTEGRATOR_COUNT,
    INTEGRATOR_HERMITE_SIMPSON = INTEGRATOR_COUNT, /* serves that collocation; users cannot name it */
} Integrator;

/* Each is the degree of its polynomial. */
typedef enum { HOLD_ZERO, HOLD_LINEAR, HOLD_QUADRATIC, HOLD_COUNT } Hold;

extern const char *const INTEGRATOR_NAMES[INTEGRATOR_COUNT];
extern const char *const HOLD_NAMES[HOLD_COUNT];

/* These four are for the fixed-step integrators. */
int integrator_order(Integrator integrator);
const Tableau *integrator_tableau(Integrator integrator); /* NULL if it is implicit */
bool integrator_is_implicit(Integrator integrator);
/* As runge_kutta_map(). An implicit one needs a field with derivatives, and gives NaN where Newton's method
 * fails. */
const Map *integrator_map(Arena *arena, Ode ode, Integrator integrator, int substeps, double duration);

/* How many values describe a control: one per step, one per node, or one per node and midpoint. */
static inline int hold_points(Hold hold, int steps) {
    return hold == HOLD_ZERO ? steps : (int)hold * steps + 1;
}

/* A control within a step, `share` of the way through it. A hold ignores the values that it does not have. */
Node hold_control(Graph *graph, Hold hold, Node start, Node middle, Node end, Node share);

/* How many maps any integrator chains, in all its levels of substeps. */
enum { INTEGRATOR_MOST_CALLS = 50 };
