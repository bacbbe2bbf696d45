/* The standard normal distribution, and small samples that have its mean and spread. */
#pragma once

#include "base/dense_matrix.h"
#include "base/random.h"

double normal_quantile(double probability);

/* The value that has the rank of `score` when the distribution is cut off at `low` <= 0 and `high` >= 0. */
double normal_truncated(double score, double low, double high);

/* A Latin hypercube, with a column per point and a row per dimension. The first point is 0. From three points
 * on, each row has a mean of 0 and a mean square of 1, and any `points` - 2 rows in a group are uncorrelated.
 */
DenseMatrix normal_scores(Arena *arena, int dimensions, int points, Random *random);
