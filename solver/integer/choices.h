/* What a search for a sequence has to choose at each stage. */
#pragma once

#include "transcribe/continuous.h"

static inline const Variable *control_of(const Shooting *shooting, int index) {
    return &shooting->scenario->system->spec.controls[index];
}

/* Whether a step is a junction of phases at which the control is fixed, and means nothing. */
bool control_is_idle(const Shooting *shooting, int control, int step);

/* The order of a guide for that search: controls with values, each followed by its weights, come before the
 * continuous ones. */
int *choices_order(Arena *arena, const Shooting *shooting);

/* The most plans into which one branches at a stage. */
int choices_branching(const System *system);
