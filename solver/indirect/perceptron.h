/* A small network with one output over a box, and fitting it by least squares. */
#pragma once

#include "base/monitor.h"
#include "base/random.h"
#include "base/rows.h"
#include "model/signal.h"
#include "network/network.h"

/* Its inputs are scaled so that the box spans -1 to 1, and its output is offset + scale * layers. */
Network perceptron_over(Arena *arena, const Interval *box, int inputs, double offset, double scale);
/* Gives it two layers of tanh units with random weights, and an output that starts at the offset. */
void perceptron_add_layers(Arena *arena, Network *network, int width, Random *random);

enum { MOST_PARTS = 2 };

/* Equations that are linear in a network N. The k-th is
 *
 *     the sum over the parts p of factors[p][k] * N(inputs[p][.][k]) = targets[k].
 *
 * All rows are whole blocks long, and are read anew at each step. */
typedef struct {
    int count, parts;
    Rows inputs[MOST_PARTS], factors;
    const double *targets;
    Interval range; /* the sum will be clamped to this, so passing a target at its edge is no error */
} Equations;

typedef struct Regression Regression;

Regression *regression_create(Arena *arena, const Network *network, Equations equations,
                              const Monitor *monitor);
/* Takes up to so many steps of Levenberg-Marquardt. Returns the root mean square of the errors before them,
 * in units of the network's scale. */
double regression_improve(Regression *regression, int steps);

/* The equations N(inputs) = targets. */
Equations equations_of_values(Arena *arena, Rows inputs, const double *targets, int count, Interval range);
