/* First-order steps from noisy gradients. The caller chooses each step's learning rate. */
#pragma once

#include "base/arena.h"

typedef enum {
    DESCENT_ADAM, /* Kingma and Ba (2015), with their constants */
    DESCENT_SGD,
    DESCENT_MOMENTUM, /* Polyak's heavy ball */
    DESCENT_NESTEROV, /* in the form of Sutskever et al. (2013): x is the point that looks ahead */
} DescentRule;

typedef struct {
    DescentRule rule;
    int size, steps;
    double *velocity; /* the running average of the gradient, or for momentum its discounted sum */
    double *squares;  /* the running average of its square */
} Descent;

Descent descent_create(Arena *arena, DescentRule rule, int size);
void descent_step(Descent *descent, double rate, const double *gradient, double *x);
