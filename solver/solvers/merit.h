/* The merit function of a line search: the exact penalty function, cost + weight * violation. */
#pragma once

#include "nlp/nlp.h"

/* A point, and what its local model says of a whole step from it. */
typedef struct {
    double cost, violation;
    double slope;          /* of the cost */
    double curvature;      /* half the Lagrangian's curvature, or more: never negative */
    double violation_left; /* by the linearised constraints */
} StepModel;

typedef struct {
    double weight, least_weight; /* both start at the cost's scale */
    StepModel model;
    double noise; /* what rounding can hide */
} MeritFunction;

/* The Euclidean norm of the constraints, each over its scale. */
double merit_violation(const Nlp *nlp, const double *constraints);

/* Whether the model predicts enough decrease at the present weight: Byrd, Curtis and Nocedal's condition. */
bool merit_predicts_decrease(const MeritFunction *merit, StepModel model);
/* Before a line search. If the step lessens the violation, sets a weight at which that holds. */
void merit_prepare(MeritFunction *merit, const Nlp *nlp, StepModel model);
/* Armijo's test, for the point at that fraction of the step. */
bool merit_accepts(const MeritFunction *merit, double length, double cost, double violation);
