/* Each solver: its enumerator, its function, and the other fields of its SolverType (see table.h). `auto` is
 * riccati, and then ipopt if all else fails. */
#pragma once

#include "nlp/solve.h"

#define SOLVER_TABLE(X)                                                                                  \
    X(AUTO, interior_solve, .name = "auto", .barrier = true, .monotone = true)                           \
    X(RICCATI, interior_solve, .name = "riccati", .barrier = true, .monotone = true)                     \
    X(IPOPT, ipopt_solve, .name = "ipopt", .barrier = true, .extra_memory = 19)                          \
    X(SQP, sqp_solve, .name = "sqp")                                                                     \
    X(INEXACT_NEWTON, inexact_newton_solve, .name = "inexact_newton", .finds_saddles = true)             \
    X(AUGMENTED_LAGRANGIAN, augmented_lagrangian_solve, .name = "augmented_lagrangian")                  \
    X(EXTRAGRADIENT, extragradient_solve, .name = "extragradient", .reparametrises = true, .slow = true) \
    X(AGDA, agda_solve, .name = "agda", .reparametrises = true, .slow = true)

#define SOLVER_DECLARATION(NAME, solve, ...) NlpSolver solve;
SOLVER_TABLE(SOLVER_DECLARATION)
#undef SOLVER_DECLARATION
