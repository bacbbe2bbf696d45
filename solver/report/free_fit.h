/* How closely a free run follows the data, for each channel and for each trajectory. */
#pragma once

#include "fit/estimate.h"

enum { MOST_LISTED_RECORDS = 1000 };

/* Per cents are 100 (1 - rmse / deviation), with the standard deviation of the measurements that were
 * compared. They are NAN where those do not vary, and minus infinity where the run blew up. */
typedef struct {
    NamedValue *rmse, *percent; /* per channel */
    int channels;
    double *by_record; /* per channel, then for each of the first trajectories */
    int records;
    int rows; /* that were run */
    /* Per channel: twice the log of its likelihood over a constant's, if each leaves a first-order
     * autoregression. NAN if there are too few rows to tell, or if the run blew up. */
    double *evidence;
} FreeFit;

/* `errors` are in spreads, and laid out as in noise/residuals.h. */
FreeFit free_fit_measure(Arena *arena, const Records *records, const double *errors);

/* Of whole trajectories, from the estimate's starts. There may be no time to run through long data, so under
 * a deadline the openings of some go first, and stand in for the rest if need be. */
FreeFit free_fit_run(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor);
