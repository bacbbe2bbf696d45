/* A model's functions on grids, with their standard errors. */
#pragma once

#include "base/capacity.h"
#include "base/monitor.h"
#include "model/model.h"

enum { MAX_CURVE_POINTS = 100000 }; /* of one function */

/* Every combination of the axes' values, with the last axis changing fastest. */
typedef struct {
    const double *axes[MAX_FUNCTION_ARGUMENTS];
    int counts[MAX_FUNCTION_ARGUMENTS];
    double *values;
    double *errors; /* NULL unless the model is uncertain of the function */
} FunctionCurve;

/* An even grid over the range of its data, with no values yet. */
FunctionCurve curves_default_grid(Arena *arena, const LearnedFunction *function);
double curves_point_count(const LearnedFunction *function, const FunctionCurve *curve);

/* Fills in the values and errors of one of the model's functions. They are unfinished if the monitor says to
 * stop. */
void curves_evaluate(Arena *arena, const Model *model, const LearnedFunction *function,
                     const Monitor *monitor, FunctionCurve *curve);
