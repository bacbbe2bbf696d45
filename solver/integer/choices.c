#include "integer/choices.h"

/* Past this many combinations of values, the guide alone picks those that are worth a step. */
enum { MOST_BRANCHES = 16 };

bool control_is_idle(const Shooting *shooting, int control, int step) {
    return timeline_is_junction(shooting->scenario->timeline, step) &&
           shooting_control(shooting, shooting->program->lower, control)[step] ==
               shooting_control(shooting, shooting->program->upper, control)[step];
}

int *choices_order(Arena *arena, const Shooting *shooting) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const int n = shooting->program->states;
    int *order = RESERVE(arena, int, n + spec->control_count), count = 0;
    for (; count < n; count++)
        order[count] = count;
    for (int i = 0; i < spec->control_count; i++)
        for (int j = -1; spec->controls[i].value_count > 0 && j < weight_count(&spec->controls[i]); j++)
            order[count++] = n + (j < 0 ? i : spec->controls[i].first_weight + j);
    for (int i = 0; i < spec->control_count; i++)
        if (control_is_continuous(shooting->scenario->system, i))
            order[count++] = n + i;
    return order;
}

int choices_branching(const System *system) {
    int combinations = 1, most = MOST_BRANCHES;
    bool continuous = false;
    for (int i = 0; i < system->spec.control_count; i++) {
        const int count = max_int(system->spec.controls[i].value_count, 1);
        most = max_int(most, count);
        combinations = min_int(combinations * count, most);
        continuous |= control_is_continuous(system, i);
    }
    return continuous ? 2 * combinations : combinations;
}
