/* Sparse LU factorisations of a few complex matrices side by side, on the pattern of elimination.h. A zero
 * pivot shows as a solution that is not finite. */
#pragma once

#include "base/rows.h"
#include "base/simd.h"
#include "sparse/elimination.h"

enum { COMPLEX_LANES = LANE_BLOCK / 2 };

/* A number for each matrix, in one block of lanes. */
typedef struct {
    double real[COMPLEX_LANES], imaginary[COMPLEX_LANES];
} ComplexLanes;

typedef struct {
    /* In place, leaving the pivots' reciprocals on the diagonal. `scratch` has room for a row. */
    void (*factor)(const Elimination *pattern, ComplexLanes *entries, ComplexLanes *scratch);
    /* In place. Vectors are in the order of the pivots. */
    void (*solve)(const Elimination *pattern, const ComplexLanes *factors, ComplexLanes *vector);
    /* Likewise with the first matrix alone, which must be real, for a block of right sides per pivot. */
    void (*solve_first)(const Elimination *pattern, const ComplexLanes *factors, double *blocks);
} ComplexLuKernels;

SIMD_DECLARE(const ComplexLuKernels, complex_lu_kernels);
