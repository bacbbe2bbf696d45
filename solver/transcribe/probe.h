/* A shooting's maps at one point at a time, for methods that walk along the horizon. */
#pragma once

#include "transcribe/shooting.h"

typedef struct {
    const Shooting *shooting;
    const Map *map; /* after its variables come the shooting's data */
    Rows inputs, outputs;
    const Piece *piece; /* for the field: whose data it gets. NULL is the first */
} Probe;

/* For derivatives, the last output has a weight of 1 and the others none. */
Probe probe_create(Arena *arena, const Shooting *shooting, const Map *map);
/* Sets the inputs: those before the data from `point`, and the data from a node. */
void probe_load(const Probe *probe, int node, const double *point);
/* Loads, evaluates, and replaces the start of `point` with `count` of the outputs. */
void probe_advance(const Probe *probe, int node, double *point, int count);

static inline double probe_output(const Probe *probe, int index) {
    return probe->outputs[index][0];
}

/* Chooses the controls that follow the states in `point`. */
typedef void Feedback(void *context, int node, double *point);

/* Takes every step from the start, so that the states in `w` are what its controls lead to. With feedback,
 * which may be NULL, the controls are replaced too. */
void probe_run(const Probe *step, Feedback *feedback, void *context, double *w);
