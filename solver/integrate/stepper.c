#include "integrate/stepper.h"

#include "integrate/implicit.h"
#include "integrate/runge_kutta.h"

#define INTEGRATOR_ROW(NAME, ...) {__VA_ARGS__},
const IntegratorType INTEGRATORS[INTEGRATOR_COUNT] = {INTEGRATOR_TABLE(INTEGRATOR_ROW)};
const IntegratorType HERMITE_SIMPSON_INTEGRATOR = {
    "hermite_simpson", implicit_substep, &HERMITE_SIMPSON, INFINITY, 4, .implicit = true};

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
