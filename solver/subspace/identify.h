/* Finds a stable linear model of some records: a subspace estimate, refined on free runs. */
#pragma once

#include "base/monitor.h"
#include "data/records.h"
#include "subspace/state_space.h"

/* Zero is the default of each. */
typedef struct {
    int order;           /* else it is chosen */
    int max_order;       /* of that choice */
    bool no_feedthrough; /* else it is chosen, and so are the dead times */
    bool no_dead_times;
    bool every_order; /* fill in `orders`: up to the sixth at least, if the data allows */
} LinearOptions;

typedef struct {
    StateSpace best;
    StateSpace *orders; /* from the lowest, each with the dead times of the best */
    int order_count;
} LinearModels;

/* Whether there are enough measurements for an order. */
bool linear_is_possible(Arena *arena, const Records *records, int order);
/* False if there are too few for any. When the monitor stops it, the result is the best so far; and with
 * OUT_OF_TIME, a blank one of the highest order. It draws no random numbers. */
bool linear_identify(Arena *arena, const Records *records, LinearOptions options, const Monitor *monitor,
                     LinearModels *models);

/* Only the errors of such a model, per channel, for about so many nanoseconds of work, within limits. Given
 * little, it begins at the system's order. NULL if the data is too short, or if the monitor stops it. */
double *linear_baseline(Arena *arena, const Records *records, double work, const Monitor *monitor);
