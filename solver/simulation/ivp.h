/* The initial value solver: follows one trajectory with error control, and gives it at any times. */
#pragma once

#include "model/binding.h"

typedef enum {
    IVP_AUTO, /* whichever of the two is cheaper, as stiffness comes and goes */
    IVP_EXPLICIT,
    IVP_IMPLICIT,
} IvpChoice;

typedef struct {
    const Binding *binding; /* of a continuous system. Its only variables are the states */
    const Node *integrands; /* nodes of the binding's graph, which are integrated beside the states */
    int integrand_count;
    int clock; /* the input that is the time */
    IvpChoice choice;
    double tolerance;  /* of each step, relative to the values */
    double resolution; /* the field is looked at this often at least, so that nothing longer is missed */
    double most_cost;  /* in all, as in a PointKernel */
    double motion_tolerance; /* 0, or a wider tolerance for a state whose range is large against its value */
} IvpProblem;

typedef enum {
    IVP_REACHED,
    IVP_UNDEFINED, /* a state blew up, or left the range where the field is defined */
    IVP_EXHAUSTED, /* it took too many steps */
    IVP_STOPPED,   /* by the binding's monitor */
} IvpOutcome;

typedef struct {
    long explicit_steps, implicit_steps; /* that were tried */
    double cost;                         /* as in a PointKernel */
} IvpWork;

typedef struct Ivp Ivp;

/* The Jacobian is made when first needed, so later calls may allocate from the arena too. */
Ivp *ivp_create(Arena *arena, IvpProblem problem);

/* Starts or resumes a trajectory from a value per input of the binding, with its integrals at 0. The data
 * hold until `end`, which no step will pass. What was learned of step sizes and stiffness is kept. */
void ivp_start(Ivp *ivp, const double *inputs, double end);

/* Gives the states and then the integrals at a time, which is no earlier than the last, nor after the end. */
IvpOutcome ivp_advance(Ivp *ivp, double time, double *values);

/* After a failure: gives the states as far as it got, and returns that time. */
double ivp_furthest(const Ivp *ivp, double *states);

IvpWork ivp_work(const Ivp *ivp);
/* Each component's largest magnitude at the ends of the steps so far. The solver keeps them up to date. */
const double *ivp_peaks(const Ivp *ivp);
