/* Dormand and Prince's explicit Runge-Kutta method of order 8, as in Hairer, Norsett and Wanner, "Solving
 * Ordinary Differential Equations I", II.10. */
#pragma once

#include "simulation/method.h"

extern const IvpMethod DOP853;
