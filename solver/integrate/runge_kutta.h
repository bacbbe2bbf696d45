/* Explicit Runge-Kutta steps as maps, with the derivatives of the step itself. */
#pragma once

#include "integrate/ode.h"

enum { MOST_STAGES = 7 };

typedef struct {
    int stages;
    double c[MOST_STAGES], a[MOST_STAGES][MOST_STAGES], b[MOST_STAGES];
    double error[MOST_STAGES]; /* b less the weights of an embedded method, if there is one */
} Tableau;

extern const Tableau EULER, HEUN, MIDPOINT, RK4, DORMAND_PRINCE;

/* Their coefficients are a Tableau. The second gives the estimates of its errors too, and no derivatives. */
SubstepBuilder runge_kutta_substep, runge_kutta_embedded_substep;
