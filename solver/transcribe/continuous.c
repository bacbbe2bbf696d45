#include "transcribe/continuous.h"

#include <math.h>

bool control_is_continuous(const System *system, int control) {
    const Variable *controls = system->spec.controls;
    for (int i = 0; i < control; i++)
        if (control >= controls[i].first_weight &&
            control < controls[i].first_weight + weight_count(&controls[i]))
            return false;
    return controls[control].value_count == 0;
}

bool has_continuous_choice(const Shooting *shooting) {
    const System *system = shooting->scenario->system;
    for (int i = 0; i < system->spec.control_count; i++)
        if (control_is_continuous(system, i))
            return true;
    for (int i = 0; i < system->spec.state_count; i++)
        if (isnan(shooting->scenario->initial[i]))
            return true;
    return shooting->free_time;
}
