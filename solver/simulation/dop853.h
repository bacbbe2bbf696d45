/* Dormand and Prince's explicit Runge-Kutta method of order 8, as in Hairer, Norsett and Wanner, "Solving
 * Ordinary Differential Equations I", II.10. */
#pragma once

#include "simulation/method.h"

extern const IvpMethod DOP853;

/* What one of its attempts costs. */
double dop853_cost(const IvpStep *step);
