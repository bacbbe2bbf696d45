/* Long gaps in a trajectory's times: the logger paused while the plant ran on, or another sitting began. */
#pragma once

#include "data/treatment.h"
#include "fit/estimate.h"

typedef struct {
    int number; /* of the row after it */
    double duration;
    double intervals; /* its length, in the usual ones */
    bool pause;       /* the model's run across it agrees with the data after it */
    bool joined;      /* and the fit runs across it; otherwise a trajectory begins at that row */
} Gap;

typedef LIST(Gap) Gaps;

/* With `enough_rows`, only those between stretches that say something beyond their own starts. */
Gaps gaps_find(Arena *arena, const Records *records, bool enough_rows);

/* Has the treatment begin a trajectory after each that is not joined. */
void gaps_split(Arena *arena, Gaps gaps, Treatment *treatment);

/* Sets each one's `pause`, from a fit in which they all began trajectories. */
void gaps_judge(Arena *arena, Gaps gaps, const Flow *flow, const Model *model, const Estimate *estimate,
                const Monitor *monitor);
