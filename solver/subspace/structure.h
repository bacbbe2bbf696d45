/* The search for a linear model's order, feedthrough and dead times, by an information criterion on free
 * runs. */
#pragma once

#include "subspace/modes.h"

typedef struct {
    int least_order, most_order;
    int sure_order;               /* the search goes on to this one, even if the lower ones gain nothing */
    bool feedthrough, dead_times; /* may be chosen */
    bool thorough;                /* else it takes fewer starts and iterations */
    double work;                  /* roughly the nanoseconds after which it tries no further order */
} StructureLimits;

typedef struct {
    ModalModel *models; /* the best of each order from the least */
    int count, best;
    double *weights; /* per output: those that the best was fitted with */
    int iterations;
} StructureChoice;

/* Whether the excerpt has enough measurements for an order. */
bool structure_is_possible(Arena *arena, const Excerpt *excerpt, int order);
/* No models if it has too few for the least order, or a search that is not thorough cannot afford that. */
StructureChoice structure_choose(Arena *arena, const Excerpt *excerpt, StructureLimits limits,
                                 const Monitor *monitor);

/* Of one linearisation on so many measured values, in the units of the limit. It counts, and reads no clock.
 */
double structure_pass_work(const ModalModel *model, double values);
