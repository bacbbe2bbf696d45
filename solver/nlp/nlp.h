/* A program as its solvers see it: minimise f(w) subject to c(w) = 0 and bounds on w.
 *
 * The Lagrangian is f + multipliers'c. An elastic constraint has two more variables, after the program's:
 * its excess and its shortfall, which cost a penalty weight per unit (an exact L1 penalty). */
#pragma once

#include "nlp/kernels.h"
#include "nlp/program.h"

/* Of a variable's scale. Without it, a state that must sit on its bound would leave no interior. Controls get
 * none: they are free to keep inside, and must never be outside. */
static const double BOUND_SLACK = 1e-9;

/* Variables that each enter one constraint, with a factor of 1 or -1. */
typedef struct {
    int variable, constraint, count;
    double sign;
} SlackGroup;

/* A term's latest results. Lane 0 of each row is the term's first node. */
typedef struct {
    Rows values, jacobian, hessian;
    double **inputs, **outputs; /* what its kernels are given: whole blocks of lanes */
    int first_lane, lanes;
} TermWork;

/* Makes a feasibility problem, which minimises the violation instead of the cost. */
typedef struct {
    int first_constraint; /* it and all after it are elastic */
    double weight;        /* the penalty for missing one by its scale */
} Elasticity;

/* See redundancy.h. */
typedef enum { TARGETS_IMPOSED, TARGETS_RELEASABLE, TARGETS_RELEASED } TargetState;

typedef struct {
    const Program *program;
    const NlpKernels *kernels;
    int variable_count, constraint_count;
    double *lower, *upper; /* slightly wider than the program's, so that there is an interior */
    SlackGroup slacks[3];
    int slack_count;
    Elasticity elasticity; /* with a weight of 0, only the program's soft constraints are elastic */
    TargetState targets;
    struct Redundancy *redundancy; /* NULL unless they are releasable */
    bool *released;                /* per constraint of the end */

    /* Scales; see nlp_take_scales(). Those of unused constraints are 0. */
    double *scale, *constraint_scale, *inverse_constraint_scale;
    double *origin;            /* the variables as the solve began; see nlp_set_origin() */
    bool has_free_values;      /* some row has no range at some node */
    bool far_from_zero;        /* some variable is, for its scale, so that its rounding may show */
    double growth;             /* how far the variables have outgrown their first scales */
    double elastic_penalty;    /* for missing a PENALTY_ELASTIC constraint by its scale */
    double *elastic_weights;   /* the penalty weight of each elastic variable */
    double elastic_weight_sum; /* of those, each times its scale */

    TermWork work[TERM_COUNT];
    double *cost_gradient, *lagrangian_gradient;
    double cost_magnitude; /* the sum of the magnitudes of the costs of the nodes, as last evaluated */
} Nlp;

/* `elasticity` may be NULL. */
static inline int nlp_elastic_count(const Program *program, const Elasticity *elasticity) {
    const int own = program->penalty ? program->terms[TERM_PATH].offset : program->constraint_count;
    return program->constraint_count - (elasticity ? elasticity->first_constraint : own);
}

/* For missing a PENALTY_ELASTIC constraint by its scale. */
double nlp_elastic_penalty(const Program *program, double cost_scale);

Nlp *nlp_create(Arena *arena, const Program *program, const Elasticity *elasticity);
/* Each solver calls this as it begins. */
void nlp_set_origin(Nlp *nlp, const double *w);
/* Call after changing the program's scales, */
void nlp_take_scales(Nlp *nlp);
/* or instead this, which also sets the elastic penalty; */
void nlp_take_cost_scale(Nlp *nlp, double cost_scale);
/* and then this, unless a solve is under way: how far the bounds are widened depends on the scales. */
void nlp_take_bounds(Nlp *nlp);
