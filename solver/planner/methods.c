#include "planner/methods.h"

const MethodType METHODS[METHOD_COUNT] = {
    [METHOD_MULTIPLE_SHOOTING] = {"multiple_shooting", .sparse = true},
    [METHOD_SINGLE_SHOOTING] = {"single_shooting", .one_segment = true},
    [METHOD_TRAPEZOIDAL] = {"trapezoidal", .collocation = &INTEGRATORS[INTEGRATOR_TRAPEZOID]},
    [METHOD_HERMITE_SIMPSON] = {"hermite_simpson", .collocation = &HERMITE_SIMPSON_INTEGRATOR},
    [METHOD_SWEEP] = {"sweep", .indirect = sweep_solve, .discrete = true, .constrained = true},
    [METHOD_MSA] = {"msa", .indirect = msa_solve, .discrete = true, .constrained = true},
    [METHOD_LQR] = {"lqr", .indirect = lqr_solve, .discrete = true, .linear = true},
    [METHOD_NEURAL_CONTROL] = {"neural_control", .indirect = neural_control_solve, .backwards = true},
    [METHOD_HJB] = {"hjb", .indirect = hjb_solve, .box = true},
};
