#include "solvers/table.h"

#include "interior/interior.h"

const SolverType SOLVERS[SOLVER_COUNT] = {
    [SOLVER_AUTO] = {"auto", interior_solve, .barrier = true, .monotone = true},
    [SOLVER_RICCATI] = {"riccati", interior_solve, .barrier = true, .monotone = true},
    [SOLVER_IPOPT] = {"ipopt", ipopt_solve, .barrier = true, .extra_memory = 19},
    [SOLVER_SQP] = {.name = "sqp", sqp_solve},
    [SOLVER_INEXACT_NEWTON] = {"inexact_newton", inexact_newton_solve, .finds_saddles = true},
    [SOLVER_AUGMENTED_LAGRANGIAN] = {.name = "augmented_lagrangian", augmented_lagrangian_solve},
    [SOLVER_EXTRAGRADIENT] = {"extragradient", extragradient_solve, .reparametrises = true, .slow = true},
    [SOLVER_AGDA] = {"agda", agda_solve, .reparametrises = true, .slow = true},
};
