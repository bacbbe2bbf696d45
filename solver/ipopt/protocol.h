/* What passes between a solve and Ipopt's process, over one socket. Both ends come from one build.
 *
 * The process reads a task, and then asks questions until it has finished. An answer is one number, 0 to
 * refuse, and then the values that were asked for. */
#pragma once

#include "nlp/solve.h"

static const char IPOPT_PROCESS_NAME[] = "costate-ipopt";

/* Minimise a cost with all constraints zero. The lower and upper bounds follow, and then an iterate. */
typedef struct {
    int variables, constraints, jacobian_entries, hessian_entries;
    int max_iterations;
    int warm;
    double tolerance;
    double first_mu, warm_push;
} IpoptTask;

/* An iterate is one array: the variables, the multipliers of their lower bounds, those of their upper bounds,
 * and those of the constraints. */
static inline size_t ipopt_iterate_size(const IpoptTask *task) {
    return 3 * (size_t)task->variables + (size_t)task->constraints;
}

typedef enum {
    ASK_COST,
    ASK_CONSTRAINTS,
    ASK_GRADIENT,
    ASK_JACOBIAN,
    ASK_HESSIAN,          /* the constraints' multipliers follow */
    ASK_JACOBIAN_PATTERN, /* answered with all the rows, and then all the columns, as ints */
    ASK_HESSIAN_PATTERN,
    ASK_TO_GO_ON, /* after each iteration */
    ASK_NO_MORE,  /* an iterate follows, and there is no answer */
} IpoptTopic;

typedef struct {
    IpoptTopic topic;
    int moved; /* new variables follow, before all else */
    int iteration;
    NlpStatus status;
    double cost_weight, cost, violation;
} IpoptQuestion;
