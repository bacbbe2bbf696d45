/* What the initial value solver asks of a method: one step, with its errors and its dense output. */
#pragma once

#include "expr/map.h"
#include "simulation/point.h"
#include "simulation/tolerance.h"

/* Both methods have a polynomial of this degree within a step, and errors that grow as the next power of the
 * step's length. With the value at the start, its coefficients fill a block. */
enum { DENSE_DEGREE = LANE_BLOCK - 1 };

typedef enum {
    STEP_TAKES_OVER, /* from the other method, so nothing that this one knows still holds */
    STEP_STARTS,     /* after a jump in the states or the data. Its Jacobian may still serve */
    STEP_CONTINUES,  /* from the end of its last attempt */
    STEP_REPEATS,    /* from the start of that */
} StepHistory;

/* Vectors have the states, and then the integrals. */
typedef struct {
    int states, count;
    int clock;                /* the field's input that is the time */
    const PointKernel *field; /* its inputs hold the data */
    Tolerance tolerance;

    StepHistory history;
    double time, h;
    double *before;
    bool data_follow_h; /* so they, and the Jacobian, change from one attempt to the next */

    /* What an attempt finds. */
    double *after;
    double *errors, *weights; /* magnitudes, and tolerance_weigh() */
    double fastest_rate;      /* an estimate of the Jacobian's spectral radius */
    double cost;              /* as in a PointKernel */
    double least_growth; /* a next step that is not this much longer is cheaper at the same length; or 0 */
} IvpStep;

typedef struct {
    /* The field is the step's, as a map of order 1. An explicit method is given NULL. */
    void *(*create)(Arena *arena, const IvpStep *step, const Map *field);
    /* False if it found no end for the step. */
    bool (*attempt)(void *method, IvpStep *step);
    /* After an attempt, a block per component: the coefficients of Newton's form in the fraction x of the
     * step, c[0] + (x - nodes[0]) (c[1] + (x - nodes[1]) (c[2] + ...)). */
    const double *(*dense_output)(void *method, const IvpStep *step);
    double (*usual_cost)(const void *method, const IvpStep *step); /* of an attempt */
    const double *nodes;
    double widest_gap; /* between the times at which it looks at the field, as a fraction of the step */
} IvpMethod;
