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

InnerProblem *inner_create(Arena *arena, const LearnedModel *learned, const Demonstrations *demonstrations,
                           int index, const Monitor *monitor);
void inner_set_integration(Arena *arena, InnerProblem *inner, IntegratorChoice choice);

/* Takes the scales from a cold point. */
void inner_scale(Arena *arena, InnerProblem *inner, NlpPoint *point);
/* After that: weights the proximal term, which draws the plan to what was shown, in units of the cost's
 * scale. */
void inner_set_proximal(const InnerProblem *inner, double weight);

typedef struct {
    Arena *arena;
    LearnedModel *learned;
    InnerProblem **items;
    int count;
    const Monitor *monitor;
    Imitation *record; /* for the counts, and the curve */
} ImitationProblem;

/* Sets the learned model, in every inner problem too. */
void imitation_set(const ImitationProblem *problem, const double *x);
