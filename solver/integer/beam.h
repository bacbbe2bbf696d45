/* A beam search for a sequence of the controls' values. It takes many partial plans through the program's own
 * steps, side by side in the lanes, and ranks them by their cost so far plus the guide's cost to go. */
#pragma once

#include "integer/choices.h"
#include "integer/guide.h"
#include "integer/sequence.h"
#include "integer/values.h"
#include "transcribe/shooting.h"

typedef struct {
    int width;
    double price;   /* of a violation, in costs of a whole plan; infinite if no cost makes up for any */
    double merging; /* of the plans that are too many, the share to go for being like a better one */
    int phases;     /* a control may switch about so many times within its dwell time; 0 for at every node */
    const Sequence *followed; /* as far as it goes, and the limits on the controls allow; may be NULL */
} BeamOptions;

/* Writes the states and controls of the best plan into `w`. False if every plan became undefined, or the
 * shooting's monitor stopped it. `held` is per control. It keeps no memory. */
bool beam_search(Arena *arena, const Shooting *shooting, const Guide *guide, const Held *held,
                 BeamOptions options, double *w);
/* Allocates what that would. */
void beam_dry_run(Arena *arena, const Shooting *shooting, int width);
