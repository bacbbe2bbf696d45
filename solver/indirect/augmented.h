/* The method of multipliers, for a run that follows the dynamics: targets, constraints and the states' bounds
 * become costs, and their multipliers' estimates are updated until they hold. */
#pragma once

#include "nlp/solve.h"

typedef struct {
    Nlp *nlp;
    double *estimates; /* of the multipliers */
    double weight;     /* of the quadratic penalty, for missing a limit by its scale */
    double most_weight, last_miss;
    double *constraints; /* scratch */
} AugmentedLagrangian;

typedef struct {
    double cost, merit; /* without the limits' terms, and with them */
    double miss;        /* the largest scaled violation, or error in complementarity */
    double pending;     /* what updating the estimates would add to the merit */
} AugmentedMerit;

/* The point's multipliers are the first estimates. */
AugmentedLagrangian augmented_create(Arena *arena, Nlp *nlp, const NlpPoint *point);
/* Also sets the multipliers of the path and the end to the merit's slopes in their values. */
AugmentedMerit augmented_evaluate(const AugmentedLagrangian *augmented, const double *w, double *multipliers);
/* Takes those multipliers as the estimates. False once no weight seems enough to meet the limits. */
bool augmented_update(AugmentedLagrangian *augmented, const double *multipliers, AugmentedMerit merit);
