/* The exact penalty function, cost + price * violation, by which a line search judges its steps. */
#pragma once

#include "nlp/nlp.h"

/* A point, and what its local model says of a whole step from it. */
typedef struct {
    double cost, violation;
    double slope;          /* of the cost */
    double bend;           /* half the Lagrangian's curvature, or more: never negative */
    double violation_left; /* by the linearised constraints */
} StepModel;

typedef struct {
    double price, least_price;
    StepModel model;
    double noise; /* what rounding can hide */
} MeritFunction;

MeritFunction merit_create(double cost_scale);

/* The Euclidean norm of the constraints, each over its scale. */
double merit_violation(const Nlp *nlp, const double *constraints);

/* Whether, at the present price, the model promises enough: the bend, and a share of the violation's worth.
 */
bool merit_predicts_decrease(const MeritFunction *penalty, StepModel model);
/* Before a line search. If the step lessens the violation, sets a price at which it promises enough. */
void merit_prepare(MeritFunction *penalty, const Nlp *nlp, StepModel model);
/* Armijo's test, for the point at that share of the step. */
bool merit_accepts(const MeritFunction *penalty, double length, double cost, double violation);
