/* The search for a linear model's order, feedthrough and dead times, by an information criterion on free
 * runs. */
#pragma once

#include "subspace/modal_run.h"

typedef struct {
    int least_order, most_order;
    int sure_order;               /* the search goes on to this one, even if the lower ones gain nothing */
    bool feedthrough, dead_times; /* may be chosen */
    /* If not, it takes fewer starts and iterations, keeps any feedthrough, and holds nothing back. */
    bool thorough;
    double work; /* in the units of modal_pass_work(), after which it tries nothing further */
} StructureLimits;

typedef struct {
    ModalModel *models; /* the best of each order from the least */
    int count, best;
    const OutputWeight *weights; /* per output: those that the best should be finished with */
    bool keeps_poles;            /* of the subspace estimates: only what is linear should be fitted */
    int iterations;
} StructureChoice;

/* Whether the excerpt has enough measurements for an order. */
bool structure_is_possible(Arena *arena, const Excerpt *excerpt, int order);
/* No models if it has too few for the least order. A search that is not thorough lowers that order instead,
 * as it does to keep within its work. */
StructureChoice structure_choose(Arena *arena, const Excerpt *excerpt, StructureLimits limits,
                                 const Monitor *monitor);
