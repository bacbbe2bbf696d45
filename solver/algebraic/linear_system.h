/* Solving A x = b inside a graph, for a sparse A that depends on the graph's inputs.
 *
 * It is Gaussian elimination with partial pivoting, as straight-line code: a row is chosen by multiplying the
 * candidates by ones and zeros, so each lane has pivots of its own. The pattern has room for any choice
 * (George and Ng, 1985). All the solves with one matrix share its factors, and derivatives are further
 * solves. */
#pragma once

#include "expr/map.h"

typedef struct LinearSystem LinearSystem;

/* The pattern must allow a matrix that is not singular. NULL if one factorisation would take more than
 * MAX_ELIMINATION_WORK. */
const LinearSystem *linear_system_create(Arena *arena, int size, Pattern pattern);

/* `entries` follow the pattern. Where the matrix is singular, the solution is not finite. */
void linear_system_solve(const LinearSystem *system, Graph *graph, const Node *entries, const Node *right,
                         bool transposed, Node *solution);

/* The same for numbers. It makes tapes for that, so it is for occasional use. */
double *linear_system_solve_once(const LinearSystem *system, Arena *arena, const double *entries,
                                 const double *right);

/* The same in two steps, on a tape. The last factor is the sign of the determinant, times a sign that is the
 * same for every matrix; 0 for a singular one. A solve overwrites `right`. */
int linear_system_factor_count(const LinearSystem *system);
Value *linear_system_lower_factors(const LinearSystem *system, Arena *arena, TapeBuilder *builder,
                                   const Value *entries);
void linear_system_lower_solve(const LinearSystem *system, TapeBuilder *builder, const Value *factors,
                               Value *right, Value *solution);
int linear_system_work(const LinearSystem *system);
