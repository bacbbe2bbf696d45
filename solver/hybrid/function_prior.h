/* The prior on the weights of the functions and tables in a fit, and its strength as the data finds it.
 *
 * What a function is linear in has a mean of zero: a network's last layer, and the bends of a table's change.
 * Each function has one strength for that, which maximises the evidence (MacKay, 1992). A network's hidden
 * weights are held loosely near where they are. */
#pragma once

#include "base/dense_matrix.h"
#include "calibrate/multistart.h"

/* The weights of one function, among the parameters of a fit. */
typedef struct {
    const LearnedFunction *function; /* as the system has it */
    int first, count;
    int *weights;      /* which of the function's each is */
    int first_linear;  /* counted from `first` */
    DenseMatrix shape; /* the precision of those from there on, at a strength of 1 */
    double strength;
} FittedFunction;

typedef struct {
    GaussianPrior gaussian;
    FittedFunction *functions;
    int count;
} FunctionPrior;

/* Finds the functions' weights among the settings that are learned, where each one's are together. */
FunctionPrior *function_prior_find(Arena *arena, const System *system, Learned learned);

/* Per function: the change of its value that would make errors as large as the estimate's. 0 if it has no
 * effect. */
double *function_prior_sizes(Arena *arena, const FunctionPrior *prior, const Fitter *fitter,
                             const Estimate *estimate);

/* Makes the prior, about the fit's first parameters. `sizes` is per function of the system, and matters for
 * tables; a network is scaled already. */
void function_prior_start(Arena *arena, FunctionPrior *prior, const System *system, const double *parameters,
                          const double *sizes);

/* Alternates between the strengths and the fit, until they agree. The calibration's flow has this prior. */
void function_prior_tune(Arena *arena, FunctionPrior *prior, Calibration *calibration, CandidateFit *fit);

/* Tries the search's guess. Most of that work, and the tuning, is on windows that are short enough to fill
 * the lanes. */
void function_prior_search(Arena *arena, FunctionPrior *prior, Calibration *calibration, Multistart *search);
