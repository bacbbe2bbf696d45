/* Judging a plan by its cost, and by how far it breaks its limits. */
#pragma once

#include "integer/values.h"
#include "nlp/evaluate.h"
#include "transcribe/shooting.h"

/* Of a scale. A tenth of what the check allows, so that a limit which is met exactly counts as kept. */
static const double MERIT_SLACK = 1e-7;

/* What a plan comes to. */
typedef struct {
    double cost;      /* with the penalties of soft limits */
    double violation; /* of the others, summed over the nodes, in scales */
} Merit;

/* Adds what a variable's value costs against its limits. `penalty` is as in Program. */
void merit_add_limit(const Program *program, int variable, double penalty, const double *values,
                     double *costs, double *violations, int lanes);

/* The same for constraint `row` of a term, at its `k`th node. */
void merit_add_row(const Shooting *shooting, int t, int row, int k, const double *values, double *costs,
                   double *violations, int lanes);

/* The same for a hard limit that is not the program's. */
void merit_add_violation(Interval range, double scale, const double *values, double *violations, int lanes);

/* The least that a plan keeps one of a control's values, over its dwell time; infinite if none is bound to.
 */
double merit_least_dwell(const Shooting *shooting, const Held *held, const double *w, int index);

/* From a plan's states and controls, at which the NLP has been evaluated. It fills in the other variables. */
Merit merit_assess(const Shooting *shooting, const Nlp *nlp, const Held *held, double *w);
