/* The controls of an earlier plan, for a search to follow up to some time. */
#pragma once

#include "transcribe/shooting.h"

typedef struct {
    int steps;
    double *times;    /* of the nodes, on the clock */
    double *controls; /* a row of `steps` each */
    double until;     /* minus infinity while there is no plan */
} Sequence;

Sequence sequence_create(Arena *arena, const Scenario *scenario);
/* Takes the whole of a plan, of the same scenario. */
void sequence_keep(Sequence *sequence, const Shooting *shooting, const double *w);
/* What a control does in the middle of one of the shooting's steps; NAN from `until` on. */
double sequence_at(const Sequence *sequence, const Shooting *shooting, int control, int step);
