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
    int start, starts;   /* which start is under way, of how many */
    bool seems_feasible; /* some attempt met all the limits, so they are not to blame for a failure */
    bool cramped;        /* an attempt was left out for want of memory */
} Search;

/* Starts from the candidate's point, warm or not, and leaves the outcome there. Further attempts start from
 * `guess`, or with NULL from that same point. It keeps no memory, unless the outcome is relaxed. */
void search_optimum(Search *search, Candidate *candidate, const double *guess);
/* Tries the further `starts`, at random around the guess, and keeps the best. */
void search_more_starts(Search *search, Candidate *best, const double *guess, Solver solver);
