/* How the optimality conditions of a shooting's program change with its unknowns: the start state, some of
 * the settings, and a network's weights.
 *
 * The conditions are the Lagrangian's gradient in the variables, and the constraints. */
#pragma once

#include "nlp/nlp.h"
#include "transcribe/shooting.h"

/* The unknowns are numbered in this order: the system's states at the start, these settings, the weights. A
 * setting that is a series moves as a whole. */
typedef struct {
    const int *settings;
    int setting_count;
    bool weights;
} Unknowns;

typedef struct KktDerivatives KktDerivatives;

/* A value for each variable and each constraint of the program. */
typedef struct {
    double *w, *multipliers;
} PrimalDual;

static inline PrimalDual primal_dual_zeros(Arena *arena, const Nlp *nlp) {
    return (PrimalDual){NEW(arena, double, nlp->variable_count), NEW(arena, double, nlp->constraint_count)};
}

/* Once the shooting's monitor says to stop, derivatives are left unfinished. */
KktDerivatives *kkt_create(Arena *arena, const Shooting *shooting, Unknowns unknowns);
int kkt_unknown_count(const KktDerivatives *kkt);

/* At a point, adds to `gradient` that of direction * conditions. */
void kkt_pull_back(const KktDerivatives *kkt, PrimalDual point, PrimalDual direction, double *gradient);

/* At a point, each unknown's derivative of the conditions. Without multipliers, only of the constraints. An
 * NLP may have more variables than its program. */
PrimalDual *kkt_jacobian(Arena *arena, const KktDerivatives *kkt, PrimalDual point, int variable_count);
