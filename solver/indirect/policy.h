/* A policy: each control as a network of the state and the time, or of the time alone. */
#pragma once

#include "indirect/perceptron.h"
#include "nlp/program.h"

typedef struct Policy {
    int states, controls;
    Interval *box;     /* that it was trained over: the states that it sees, then the time */
    Interval *bounds;  /* per control, the loosest of any step; its network's output is clamped to these */
    Network *networks; /* per control */
} Policy;

/* Untrained, it gives the mean of each control in `w`. It sees the first `states` of the program's. */
Policy *policy_create(Arena *arena, const Program *program, const double *w, Interval *box, int states,
                      int width, Random *random);

/* Runs a policy, whose weights may change between calls. */
typedef struct {
    const Policy *policy;
    Kernel *kernels; /* per control */
    Rows point;      /* the inputs and then the controls, for one point */
} PolicyEvaluator;

PolicyEvaluator policy_evaluator_create(Arena *arena, const Policy *policy);
/* The controls for a batch of points, within their bounds. */
void policy_evaluate(const PolicyEvaluator *evaluator, Rows inputs, Rows controls, int lanes);
/* The same for one point. */
void policy_evaluate_point(const PolicyEvaluator *evaluator, const double *state, double time,
                           double *controls);
