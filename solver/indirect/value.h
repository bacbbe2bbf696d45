/* A value network, and the equation of Hamilton, Jacobi and Bellman at random points of a box.
 *
 * The cost to go is V(x, t) = terminal cost(x) + (T - t) N(x, t), so that it is right at the end whatever the
 * network N is. Under controls u, the equation's residual is dV/dt + running cost(x, u) + dV/dx' f(x, u). */
#pragma once

#include "indirect/hamiltonian.h"
#include "indirect/perceptron.h"

typedef struct ValueNetwork ValueNetwork;

typedef struct {
    int count;
    Rows inputs; /* of the shooting's field: the states, the controls, the time and the other data */
    Rows seen;   /* by the networks: the states and the time */
} Samples;

/* The box has the states and then the time. The controls are left for the caller to fill in. */
Samples samples_create(Arena *arena, const Shooting *shooting, const Interval *box, int count,
                       Random *random);

ValueNetwork *value_create(Arena *arena, const Shooting *shooting, Samples samples, const Interval *box,
                           int width, Random *random);

/* Lowers the residuals under the samples' controls. Returns their root mean square beforehand, as a fraction
 * of that of the terms which V has to balance. */
double value_improve(ValueNetwork *value, int steps);

/* Replaces the samples' controls with those that minimise the Hamiltonian, with a proximal term of weight
 * `proximal` times the usual cost. */
void value_choose_controls(ValueNetwork *value, double proximal);
