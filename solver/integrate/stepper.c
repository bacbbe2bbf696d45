#include "integrate/stepper.h"

#include "integrate/implicit.h"
#include "integrate/runge_kutta.h"

/* RK4 damps a decaying mode while its rate times the step is below 2.78, and the other explicit methods below
 * 2. The table has 70% of each, since a mode at the very limit does not decay. */
const IntegratorType INTEGRATORS[INTEGRATOR_COUNT] = {
    [INTEGRATOR_RK4] = {"rk4", runge_kutta_substep, &RK4, .order = 4, .stability = 2},
    [INTEGRATOR_EULER] = {"euler", runge_kutta_substep, &EULER, .order = 1, .stability = 1.4},
    [INTEGRATOR_HEUN] = {"heun", runge_kutta_substep, &HEUN, .order = 2, .stability = 1.4},
    [INTEGRATOR_MIDPOINT] = {"midpoint", runge_kutta_substep, &MIDPOINT, .order = 2, .stability = 1.4},
    [INTEGRATOR_BACKWARD_EULER] = {"backward_euler", implicit_substep, &BACKWARD_EULER, .order = 1,
                                   .stability = INFINITY, .implicit = true},
    [INTEGRATOR_TRAPEZOID] = {"trapezoid", implicit_substep, &TRAPEZOID, .order = 2, .stability = INFINITY,
                              .implicit = true},
    [INTEGRATOR_ADAPTIVE] = {"adaptive", runge_kutta_embedded_substep, &DORMAND_PRINCE, .order = 5,
                             .stability = INFINITY, .adaptive = true},
};

const IntegratorType HERMITE_SIMPSON_INTEGRATOR = {"hermite_simpson",     implicit_substep,
                                                   &HERMITE_SIMPSON,      .order = 4,
                                                   .stability = INFINITY, .implicit = true};

/* Substeps are nested this many to a level, so that tapes and memory grow as the log of their number. */
enum { BRANCHING = 4 };

static const Map *repeat(Arena *arena, Ode ode, const Map *single, Substep substep, int count) {
    if (count <= 1)
        return single;
    const int part_count = count / BRANCHING;
    const Map *part = repeat(arena, ode, single, substep, part_count);
    Composer *composer = composer_create(arena, single->shape);
    const Wire h = substep_length(composer, substep, single->shape.inputs - 1);
    Wire *arguments = composer_inputs(composer), *outputs = NEW(arena, Wire, single->outputs);
    for (int done = 0; done < count;) {
        const bool whole_part = done < BRANCHING * part_count;
        arguments[ode.clock] = composer_add(
            composer, ode.clock, composer_multiply(composer, composer_constant(composer, done), h));
        const Wire first = composer_call(composer, whole_part ? part : single, arguments);
        for (int i = 0; i < ode.states; i++)
            outputs[i] = arguments[i] = first + i;
        for (int i = ode.states; i < single->outputs; i++)
            outputs[i] = done ? composer_add(composer, outputs[i], first + i) : first + i;
        done += whole_part ? part_count : 1;
    }
    return composer_finish(composer, outputs, single->outputs);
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
    else
        stepper.map = repeat(arena, ode, integrator->substep(arena, ode, integrator->coefficients, substep),
                             substep, substep.count);
    return stepper;
}
