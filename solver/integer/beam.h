/* A beam search for a sequence of the controls' values. It takes many partial plans through the program's own
 * steps, side by side in the lanes, and ranks them by their cost so far plus the guide's cost to go. */
#pragma once

#include "integer/guide.h"
#include "integer/sequence.h"
#include "integer/values.h"
#include "transcribe/shooting.h"

/* What a plan comes to. */
typedef struct {
    double cost;      /* with the penalties of soft limits */
    double violation; /* of the others, summed over the nodes, in scales */
} Merit;

/* Adds what a variable's value costs against its limits. `penalty` is as in Program. */
void merit_add_limit(const Program *program, int variable, double penalty, const double *values,
                     double *costs, double *violations, int lanes);

typedef struct {
    int width;
    double price;   /* of a violation, in costs of a whole plan; infinite if no cost makes up for any */
    double merging; /* of the plans that are too many, the share to go for being like a better one */
    int phases;     /* a control may switch about so many times within its dwell time; 0 for at every node */
    const Sequence *followed; /* as far as it goes, and the limits on the controls allow; may be NULL */
} BeamOptions;

/* Whether a control has no values, and is no weight of one. */
bool beam_is_continuous(const System *system, int control);

/* Whether a step is a junction of phases at which the control is fixed, and means nothing. */
bool beam_is_idle(const Shooting *shooting, int control, int step);

/* The order of a guide for this search: controls with values, each followed by its weights, come before the
 * continuous ones. */
int *beam_order(Arena *arena, const Shooting *shooting);

/* The most plans into which one branches at a stage. */
int beam_branching(const System *system);

/* Writes the states and controls of the best plan into `w`. False if every plan became undefined, or the
 * shooting's monitor stopped it. `held` is per control. It keeps no memory. */
bool beam_search(Arena *arena, const Shooting *shooting, const Guide *guide, const Held *held,
                 BeamOptions options, double *w);
/* Allocates what that would. */
void beam_dry_run(Arena *arena, const Shooting *shooting, int width);
