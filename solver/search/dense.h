/* The motion between a solution's nodes, by the fine integrator. Each step is run from its own node, a tile
 * of steps side by side, and is shown to the caller a window of time at a time. */
#pragma once

#include "transcribe/shooting.h"

enum { WINDOW_SAMPLES = 7 };
/* Where they lie in the window. Those next to the ends show which way a quantity is going there. */
extern const double WINDOW_FRACTIONS[WINDOW_SAMPLES];

typedef struct {
    int first, count, lanes; /* the steps; and their number in whole blocks */
    bool inner[2];           /* whether its start, and its end, lie within a piece */
    bool begins, ends;       /* it is the first of these steps, or the last */
    /* The fine step's inputs at each sample. All the same as the first, unless the run is `sampled`. */
    double **samples[WINDOW_SAMPLES];
    double length[TILE]; /* on the clock */
} DenseWindow;

typedef struct {
    void (*visit)(void *context, const DenseWindow *window);
    void *context;
} DenseVisitor;

typedef struct {
    const Shooting *shooting;
    Stepper fine;
    double tolerance; /* the caller may widen it */
    /* During a run: Radau takes over once `fine`, which is explicit, has run out of steps. */
    Arena *arena;
    ErrorControl control;
    Stepper radau;
    bool stiff;
    DenseWindow window;
    Rows own[WINDOW_SAMPLES]; /* the states, the cost since the sample before, the clock and the duration */
} Dense;

Dense *dense_create(Arena *arena, const Shooting *shooting);
/* Writes each step's end and cost to `ends`, with errors that are small against the `scales` of those. */
void dense_run(Arena *arena, Dense *dense, const double *w, const double *scales, bool sampled,
               const DenseVisitor *visitors, int count, Rows ends);
/* During a run: integrates so many lanes finely, from the inputs of a stepper. */
void dense_advance(Dense *dense, Rows inputs, Rows outputs, int count);

static inline double dense_clock(const Shooting *shooting, const DenseWindow *window, int lane,
                                 double fraction) {
    return window->samples[0][shooting->ode.clock][lane] + fraction * window->length[lane];
}
