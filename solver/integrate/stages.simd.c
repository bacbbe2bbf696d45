/* The algebra of Newton's method on the stages. */
#include <float.h>

#include "integrate/stages.h"

#include "base/vector_ops.h"

/* A correction by old factors is trusted only if it is so much smaller than the one before. */
static const double CONTRACTION = 0.25;
/* Fresh factors that cannot shrink a correction this small have met the rounding error of the rates. */
static const double NOISE = 1e-7;
/* A state near zero is measured against this fraction of the largest, or of 1 if that is less. */
static const double FLOOR = 1e-4;

ALWAYS_INLINE Vector larger(Vector a, Vector b) {
    return where(a > b, a, b);
}

ALWAYS_INLINE int union_of(LaneMask flags) {
    int64_t total = 0;
    EACH (k, SIMD_WIDTH)
        total |= flags[k];
    return (int)total;
}

/* An infinite slope, as of sqrt(x) at 0, is left out, so that the iteration can move away from it. */
ALWAYS_INLINE void factor_lanes(int s, const Stages *stages, int lane) {
    const BlockMatrix matrix = factors_at(stages, lane);
    const Elimination pattern = stages->elimination;
    const Vector h = *lanes_at(stages->h, lane);
    for (int k = 0; k < pattern.size; k++)
        for (int entry = pattern.starts[k]; entry < pattern.starts[k + 1]; entry++)
            EACH (i, s * s)
                matrix.blocks[entry * s * s + i] =
                    broadcast(entry == pattern.diagonals[k] ? stages->rule.w[i / s][i % s] : 0);
    for (int i = 0; i < stages->ode.field->jacobian.count; i++) {
        if (stages->entries[i] < 0)
            continue;
        Vector *block = matrix.blocks + (size_t)stages->entries[i] * s * s;
        EACH (p, s) {
            const Vector slope = slope_at(stages, p, i, lane);
            block[p * s + p] -= h * where(magnitude(slope) <= DBL_MAX, slope, broadcast(0));
        }
    }
    SIMD_NAME(block_lu_factor)(matrix, stages->scratch);
}

static void factor_at(const Stages *stages, int lane) {
    WITH_BLOCK_SIZE(stages->rule.stages, factor_lanes, stages, lane);
}

static void factor(const Stages *stages) {
    for (int lane = 0; lane < stages->lanes; lane += SIMD_WIDTH)
        factor_at(stages, lane);
}

/* Leaves the correction in the solver's vector, and returns its size relative to the states, or NaN. */
ALWAYS_INLINE Vector find_correction(int s, const Stages *stages, int lane) {
    const StageRule *rule = &stages->rule;
    const int n = stages->ode.states, *pivots = stages->elimination.pivots;
    const Vector h = *lanes_at(stages->h, lane);
    Vector *x = (Vector *)stages->vector, largest = {0}, size = {0}, undefined = {0};
    for (int i = 0; i < n; i++) {
        const Vector start = *lanes_at(stages_row(stages, s, i), lane);
        const Vector first_rate = rule->points > s ? *lanes_at(stages->results[s][i], lane) : broadcast(0);
        Vector moves[MOST_IMPLICIT_STAGES];
        EACH (p, s)
            moves[p] = *lanes_at(stages_row(stages, p, i), lane) - start;
        EACH (p, s) {
            Vector residual = h * (*lanes_at(stages->results[p][i], lane) + rule->v[p] * first_rate);
            EACH (q, s)
                residual -= rule->w[p][q] * moves[q];
            x[pivots[i] * s + p] = residual;
        }
        largest = larger(magnitude(start + moves[s - 1]), largest);
    }
    SIMD_NAME(block_lu_solve)(factors_at(stages, lane), x);
    const Vector least = FLOOR * where(largest < 1, largest, broadcast(1)) + DBL_MIN;
    for (int i = 0; i < n; i++) {
        Vector change = {0}, scale = least + magnitude(*lanes_at(stages_row(stages, s, i), lane));
        EACH (p, s) {
            change += magnitude(x[pivots[i] * s + p]);
            scale += magnitude(*lanes_at(stages_row(stages, p, i), lane) + x[pivots[i] * s + p]);
        }
        size = larger(change / scale, size);
        undefined += 0 * change;
    }
    return size + undefined;
}

/* The error left is about the correction times its ratio to the one before. A lane is slow if two more
 * iterations at that ratio would not do. A tiny correction is mostly rounding, and its ratio means nothing.
 */
ALWAYS_INLINE LaneMask correct_lanes(int s, const Stages *stages, int lane, bool fresh) {
    Vector *status = lanes_at(stages->status, lane), *last = lanes_at(stages->last, lane);
    const Vector size = find_correction(s, stages, lane), ratio = size / *last;
    const LaneMask open = *status == LANE_OPEN, first = *last == INFINITY, always = open & -(int64_t)fresh;
    const LaneMask tiny = size <= 100 * stages->tolerance, finite = size <= DBL_MAX;
    const LaneMask taken =
        open & finite & (always | tiny | (size < CONTRACTION * where(first, broadcast(1), *last)));
    const LaneMask solved = taken & (tiny | (~first & (size * ratio <= stages->tolerance) & (size < 1e-3)) |
                                     (always & (size < NOISE) & (ratio > 0.5)));
    const LaneMask failed = always & ~finite, left = open & ~solved & ~failed;
    const LaneMask slow = left & (~taken | (size * ratio * ratio * ratio > stages->tolerance));
    for (int i = 0; i < stages->ode.states; i++)
        EACH (p, s)
            *lanes_at(stages_row(stages, p, i), lane) +=
                where(taken, ((Vector *)stages->vector)[stages->elimination.pivots[i] * s + p], broadcast(0));
    *last = where(taken, size, *last);
    *status = where(solved, broadcast(LANE_SOLVED), where(failed, broadcast(LANE_FAILED), *status));
    return (left & SOME_OPEN) | (slow & SOME_SLOW) | (failed & SOME_FAILED);
}

static int correct(const Stages *stages, bool fresh) {
    LaneMask left = {0};
    for (int lane = 0; lane < stages->lanes; lane += SIMD_WIDTH) {
        if (!union_of(*lanes_at(stages->status, lane) == LANE_OPEN))
            continue;
        if (fresh)
            factor_at(stages, lane);
        left |= WITH_BLOCK_SIZE(stages->rule.stages, correct_lanes, stages, lane, fresh);
    }
    return union_of(left);
}

static void add_integrals(const Stages *stages) {
    const int n = stages->ode.states;
    for (int i = n; i < stages->ode.field->outputs; i++)
        for (int p = 0; p < stages->rule.points; p++)
            for (int lane = 0; lane < stages->lanes; lane += SIMD_WIDTH)
                *lanes_at(stages->integrals[i - n], lane) +=
                    stages->rule.b[p] * *lanes_at(stages->h, lane) * *lanes_at(stages->results[p][i], lane);
}

static void invert(const Stages *stages, Rows inverse, int first) {
    const int n = stages->ode.states, s = stages->rule.stages, size = s * n;
    const int *pivots = stages->elimination.pivots;
    Vector *x = (Vector *)stages->vector;
    for (int lane = 0; lane < stages->lanes; lane += SIMD_WIDTH)
        for (int column = 0; column < size; column++) {
            for (int i = 0; i < size; i++)
                x[i] = broadcast(i == pivots[column % n] * s + column / n);
            SIMD_NAME(block_lu_solve)(factors_at(stages, lane), x);
            for (int p = 0; p < s; p++)
                for (int i = 0; i < n; i++)
                    *lanes_at(inverse[(p * n + i) * size + column], first + lane) = x[pivots[i] * s + p];
        }
}

/* Hairer and Wanner's estimate (Solving Ordinary Differential Equations II, IV.8) is (g - h J)^-1 h d, where
 * d is the rate at the start less what the stages' rates extrapolate to, and g is the real eigenvalue of W.
 * Along its eigenvector, M acts as g - h J does, so M's factors serve. */
static void estimate_errors(const Stages *stages, Rows errors, int first) {
    enum { S = 3 };
    static const double EIGENVALUE = 3.637834252744496,
                        EIGENVECTOR[S] = {0.0944387624889752, 0.250213122965333, 1};
    static const double EXTRAPOLATION[S] = {1.5580782047249224, -0.8914115380582557, 1. / 3};
    const int n = stages->ode.states, *pivots = stages->elimination.pivots;
    Vector *x = (Vector *)stages->vector;
    for (int lane = 0; lane < stages->lanes; lane += SIMD_WIDTH) {
        for (int i = 0; i < stages->ode.field->outputs; i++) {
            Vector gap = *lanes_at(stages->results[S][i], lane);
            EACH (p, S)
                gap -= EXTRAPOLATION[p] * *lanes_at(stages->results[p][i], lane);
            gap *= *lanes_at(stages->h, lane);
            if (i >= n)
                *lanes_at(errors[i], first + lane) = gap / EIGENVALUE;
            else
                EACH (p, S)
                    x[pivots[i] * S + p] = EIGENVECTOR[p] * gap;
        }
        SIMD_NAME(block_lu_solve)(factors_at(stages, lane), x);
        for (int i = 0; i < n; i++)
            *lanes_at(errors[i], first + lane) = x[pivots[i] * S + S - 1];
    }
}

const StageKernels SIMD_NAME(STAGE_KERNELS) = {factor, correct, add_integrals, invert, estimate_errors};
