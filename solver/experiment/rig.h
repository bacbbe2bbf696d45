/* A plant as a learner meets it: it takes controls, and gives logs of what the two both have a name for. */
#pragma once

#include "data/records.h"
#include "experiment/sample.h"
#include "experiment/trials.h"

typedef struct {
    const System *learner;
    Scenario plant; /* with the learner's horizon and bounds on the controls */
    double noise;   /* as in a sample */
} Rig;

/* Without a `plant`, the learner's system is its own. Errors' paths are a training's. */
bool rig_create(Arena *arena, const System *learner, const Scenario *plant, double noise, Rig *rig,
                Error *error);

SampleRequest rig_random_walks(const Rig *rig, int runs);
/* The trials from `first` up to `end`, of a plan on the plant's grid. */
SampleRequest rig_trials(Arena *arena, const Rig *rig, const Plan *plan, const TrialSet *set, Span trials);

/* Drops the columns of a sample that the learner has no name for. */
void rig_hide(const Rig *rig, Table *table);

/* How far the one run of such a table was from a plan, at worst, as a fraction of a channel's range.
 * Outputs count only if some state is not measured. */
double rig_surprise(const Rig *rig, const Table *table, const Trajectory *planned);

/* How far all its runs were, as a root mean square over the channels. A state's range is that of its bounds.
 */
double rig_reach(const Rig *rig, const Table *table, const Trajectory *planned);
