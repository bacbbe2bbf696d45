/* Fitting a system's parameters: from the guess, and from random starts if that fits badly. */
#pragma once

#include "learner/learner.h"

extern const Learner PARAMETRIC_LEARNER;

/* That learner's fit in two steps, so that a log can be reviewed between them. */
typedef struct ParametricFit ParametricFit;

/* Least squares, whose result has no `noise`. False as for a learner.
 *
 * `earlier` may be NULL, or a fit of the same request on records with other holds or trajectories. That is
 * continued, with no other guess unless `thorough` is set and it ends badly. */
bool parametric_search(Arena *arena, const TrainRequest *request, const Records *records,
                       const ParametricFit *earlier, bool thorough, const Monitor *monitor,
                       ParametricFit **fit, FitResult *result);
/* The result under the noise that it finds. The fit itself changes only if that has smaller errors too. */
FitResult parametric_under_noise(Arena *arena, ParametricFit *fit);

/* For a request that fits functions or tables, with its shared parameters first: a copy in which they are
 * scaled to the data, and ready to be fitted as parameters. */
const TrainRequest *parametric_start_functions(Arena *arena, const TrainRequest *request,
                                               const Records *records, const Monitor *monitor);
/* For a model that another method has fitted to that: makes its functions whole again; see hybrid/fold.h. */
void parametric_fold_functions(Arena *arena, const Records *records, const Monitor *monitor, Model *model);
