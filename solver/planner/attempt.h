/* An attempt at a plan on one grid: its transcription, the search on that, and the check. */
#pragma once

#include "integer/sequence.h"
#include "planner/resolution.h"
#include "planner/result.h"
#include "search/check_points.h"
#include "search/search.h"

/* What a plan says of its grid. */
typedef struct {
    /* Set by the caller. If the hold loses over this fraction of the cost, the plan is only a draft for a
     * finer grid, and is not refined. If drafts are allowed at all, so is giving no plan for being
     * `nonlinear`. */
    double draft_above;
    bool was_nonlinear; /* on an earlier grid; then any stiff guess counts as that */

    bool nonlinear;       /* the guess is stiff, and far less so where its steps lead */
    double *substeps;     /* per step: how many would pass the check, by its error */
    double *losses, loss; /* see resolution.h: per step, and in all; 0 if it was not solved */
    double cost_size;     /* what fractions of the cost refer to */
    bool draft;
    double coarseness;      /* above 1 if it failed in a way that so many times the steps might mend */
    int earlier_iterations; /* set this: those on other grids, which a reason counts too */
} GridVerdict;

/* A transcription and its best solution. It is replaced whenever the program needs other rows or more pieces.
 */
typedef struct {
    Arena *arena;   /* its own */
    Arena *finer;   /* holds the step, once that has more substeps than at first */
    Arena *checked; /* holds the margins */
    Shooting *shooting;
    Checker checker;
    Resolution *resolution; /* NULL without a verdict */
    double horizon;         /* for which the steps were cut */
    Candidate best;
    double *w; /* its variables, as they will be reported */
    Check check;
} Transcribed;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    GridVerdict *verdict;
    Scenario scenario;
    PlanSeries guess;
    Monitor lenient; /* for the maps, which stop after the solver */
    CheckPoints points;
    Transcribed now;
    Search search;
    IndirectResult indirect_result;
    FirstPlan *first_plan; /* for an indirect method */
    Integrator integrator; /* in use; never `auto` */
    bool choosing;         /* whether that may change to Radau */
    bool stiffened;        /* RK4 failed at a point that calls for Radau */
    bool first_solve;      /* of a search from the guess */
    IntegratorChoice next; /* for the solve that is being attempted */
    int recuts;
    double lower_bound;    /* of the latest search, for controls with a few values; else NAN */
    Sequence sequence;     /* that it found */
    bool unrounded;        /* it solved the relaxation, but found no sequence that keeps the limits */
    double last_iteration; /* when it ended */
} Planner;

bool attempt_may_turn_implicit(const Planner *planner);

bool attempt_calls_for_radau(const Planner *planner, double stiffness);

/* The search's SearchSolve. No other start or solver mends an unstable integration, so the search is then cut
 * short. */
NlpOutcome attempt_solve(void *context, Arena *arena, const Shooting *shooting, NlpSolver *solver,
                         const NlpOptions *options, NlpPoint *point);

Candidate attempt_first_guess(const Planner *planner);

Constraints attempt_list_constraints(Arena *arena, const Planner *planner, int pieces);

void attempt_transcribe(Planner *planner, int substeps, double horizon);

/* Checks the best candidate as it will be reported: within its bounds, which the solver widens slightly. With
 * `weigh`, it judges the grid too. */
void attempt_check(Planner *planner, bool weigh);

bool attempt_has_budget(const Planner *planner);

void attempt_search(Planner *planner);
/* For a start that is one of many. */
void attempt_search_briefly(Planner *planner);

/* NULL unless the request wants the limits to hold between the nodes, and one does not. */
const Margin *attempt_broken_limit(const Planner *planner);
