/* The consensus of an ensemble of networks.
 *
 * With hidden states, a short record admits many networks that fit it alike and yet predict differently.
 * Their errors are largely independent, so an average predicts better. Their states do not mean the same, so
 * their outputs are averaged, on synthetic runs: rearranged stretches of the recorded controls. */
#pragma once

#include "base/random.h"
#include "fit/estimate.h"

enum { MAX_MEMBERS = 16 };

typedef struct {
    const Model *model;
    const Estimate *estimate; /* whose path covers the records */
} EnsembleMember;

typedef struct {
    Records records;    /* the real rows, then synthetic runs whose measurements are the consensus */
    int representative; /* the member that is closest to it */
    double *path;       /* the representative's, on those records */
} Consensus;

/* False if the monitor says to stop, or if most members blow up. */
bool ensemble_consensus(Arena *arena, const Records *records, const EnsembleMember *members, int count,
                        Random *random, const Monitor *monitor, Consensus *consensus);
