#include "solvers/table.h"

#define SOLVER_ROW(NAME, function, ...) {.solve = (function), __VA_ARGS__},
const SolverType SOLVERS[SOLVER_COUNT] = {SOLVER_TABLE(SOLVER_ROW)};
