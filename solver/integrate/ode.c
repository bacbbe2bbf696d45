#include "integrate/ode.h"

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

const Map *substeps_chain(Arena *arena, Ode ode, const Map *single, Substep substep) {
    return repeat(arena, ode, single, substep, substep.count);
}
