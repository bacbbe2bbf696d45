/* Finding an optimum of a program within a budget of iterations: from the guess if possible, and by ever more
 * patient means if not. Plans, controllers and imitation all use it. */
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
    NlpPoint shelved; /* meanwhile, the room for a point of its own program */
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
    bool cramped;        /* an attempt was left out for want of memory */
    Error ipopt_crash;   /* why TRY_IPOPT came to nothing, unless its kind is ERROR_NONE */
} Search;

/* Starts from the candidate's point, warm or not, and leaves the outcome there. Further attempts start from
 * `guess`, or with NULL from that same point. It keeps no memory, unless the outcome is relaxed. */
void search_optimum(Search *search, Candidate *candidate, const double *guess);
/* Tests a solution by finite moves (moves.h), and replaces it if they lead to a better one. If a small move
 * seems better and cannot be followed up, the outcome is only NLP_APPROXIMATE. */
void search_improve(Search *search, Candidate *candidate, bool warm);
/* For a start that is one of many, and so not worth any recovery. */
void search_briefly(Search *search, Candidate *candidate);

/* Aimed straight at an obstacle, a plan that may miss its target stops in front of it, and no small step does
 * better. This tries a start to one side of the guess, which goes round at least half the time. */
void search_detour(Search *search, Candidate *best, const double *guess);
enum { SEARCH_DETOURS = 3 };
