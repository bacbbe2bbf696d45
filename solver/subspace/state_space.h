/* A linear state-space model of some records.
 *
 * Its inputs are the records' forcing, without the delays, and its outputs are their channels. With
 * u = (input(t - dead_time) - input_offset) / input_scale,
 *
 *     dx/dt = a x + b u + drift,    output = output_offset + output_scale (c x + d u).
 *
 * For a discrete system the first gives the next state. */
#pragma once

#include "base/arena.h"

typedef struct {
    int order, inputs, outputs;
    double *a, *b, *c, *d, *drift; /* the matrices are by rows */
    bool feedthrough;              /* if not, d is zero */
    bool discrete;
    double *dead_times; /* per input: a whole number of typical intervals, mostly none */
    double *input_offset, *input_scale, *output_offset, *output_scale;
    double fastest; /* the largest magnitude of a pole, in 1/time */

    /* Of the free run through each trajectory from its fitted start. Along it the states have no mean, unit
     * variance and no correlation, and come in order of their effect on the outputs. */
    double *path;            /* path[row * order + i] */
    double *rmse;            /* per output, in its own units */
    double correlation_time; /* of the errors, in rows: 1 for white noise */
    int iterations;          /* of least squares, on all the candidates */
    bool converged;

    /* As in an EstimatorSpec: per state, and per output in its own units. */
    double *process_noise, *measurement_noise;
} StateSpace;

/* Changes the basis in place, so that state `states[i]` is output i, as (output - output_offset) /
 * output_scale, for each i where that is not negative. The other states keep unit variance. The model must
 * have no feedthrough. False, with no change, if it is not finite. */
bool state_space_measure_states(Arena *arena, StateSpace *model, int rows, const int *states);
