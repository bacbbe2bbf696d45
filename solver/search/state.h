/* A search for an optimum as it stands: its program, its budget and its candidates. */
#pragma once

#include "base/random.h"
#include "solvers/table.h"
#include "transcribe/shooting.h"

typedef struct {
    NlpPoint point;
    NlpOutcome outcome;
    Solver solver;
    /* NULL, or the program with only the hard limits, when `point` is the closest that the dynamics can come
     * to meeting them. */
    const Shooting *relaxed;
    NlpPoint spare; /* meanwhile, the room for a point of its own program */
} Candidate;

/* One solve, of the search's shooting or of a variant with the same layout. A cold point has to be scaled. */
typedef NlpOutcome SearchSolve(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                               const NlpOptions *options, NlpPoint *point);

/* What a search may try when the guess fails, besides other starts. */
enum {
    TRY_SMOOTHING = 1, /* rounding off the kinks; the outcome is NLP_APPROXIMATE */
    TRY_CLOSEST = 2,   /* the plan that breaks its limits least; the outcome may be relaxed */
    TRY_IPOPT = 4,
    TRY_MOVES = 8, /* and when it succeeds, search_improve() */
};

typedef struct {
    Arena *arena;
    const Shooting *shooting;
    SearchSolve *solve;
    void *context;
    unsigned fallbacks;
    NlpOptions options; /* with the iterations for all solves together */
    Random random;

    int iterations, solves;
    int start, starts;   /* for reports of progress: which start this search is, of how many */
    bool seems_feasible; /* some attempt met all the limits, so they are not to blame for a failure */
    bool lacked_memory;  /* an attempt was left out for want of memory */
    Error ipopt_crash;   /* why TRY_IPOPT came to nothing, unless its kind is ERROR_NONE */
} Search;
