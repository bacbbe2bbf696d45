/* Imitation as a bilevel problem. Each demonstration has an inner problem: to plan it with the learned model.
 * The outer problem is to choose that model so that the inner solutions are the expert's. */
#pragma once

#include "imitate/learned_model.h"
#include "imitate/result.h"
#include "nlp/solve.h"

/* A residual of the outer problem: weight * (an entry of a vector - target). */
typedef struct {
    int at;
    double target, weight;
} Residual;

typedef LIST(Residual) Residuals;

/* Rows of data: the cost gains weight * (variable - centre)^2 / 2 at each node. */
typedef struct {
    double *centre, *weight;
} ProximalTerm;

typedef struct {
    const LearnedModel *learned;
    Scenario scenario;
    Shooting *shooting;
    ProximalTerm *proximal; /* per row of the program that is a state or a control of the system */
    Nlp *nlp;
    const KktDerivatives *kkt;
    double *reference; /* the demonstration's, as variables */
    NlpPoint point;    /* the latest solution, if it is warm */
    Residuals shown;   /* among the variables */
    /* Among the constraints: the errors of the model's single steps along the reference. Those that join two
     * rows of shown states come first. */
    Residuals steps;
    int shown_steps;
} InnerProblem;

/* A state's or a control's in the latest solution, or failing that in the reference. */
const double *inner_latest_row(const InnerProblem *inner, int variable);
/* How many numbers its derivatives in all unknowns take. */
static inline double inner_column_numbers(const InnerProblem *inner) {
    return (double)kkt_unknown_count(inner->kkt) *
           (inner->nlp->variable_count + inner->nlp->constraint_count);
}

void inner_set_integration(Arena *arena, InnerProblem *inner, IntegratorChoice choice);

/* Moves its start, which is the demonstration's too, and that of a point. */
void inner_set_start(const InnerProblem *inner, const double *start, NlpPoint *point);

/* Takes the scales from a cold point. */
void inner_scale(Arena *arena, InnerProblem *inner, NlpPoint *point);
/* After that: weights the proximal term, which draws the plan to what was shown, in units of the cost's
 * scale. */
void inner_set_proximal(const InnerProblem *inner, double weight);

typedef struct {
    Arena *arena;
    LearnedModel *learned;
    const Demonstrations *demonstrations;
    InnerProblem **items;
    int count;
    const Monitor *monitor;
    Imitation *record; /* for the counts, and any curve */
    bool pretrained;   /* its plans are near the demonstrations from the start */
    bool side_by_side; /* idle cores may help with its inner problems */
} ImitationProblem;

void imitation_create_inner(ImitationProblem *problem);
/* Makes the states of the latest solutions the demonstrations' references. */
void imitation_keep_plans(const ImitationProblem *problem);

/* Sets the learned model, in every inner problem too. */
void imitation_set(const ImitationProblem *problem, const double *x);
