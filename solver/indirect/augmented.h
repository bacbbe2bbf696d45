/* The method of multipliers, for a run that follows the dynamics: targets, constraints and the states' bounds
 * become costs, whose prices are corrected until they hold. */
#pragma once

#include "nlp/solve.h"

typedef struct {
    Nlp *nlp;
    double *prices; /* the estimates of the multipliers */
    double weight;  /* of missing a limit by its scale */
    double most_weight, last_miss;
    double *constraints; /* scratch */
} Augmented;

typedef struct {
    double cost, merit; /* without the limits' terms, and with them */
    double miss;        /* the worst of a limit, or of its price where it is slack, as a share of its scale */
    double unsettled;   /* what correcting the prices would add to the merit */
} AugmentedMerit;

/* The point's multipliers are the first prices. */
Augmented augmented_create(Arena *arena, Nlp *nlp, const NlpPoint *point);
/* Also sets the multipliers of the path and the end to the merit's slopes in their values. */
AugmentedMerit augmented_evaluate(const Augmented *augmented, const double *w, double *multipliers);
/* Takes those multipliers as the prices. False once no weight seems enough to meet the limits. */
bool augmented_correct(Augmented *augmented, const double *multipliers, AugmentedMerit merit);
