/* The one way to integrate over a step, for plans, the check, simulation, training and the filter. */
#pragma once

#include "base/numbers.h"
#include "integrate/adaptive.h"

typedef struct {
    const char *name;
    SubstepBuilder *substep;
    const void *coefficients;
    double stability; /* the most that a substep's length times the fastest rate should be */
    int order;
    bool implicit; /* it needs the field's Jacobian even for values, and its builder takes all substeps */
    bool adaptive; /* its substep estimates its own error, which then chooses the substeps */
} IntegratorType;

/* Each integrator's enumerator, and then its fields. RK4 damps a decaying mode while its rate times the step
 * is below 2.78, and the other explicit methods below 2. They have 70% of that, since at the limit nothing
 * decays. A caller resolves `auto` by integrator_choose(); left as it is, it is RK4. */
#define INTEGRATOR_TABLE(X)                                                                            \
    X(AUTO, "auto", runge_kutta_substep, &RK4, 2, .order = 4)                                          \
    X(RK4, "rk4", runge_kutta_substep, &RK4, 2, .order = 4)                                            \
    X(EULER, "euler", runge_kutta_substep, &EULER, 1.4, .order = 1)                                    \
    X(HEUN, "heun", runge_kutta_substep, &HEUN, 1.4, .order = 2)                                       \
    X(MIDPOINT, "midpoint", runge_kutta_substep, &MIDPOINT, 1.4, .order = 2)                           \
    X(BACKWARD_EULER, "backward_euler", implicit_step, &BACKWARD_EULER, INFINITY, 1, .implicit = true) \
    X(TRAPEZOID, "trapezoid", implicit_step, &TRAPEZOID, INFINITY, 2, .implicit = true)                \
    X(RADAU, "radau", implicit_step, &RADAU, INFINITY, 5, .implicit = true)                            \
    X(ADAPTIVE, "adaptive", runge_kutta_embedded_substep, &DORMAND_PRINCE, INFINITY, 5, .adaptive = true)

#define INTEGRATOR_ENUMERATOR(NAME, ...) INTEGRATOR_##NAME,
typedef enum { INTEGRATOR_TABLE(INTEGRATOR_ENUMERATOR) INTEGRATOR_COUNT } Integrator;
#undef INTEGRATOR_ENUMERATOR

extern const IntegratorType INTEGRATORS[INTEGRATOR_COUNT];
extern const IntegratorType HERMITE_SIMPSON_INTEGRATOR; /* serves that collocation; users cannot name it */
extern const IntegratorType ADAPTIVE_RADAU_INTEGRATOR; /* nor this, which is `adaptive` for stiff equations */

typedef struct {
    Integrator integrator;
    int substeps;
} IntegratorChoice;

/* The fewest that keep it stable over a step with this stiffness_bound(), as far as they are allowed. */
int integrator_stable_substeps(const IntegratorType *integrator, double stiffness);
/* The cheaper of RK4 and Radau for a step with this stiffness_bound(), when accuracy alone asks for so many
 * substeps. RK4 gets as many more as keep it stable. */
IntegratorChoice integrator_choose(Ode ode, double stiffness, int substeps);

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
