/* The one way to integrate over a step, for plans, the check, simulation, training and the filter. */
#pragma once

#include "base/numbers.h"
#include "integrate/adaptive.h"

typedef struct {
    const char *name;
    SubstepBuilder *substep;
    const void *coefficients;
    int order;
    double stability; /* the most that a substep's length times the fastest rate should be */
    bool implicit;    /* it needs the field's Jacobian even for values */
    bool adaptive;    /* its substep estimates its own error, which then chooses the substeps */
} IntegratorType;

typedef enum {
    INTEGRATOR_RK4,
    INTEGRATOR_EULER,
    INTEGRATOR_HEUN,
    INTEGRATOR_MIDPOINT,
    INTEGRATOR_BACKWARD_EULER,
    INTEGRATOR_TRAPEZOID,
    INTEGRATOR_ADAPTIVE,
    INTEGRATOR_COUNT
} Integrator;

extern const IntegratorType INTEGRATORS[INTEGRATOR_COUNT];
extern const IntegratorType HERMITE_SIMPSON_INTEGRATOR; /* serves that collocation; users cannot name it */

typedef struct {
    /* From the field's inputs, and then the step's duration, to the state at its end, and then the integrals.
     * Unless it is adaptive, it has the field's variables and order. */
    const Map *map;
    bool adaptive;
    ErrorControl *control; /* for the caller to set, if it is */
} Stepper;

/* A discrete system needs no integrator: its step has a duration of 1, or of 0 to stay where it is. */
Stepper stepper_create(Arena *arena, Ode ode, const IntegratorType *integrator, Substep substep);

/* Steps the first `count` lanes of rows that are whole blocks long. */
static inline void stepper_run(Stepper stepper, Rows inputs, Rows outputs, int count) {
    kernel_run(stepper.map->evaluate, inputs, outputs,
               stepper.adaptive ? count : round_up(count, LANE_BLOCK));
}

/* How many maps any stepper chains, in all its levels of substeps. */
enum { INTEGRATOR_MOST_CALLS = 50 };
