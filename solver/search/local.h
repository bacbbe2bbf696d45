/* The local part of a search: from one start to the minimum that it leads to, past saddles and kinks. For
 * search.c and improve.c, which choose the starts. */
#pragma once

#include "search/state.h"

/* Any one attempt may take this many iterations, or more. Solves that succeed mostly take 10 to 60. */
enum { PATIENCE = 300, BRIEF = PATIENCE / 3 };
/* Of a variable's scale: a move that stays in the same basin, and one that need not. */
static const double NUDGE = 0.05, DETOUR = 0.25;
static const double MET = 1e-6; /* a scaled violation that the check would pass */

typedef enum { FAIL_FAST, PATIENT, MONOTONE } Persistence;

/* A cold candidate at the states and controls of `w`. */
Candidate local_restart(const Search *search, const double *w, Solver solver);
void local_copy_trajectory(const Search *search, double *to, const double *from);
/* Copies another's outcome, so that its memory can be given back. */
void local_adopt(Candidate *candidate, const Candidate *other);

/* One solve, of the search's program or of one with the same states and controls. `elasticity` may be NULL.
 */
NlpOutcome local_run(Search *search, const Shooting *shooting, const Elasticity *elasticity, Solver solver,
                     Persistence persistence, NlpPoint *point);
/* Solves from the candidate's point, and again from beside any saddle. Returns whether it is solved. */
bool local_attempt(Search *search, Candidate *candidate, Persistence persistence);
/* The same, but with any kinks rounded off if it needs that. */
void local_descend(Search *search, Candidate *candidate, Persistence persistence);
/* Whether there are kinks that it may round off. */
bool local_has_kinks(const Search *search, const Candidate *candidate);

/* Whether it is solved, and either the other is not or it costs more by a margin above the solver's noise. */
bool local_is_cheaper(const Search *search, const Candidate *candidate, const Candidate *other);
/* Whether the iterations or the time have run out. */
bool local_is_spent(const Search *search);
/* That, or there is nothing left to search for. */
bool local_is_settled(const Search *search, const Candidate *best);
/* Lowers the budget to so many more iterations, and returns what it was. */
int local_limit_budget(Search *search, int iterations);

/* A cold solve scales the program for itself, and a solution that outlasts it needs its own scales back. */
typedef struct {
    const double *now, *first;
} SavedScales;

SavedScales local_save_scales(const Search *search);
void local_restore_scales(const Search *search, SavedScales saved);
