/* A program as its solvers see it: minimise f(w) subject to c(w) = 0 and bounds on w.
 *
 * The Lagrangian is f + multipliers'c. An elastic constraint has two more variables, after the program's:
 * what it is exceeded by and what it falls short by, both bought at a price. */
#pragma once

#include "nlp/kernels.h"
#include "nlp/program.h"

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

/* Seeks the least violation instead of the least cost. */
typedef struct {
    int first_constraint; /* it and all after it are elastic */
    double weight;        /* of missing one by its scale */
} Elasticity;

typedef struct {
    const Program *program;
    const NlpKernels *kernels;
    int variable_count, constraint_count;
    double *lower, *upper; /* a hair wider than the program's, so that there is an interior */
    SlackGroup slacks[3];
    int slack_count;
    Elasticity elasticity; /* with a price of 0, only the program's soft constraints are elastic */

    /* Scales; see nlp_take_scales(). Those of unused constraints are 0. */
    double *scale, *constraint_scale, *inverse_constraint_scale;
    double growth; /* how far the variables have outgrown their first scales */
    double elastic_weight,
        price_sum;  /* for missing by one scale; the second of all elastic variables together */
    double *prices; /* of the elastic variables */

    TermWork work[TERM_COUNT];
    double *cost_gradient, *lagrangian_gradient;
    double cost_magnitude;   /* the sum of the magnitudes of the costs of the nodes, as last evaluated */
    struct Quadratic *model; /* NULL, or what stands in for the program; see quadratic.h */
} Nlp;

/* `elasticity` may be NULL. */
static inline int nlp_elastic_count(const Program *program, const Elasticity *elasticity) {
    const int own = program->penalty ? program->terms[TERM_PATH].offset : program->constraint_count;
    return program->constraint_count - (elasticity ? elasticity->first_constraint : own);
}

Nlp *nlp_create(Arena *arena, const Program *program, const Elasticity *elasticity);
/* Call after changing the program's scales, */
void nlp_take_scales(Nlp *nlp);
/* or instead this, which also sets what firm constraints cost; */
void nlp_take_cost_scale(Nlp *nlp, double cost_scale);
/* and then this, unless a solve is under way: how far the bounds are widened depends on the scales. */
void nlp_take_bounds(Nlp *nlp);

/* Moves each variable within its bounds, and so each fixed one to its value. */
void nlp_clamp(const Nlp *nlp, double *w);
/* Makes a start from the states and controls in `w`: moves them inside their bounds by a share of their
 * scale, and gives the constraints' variables their values, moved inside likewise. */
void nlp_start_inside(Nlp *nlp, double *w, double share, double *constraints);

/* Both return f(w) and write c(w), whose unused entries they leave alone. */
double nlp_evaluate(Nlp *nlp, const double *w, double *constraints);
/* Also finds both gradients, and in `work` the Jacobian and the Lagrangian's Hessian, with f weighted. */
double nlp_differentiate(Nlp *nlp, const double *w, double cost_weight, const double *multipliers,
                         double *constraints);

/* With the latest Jacobian J of a term, in the states and controls: total += J'weights, and total += J step.
 */
void nlp_add_transposed(const Nlp *nlp, int term, const double *weights, double *total);
void nlp_add_applied(const Nlp *nlp, int term, const double *step, double *total);
/* The same with the whole Jacobian, in all variables. Unused constraints' weights must be 0. */
void nlp_add_transposed_product(const Nlp *nlp, const double *weights, double *total);
void nlp_add_jacobian_product(const Nlp *nlp, const double *step, double *total);
/* total += H step, with the Lagrangian's latest Hessian. Only the states and controls have any. */
void nlp_add_hessian_product(const Nlp *nlp, const double *step, double *total);
/* A diagonal that exceeds both H and -H, by Gershgorin's theorem in units of `scale`; 0 where that is. */
void nlp_bound_hessian(const Nlp *nlp, const double *scale, double *diagonal);
