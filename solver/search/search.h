/* Finding an optimum of the program: from the guess if possible, and by ever more patient means if not. */
#pragma once

#include "base/random.h"
#include "nlp/solve.h"
#include "plan/plan.h"
#include "transcribe/shooting.h"

typedef struct {
    NlpPoint point;
    NlpStatus status;
    double cost;
    Solver solver;
    bool rugged; /* see NlpOutcome */
    /* NULL, or the program with soft bounds, when `point` is the closest that the dynamics can come to
     * meeting all the limits. */
    const Shooting *relaxed;
    NlpPoint shelved; /* meanwhile, the room for a point of its own program */
} Candidate;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    Shooting *shooting;
    NlpOptions options; /* with the iterations for all solves together */
    int iterations;
    int start;           /* which of the request's starts is under way */
    bool seems_feasible; /* some attempt met all the limits, so they are not to blame for a failure */
    bool cramped;        /* an attempt was left out for want of memory */
    Random random;
} Search;

/* With room for a solution, and the guess in place. */
Candidate search_first_guess(const Search *search);

/* Starts from the candidate's point, warm or not, and leaves the outcome there. It keeps no memory, unless
 * the outcome is relaxed. */
void search_optimum(Search *search, Candidate *candidate);

/* The same, with no second try. */
void search_solve_once(Search *search, Candidate *candidate);

/* Tries the request's further starts, and keeps the best. */
void search_more_starts(Search *search, Candidate *best);
