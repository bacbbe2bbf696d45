/* A table's value and its partial derivatives, for a batch of points or for one. */
#pragma once

#include "base/rows.h"
#include "base/simd.h"
#include "table/table.h"

typedef struct {
    const LookupTable *table;
    int order; /* of the highest derivatives wanted: 0, 1 or 2 */
    /* Of a linear table's corners, as a fraction of the shorter cell beside each; or the greatest `spread` of
     * a held one's axes; or 0. */
    double rounding;
} Lookup;

enum { MOST_PARTIALS = 10 };

/* The results are the value, the gradient, and the Hessian's lower triangle by rows. */
static inline int lookup_results(int dimensions, int order) {
    return 1 + (order >= 1 ? dimensions : 0) + (order >= 2 ? dimensions * (dimensions + 1) / 2 : 0);
}

/* Which of them is the second derivative in two axes. */
static inline int lookup_second(int dimensions, int a, int b) {
    return 1 + dimensions + max_int(a, b) * (max_int(a, b) + 1) / 2 + min_int(a, b);
}

/* A kernel, whose context is a Lookup. */
typedef void LookupKernel(void *lookup, Rows points, Rows results, int lanes);
SIMD_DECLARE(LookupKernel, lookup_run);

/* Only the value. */
typedef void LookupPoint(const Lookup *lookup, const double *point, double *value);
SIMD_DECLARE(LookupPoint, lookup_point);
