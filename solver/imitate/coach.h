/* The ways to improve a pupil. Each works in stages, and between them the pupil is judged by its plans. */
#pragma once

#include "imitate/imitate.h"
#include "imitate/rehearsal.h"

/* Fits the model's single steps to the sketches, with no plan solved: to all of them, or only where shown. */
void coach_steps(Troupe *troupe, bool sketched);

/* Each runs its `stage`th stage, or returns false if it has no more. */
bool coach_implicit(Troupe *troupe, int stage);
bool coach_unrolled(Troupe *troupe, int stage);

static inline void coach_note(const Troupe *troupe, double loss) {
    Imitation *record = troupe->record;
    curve_add(record->curve, (LossPoint){++record->iterations, 0, loss, NAN});
    monitor_report(troupe->monitor,
                   (Progress){"imitating", 1 - pow(0.998, record->iterations), record->iterations, loss});
}
