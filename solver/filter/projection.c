/* The point is mean + P m, where the multipliers m are zero but for the unknowns held at a bound. Which those
 * are is found by principal pivoting: at first every wrong guess is changed at once, which mostly ends in two
 * rounds but can cycle; then only the first, which cannot (Murty's rule). */
#include "filter/projection.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "base/rows.h"

/* The rounds before Murty's rule, and in all; round choices. */
enum { BLOCK_ROUNDS = 8, MOST_ROUNDS = 200 };
static const double RIDGE = 1e-12; /* of each variance, for unknowns that are perfectly correlated */

Projection projection_create(Arena *arena, int count) {
    return (Projection){NEW(arena, int, count), NEW(arena, int, count), NEW(arena, double, count),
                        NEW(arena, double, count), RESERVE(arena, double, count *count)};
}

/* In place, with the root of the matrix. */
static void solve(int count, const double *root, double *x) {
    for (int i = 0; i < count; i++) {
        const double pivot = root[i * count + i];
        x[i] = pivot > 0 ? (x[i] - cblas_ddot(i, root + i * count, 1, x, 1)) / pivot : 0;
    }
    for (int i = count - 1; i >= 0; i--) {
        const double pivot = root[i * count + i];
        x[i] = pivot > 0 ? x[i] / pivot : 0;
        cblas_daxpy(i, -x[i], root + i * count, 1, x, 1);
    }
}

/* Makes the mean the most likely point at which the held unknowns are on their bounds. */
static void hold(Belief belief, const double *lower, const double *upper, const Projection *work) {
    int count = 0;
    for (int i = 0; i < belief.count; i++)
        if (work->sides[i] != 0) {
            work->multipliers[count] = (work->sides[i] < 0 ? lower[i] : upper[i]) - work->origin[i];
            work->held[count++] = i;
        }
    for (int a = 0; a < count; a++)
        for (int b = 0; b <= a; b++)
            work->root[a * count + b] =
                belief.covariance[work->held[a] * belief.count + work->held[b]] * (a == b ? 1 + RIDGE : 1);
    covariance_root(count, work->root, work->root);
    solve(count, work->root, work->multipliers);
    row_copy(belief.mean, work->origin, belief.count);
    for (int a = 0; a < count; a++)
        cblas_daxpy(belief.count, work->multipliers[a], belief.covariance + work->held[a] * belief.count, 1,
                    belief.mean, 1);
}

/* Holds the unknowns that are outside, and frees those that their bound pulls on. Returns how many, of at
 * most so many. */
static int pivot(Belief belief, const double *lower, const double *upper, const Projection *work, int most) {
    int changes = 0;
    for (int i = 0, at = 0; i < belief.count && changes < most; i++) {
        const int side = work->sides[i];
        if (side == 0)
            work->sides[i] = (belief.mean[i] > upper[i]) - (belief.mean[i] < lower[i]);
        else if (side * work->multipliers[at++] > 0)
            work->sides[i] = 0;
        changes += work->sides[i] != side;
    }
    return changes;
}

void belief_project(Belief belief, const double *lower, const double *upper, const Projection *work) {
    memset(work->sides, 0, (size_t)belief.count * sizeof(int));
    row_copy(work->origin, belief.mean, belief.count);
    for (int round = 0;
         round < MOST_ROUNDS && pivot(belief, lower, upper, work, round < BLOCK_ROUNDS ? belief.count : 1);
         round++)
        hold(belief, lower, upper, work);
    for (int i = 0; i < belief.count; i++) /* for rounding, and for an unknown that has no variance */
        belief.mean[i] = clamp(belief.mean[i], lower[i], upper[i]);
}
