/* What the indirect methods share. They hand no program to a solver, and work from the conditions for
 * an optimum instead: Pontryagin's principle, or the equation of Hamilton, Jacobi and Bellman.
 *
 * Each still answers with a point of the multiple-shooting program, whose states are what its controls lead
 * to and whose step's multipliers are the costates. So its plan is checked and refined like any other. The
 * shooting has only hard rows, so that a state out of bounds breaks a constraint. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

/* The feedback that a method finds besides its plan. */
typedef struct {
    /* From lqr: gains[(i * (states + 1) + j) * steps + k] is what control i gets per unit of state j at the
     * start of step k. After the states comes what it gets regardless. */
    double *gains;
    struct Policy *policy; /* from hjb */
    double residual;       /* of the HJB equation over the box, as a fraction of its terms */
} PlanLaw;

/* What a method finds besides the point. It lasts from one refinement to the next. */
typedef struct {
    PlanLaw law;
    const char *reason; /* why it failed, if for a reason of its own */
} IndirectResult;

/* A direct method's plan, for hjb to put its box round. On failure: no nodes, and perhaps a reason. */
typedef Trajectory FirstPlan(Arena *arena, const void *context, const Monitor *monitor, const char **reason);

typedef struct {
    Arena *lasting; /* for the result */
    const Shooting *shooting;
    NlpOptions options;
    NlpPoint *point; /* the guess, and then the answer. If warm, the answer for fewer substeps */
    IndirectResult *result;

    const Signal *guessed_controls; /* as the request gave them; may be NULL */
    uint64_t seed;
    const double *box_min, *box_max; /* per state, for hjb; infinite or NULL for the default */
    FirstPlan *first_plan;
    const void *context;

    /* These are set by indirect_solve(). */
    Arena *arena; /* for one solve */
    Nlp *nlp;
} IndirectProblem;

typedef NlpOutcome IndirectMethod(IndirectProblem *problem);

IndirectMethod sweep_solve, msa_solve, lqr_solve, neural_control_solve, hjb_solve;

NlpOutcome indirect_solve(IndirectMethod *method, IndirectProblem problem);

/* For the methods: sets the states, costates and cost that the point's controls lead to. */
NlpOutcome indirect_finish(const IndirectProblem *problem, NlpOutcome outcome);
