#include "optimize/descent.h"

#include "base/numbers.h"
#include "base/simd.h"

/* Adam's published defaults. */
static const double MOMENTUM = 0.9, SQUARES_MEMORY = 0.999, EPSILON = 1e-8;

Descent descent_create(Arena *arena, DescentRule rule, int size) {
    return (Descent){rule, size, 0, NEW(arena, double, size), NEW(arena, double, size)};
}

static void adam_step(const Descent *descent, double rate, const double *gradient, double *x) {
    /* Bias corrections, since the averages start from zero. */
    const double step = rate / (1 - pow(MOMENTUM, descent->steps));
    const double boost = 1 / (1 - pow(SQUARES_MEMORY, descent->steps));
    double *mean = descent->velocity, *squares = descent->squares;
    VECTORIZE()
    for (int i = 0; i < descent->size; i++) {
        mean[i] = MOMENTUM * mean[i] + (1 - MOMENTUM) * gradient[i];
        squares[i] = SQUARES_MEMORY * squares[i] + (1 - SQUARES_MEMORY) * square(gradient[i]);
        x[i] -= step * mean[i] / (sqrt(boost * squares[i]) + EPSILON);
    }
}

void descent_step(Descent *descent, double rate, const double *gradient, double *x) {
    descent->steps++;
    if (descent->rule == DESCENT_ADAM) {
        adam_step(descent, rate, gradient, x);
        return;
    }
    const double memory = descent->rule == DESCENT_SGD ? 0 : MOMENTUM;
    for (int i = 0; i < descent->size; i++) {
        const double velocity = descent->velocity[i] = memory * descent->velocity[i] + gradient[i];
        x[i] -= rate * (descent->rule == DESCENT_NESTEROV ? gradient[i] + memory * velocity : velocity);
    }
}
