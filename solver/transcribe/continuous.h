/* Which of a program's choices can vary continuously, where some controls take only a few values. */
#pragma once

#include "transcribe/shooting.h"

/* How many further controls the relaxation has given it. */
static inline int weight_count(const Variable *control) {
    return control->first_weight ? control->value_count - 2 : 0;
}

/* Whether a control has no values, and is no weight of one. */
bool control_is_continuous(const System *system, int control);

/* Whether anything is left to choose once the sequence of values is fixed. */
bool has_continuous_choice(const Shooting *shooting);
