/* Finding a root quickly, from where it was in the same lane at the last call.
 *
 * A few plain Newton steps then do for all lanes at once. Their result counts only if they converge promptly,
 * with the same orientation, and on the same side of each bound; other lanes go to root_search.h. Now and
 * then the search is asked for a second opinion. Once it disagrees, it alone is used, and so it is for a
 * while after it has passed another branch. So a root does not depend on what was evaluated before. */
#pragma once

#include "algebraic/root_search.h"

/* the arguments' rows -> the unknowns */
Kernel root_tracking_create(Arena *arena, const EquationBlock *block, BlockArguments arguments);

/* For one point at a time. A kernel of that kind spends its time in a tape, which the caller can run faster.
 */
typedef struct RootTracker RootTracker;
/* NULL if it is another kind of kernel. */
RootTracker *root_tracker_of(Kernel kernel);
Kernel root_tracker_tape(const RootTracker *tracker);

typedef struct {
    void (*run)(const void *context); /* that tape */
    const void *context;
    double *inputs;
    const double *outputs;
} RootTapeRunner;

void root_tracker_run_point(RootTracker *tracker, const RootTapeRunner *runner, const double *arguments,
                            double *roots);
