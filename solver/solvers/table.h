/* The solvers that a plan may name, and what each can do. */
#pragma once

#include "solvers/list.h"

#define SOLVER_ENUMERATOR(NAME, ...) SOLVER_##NAME,
typedef enum { SOLVER_TABLE(SOLVER_ENUMERATOR) SOLVER_COUNT } Solver;
#undef SOLVER_ENUMERATOR

typedef struct {
    const char *name;
    NlpSolver *solve;
    /* It is an interior-point method with exact steps, so it starts warm well enough to follow a sequence of
     * smoothed problems, and its last system gives a plan's derivatives. */
    bool barrier;
    bool monotone;       /* it heeds that option, and so has a second path to try */
    bool finds_saddles;  /* saddles attract it as minima do */
    bool reparametrises; /* it heeds NlpOptions.bounding */
    bool slow;           /* its iterations are cheap, and it needs thousands */
    int extra_memory;    /* a bound on that, in multiples of riccati's */
} SolverType;

extern const SolverType SOLVERS[SOLVER_COUNT];
