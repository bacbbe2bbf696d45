/* The exact penalty function, cost + price * violation, by which a line search judges its steps. */
#pragma once

#include "nlp/nlp.h"

/* A point, and what its local model says of a whole step from it. */
typedef struct {
    double cost, violation;
    double slope;          /* of the cost */
    double bend;           /* half the Lagrangian's curvature, or more: never negative */
    double violation_left; /* by the linearised constraints */
} Outlook;

typedef struct {
    double price, least_price;
    Outlook outlook;
    double noise; /* what rounding can hide */
} Penalty;

Penalty penalty_create(double cost_scale);

/* The Euclidean norm of the constraints, each over its scale. */
double penalty_violation(const Nlp *nlp, const double *constraints);

/* Whether, at the present price, the model promises enough: the bend, and a share of the violation's worth.
 */
bool penalty_promises(const Penalty *penalty, Outlook outlook);
/* Before a line search. If the step lessens the violation, sets a price at which it promises enough. */
void penalty_prepare(Penalty *penalty, const Nlp *nlp, Outlook outlook);
/* Armijo's test, for the point at that share of the step. */
bool penalty_accepts(const Penalty *penalty, double length, double cost, double violation);
