#include "integrate/method.h"

const char *const INTEGRATOR_NAMES[INTEGRATOR_COUNT] = {"rk4", "adaptive"};
const char *const HOLD_NAMES[HOLD_COUNT] = {"zero"};
