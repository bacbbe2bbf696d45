/* A model linearised along a path through the data, from each row to the next.
 *
 * Given the path, the intervals do not depend on each other, so they run side by side in the flow's lanes.
 * Along a filter's own estimates, this is the extended Kalman filter's linearisation. */
#pragma once

#include "fit/estimate.h"

/* A node is a row of a stretch, with the interval that leads to it. Derivatives have a column per parameter
 * and then per state. */
typedef struct {
    const Flow *flow;
    Windows intervals; /* per node; a stretch's first has only its own row */
    int width, measurements;
    double *parameters;  /* of the latest update */
    double *origins;     /* per node: the states that its interval starts from */
    double *predicted;   /* and those that it ends with, */
    double *transitions; /* with their derivatives, a row per state */
    double *errors;      /* per node and channel: the model less the measurement, in spreads; or NAN */
    double *slopes;      /* and their derivatives at the predicted states */
    struct LinearizedWork *work;
} Linearized;

/* How many numbers it holds for each node. */
double linearized_numbers(const Flow *flow, const Estimate *estimate);

/* With the estimate's integration. Each stretch starts from the estimate's path. */
Linearized linearized_create(Arena *arena, const Flow *flow, const Estimate *estimate, Windows stretches,
                             const Monitor *monitor);

/* The states per node, from those per row. */
double *linearized_path(Arena *arena, const Linearized *model, const double *rows);

/* `path` has the states per node. False if the model blows up, or if the monitor says to stop. */
bool linearized_update(const Linearized *model, const double *parameters, const double *path);

static inline int linearized_row(const Linearized *model, int node) {
    return model->intervals.items[node].end - 1;
}

static inline bool linearized_opens(const Linearized *model, int node) {
    return model->intervals.items[node].first == linearized_row(model, node);
}
