/* The likelihood of a Kalman filter's innovations on a linearised model, with its gradient and information.
 *
 * Derivatives in the parameters are carried along at the filter's own gains. The innovations are independent
 * of those, so the gradient still has a mean of zero at the truth, also under feedback; and what the
 * parameters do to the gains, the noise levels can do too. Derivatives in the levels are differences between
 * filters that run side by side. */
#pragma once

#include "noise/levels.h"
#include "noise/linearized.h"

typedef struct InnovationFilter InnovationFilter;

/* Which levels are unknown. Each unknown is a relative change in one level, or in several alike. */
typedef struct {
    NoiseKind kind;
    int count;
    int *of_level; /* per level: its unknown, or -1 */
} LevelUnknowns;

LevelUnknowns innovations_unknowns(Arena *arena, const Flow *flow, NoiseKind kind);
/* The arithmetic of one run with derivatives, for each node. */
double innovations_work(const Flow *flow, LevelUnknowns unknowns);
/* The unknowns are the parameters and then the levels'. A measurement has a residual for its innovation's
 * mean, and one for its variance. */
BlockStructure innovations_structure(Arena *arena, const Linearized *model, LevelUnknowns unknowns);

/* `scales` is per state: how far a start that is not known may be from the model's origin. */
InnovationFilter *innovations_create(Arena *arena, const Linearized *model, LevelUnknowns unknowns,
                                     const double *scales, const Monitor *monitor);

typedef struct {
    double *path;            /* per node: the filter's states, after that row's measurements */
    double *residuals;       /* may be NULL; see residuals.h. The innovations, each over its deviation */
    NormalEquations *normal; /* may be NULL. Gets the gradient and Fisher's information */
    /* Both may be NULL, and need `normal`. Given the parameters' covariance: per stretch and then per
     * constant state, the variance of its last estimate. */
    const double *covariance;
    double *constant_variances;
} FilterOutputs;

/* Returns the negative log-likelihood, with the flow's prior, less a constant. It is NAN if the monitor says
 * to stop. */
double innovations_run(InnovationFilter *filter, Levels levels, FilterOutputs outputs);
