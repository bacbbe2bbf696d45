#include "integrate/stepper.h"

#include "base/capacity.h"
#include "integrate/implicit.h"
#include "integrate/runge_kutta.h"

#define INTEGRATOR_ROW(NAME, ...) {__VA_ARGS__},
const IntegratorType INTEGRATORS[INTEGRATOR_COUNT] = {INTEGRATOR_TABLE(INTEGRATOR_ROW)};
const IntegratorType HERMITE_SIMPSON_INTEGRATOR = {
    "hermite_simpson", implicit_step, &HERMITE_SIMPSON, INFINITY, 4, .implicit = true};
const IntegratorType ADAPTIVE_RADAU_INTEGRATOR = {"radau", radau_embedded_substep, &RADAU,          INFINITY,
                                                  5,       .implicit = true,       .adaptive = true};

/* A substep of Radau's costs about so many of RK4's. Plans that RK4 needs four substeps for, of rods and
 * Brusselators, took about as long either way. */
static const double RADAU_COST = 4;

int integrator_stable_substeps(const IntegratorType *integrator, double stiffness) {
    return clamp_to_int(ceil(stiffness / integrator->stability), 1, MAX_SUBSTEPS);
}

IntegratorChoice integrator_choose(Ode ode, double stiffness, int substeps) {
    substeps = max_int(substeps, 1);
    const double stable = ode.discrete ? 1 : ceil(stiffness / INTEGRATORS[INTEGRATOR_RK4].stability);
    if (stable > RADAU_COST * substeps || stable > MAX_SUBSTEPS)
        return (IntegratorChoice){INTEGRATOR_RADAU, substeps};
    return (IntegratorChoice){INTEGRATOR_RK4, clamp_to_int(stable, substeps, MAX_SUBSTEPS)};
}

/* duration * field + (1 - duration) * state */
static const Map *discrete_step(Arena *arena, Ode ode, double duration) {
    MapShape shape = ode.field->shape;
    shape.inputs++;
    Composer *composer = composer_create(arena, shape);
    const Wire taken = substep_length(composer, (Substep){1, duration}, shape.inputs - 1),
               one = composer_constant(composer, 1);
    const Wire skipped =
        composer_sum(composer, (WeightedWire[]){{one, one}, {composer_constant(composer, -1), taken}}, 2);
    const Wire first = composer_call(composer, ode.field, composer_inputs(composer));
    Wire *outputs = NEW(arena, Wire, ode.field->outputs);
    for (int i = 0; i < ode.field->outputs; i++)
        outputs[i] = composer_sum(composer, (WeightedWire[]){{taken, first + i}, {skipped, i}},
                                  i < ode.states ? 2 : 1);
    return composer_finish(composer, outputs, ode.field->outputs);
}

Stepper stepper_create(Arena *arena, Ode ode, const IntegratorType *integrator, Substep substep) {
    Stepper stepper = {.adaptive = integrator->adaptive && !ode.discrete,
                       .control = NEW(arena, ErrorControl, 1)};
    if (ode.discrete)
        stepper.map = discrete_step(arena, ode, substep.duration);
    else if (stepper.adaptive)
        stepper.map = adaptive_map(
            arena, ode, integrator->substep(arena, ode, integrator->coefficients, (Substep){1, NAN}),
            stepper.control);
    else if (integrator->implicit)
        stepper.map = integrator->substep(arena, ode, integrator->coefficients, substep);
    else
        stepper.map = substeps_chain(
            arena, ode, integrator->substep(arena, ode, integrator->coefficients, substep), substep);
    return stepper;
}
