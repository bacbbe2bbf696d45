#include "integer/sequence.h"

#include "base/sorted.h"

Sequence sequence_create(Arena *arena, const Scenario *scenario) {
    const int steps = scenario->steps;
    return (Sequence){steps, NEW(arena, double, steps + 1),
                      NEW(arena, double, (size_t)steps * scenario->system->spec.control_count), -INFINITY};
}

void sequence_keep(Sequence *sequence, const Shooting *shooting, const double *w) {
    const size_t steps = (size_t)sequence->steps;
    row_copy(sequence->times, shooting->times, steps + 1);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        row_copy(sequence->controls + i * steps, shooting_control(shooting, w, i), steps);
    sequence->until = sequence->times[steps];
}

double sequence_at(const Sequence *sequence, const Shooting *shooting, int control, int step) {
    const double clock = shooting->times[step] + shooting->durations[step] / 2;
    if (!(clock < sequence->until))
        return NAN;
    const int own = max_int(0, sorted_last_at_most(sequence->times, sequence->steps, clock));
    return sequence->controls[(size_t)control * sequence->steps + own];
}
