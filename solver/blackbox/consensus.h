/* What several networks agree on, as more data to fit one network to.
 *
 * Networks that fit a short log equally well differ away from it, and their consensus is better than any of
 * them. So they are run on rearranged stretches of the logged inputs, from states that they passed through.
 */
#pragma once

#include "blackbox/window_fit.h"

enum { MOST_MEMBERS = 40 };

typedef struct {
    StepLog log;              /* the real one, and then runs whose measurements are the consensus */
    CandidateNetwork student; /* the member closest to it, with a path through all of that */
} Consensus;

/* The members have paths through the whole log. False if most of them blow up, or if the monitor stops them.
 */
bool consensus_find(Arena *arena, const StepLog *log, const CandidateNetwork *members, int count,
                    uint64_t seed, const Monitor *monitor, Consensus *consensus);

/* The mean of the middle half: robust to outliers, like a median, and smoother. It sorts the values. */
double interquartile_mean(double *values, int count);
