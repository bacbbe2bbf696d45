/* The methods that do not hand the program to a solver. They work from the conditions for an optimum instead:
 * Pontryagin's principle, or the equation of Hamilton, Jacobi and Bellman.
 *
 * Each still answers with a point of the multiple-shooting program, whose states are what its controls lead
 * to and whose step's multipliers are the costates. So its plan is checked and refined like any other. */
#pragma once

#include "search/search.h"

/* What a method finds besides the point. It lasts from one refinement to the next. */
typedef struct {
    PlanLaw law;
    const char *doubt; /* why it failed, if for a reason of its own */
} Findings;

/* Refuses what the request's method cannot do. The scenario is settled. */
bool indirect_check(Arena *arena, const PlanRequest *request, const Scenario *scenario, Error *error);

/* As search_optimum(). The shooting is a relaxed one, so that a state out of bounds breaks a constraint. */
void indirect_search(Search *search, Candidate *candidate, Findings *findings);

/* The rest is for the methods themselves. */

typedef struct {
    Arena *arena;   /* for one search */
    Arena *lasting; /* for the findings */
    const PlanRequest *request;
    const Shooting *shooting;
    Nlp *nlp;
    NlpOptions options;
    NlpPoint *point; /* the guess, and then the answer. If warm, the answer for fewer substeps */
    Findings *findings;
} Problem;

typedef NlpOutcome IndirectMethod(Problem *problem);

IndirectMethod sweep_solve, msa_solve, lqr_solve, neural_control_solve, hjb_solve;

/* Gives the point the states and costates that its controls lead to, and the outcome its cost. */
NlpOutcome indirect_finish(const Problem *problem, NlpOutcome outcome);
