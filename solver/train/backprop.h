/* The gradient of a minibatch's errors in a network's weights, by running the integration backwards. */
#pragma once

#include "base/monitor.h"
#include "data/window_grid.h"
#include "integrate/stepper.h"

typedef struct Backprop Backprop;

typedef struct {
    const int *lanes; /* of the grid */
    int count;
    const double *path;    /* windows start from its states */
    const double *weights; /* per channel: what multiplies its errors, which are fractions of its spread */
    double discount;       /* a squared error counts this many times as much as one a row earlier */
} Minibatch;

/* It reads the model's weights each time that it runs. */
Backprop *backprop_create(Arena *arena, const Records *records, const Model *model, Integrator integrator,
                          WindowGrid grid, int batch_size, const Monitor *monitor);

/* Returns the mean of the weighted squared errors, and writes its gradient. It is not finite if a window
 * blows up, or if the monitor says to stop. */
double backprop_run(Backprop *backprop, Minibatch batch, double *gradient);
