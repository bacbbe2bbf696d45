/* Solving the normal equations: the blocks are eliminated, and what is left is factored. */
#include <string.h>

#include "base/numbers.h"
#include "base/simd.h"
#include "optimize/normal.h"
#include "optimize/normal_parts.h"

/* Some hundreds of microseconds of work, which is worth waking a helper for. */
static const double SHARED_PRODUCTS = 3e6;

void dpotrf_(const char *triangle, const int *size, double *matrix, const int *stride, int *info, size_t);

/* How many of a block's unknowns are eliminated in it: its tied ones wait for the last block that has them.
 */
static int eliminated_in(BlockStructure structure, int block) {
    return structure.block_size - (structure_continues(structure, block) ? structure.tied : 0);
}

/* Factors one block, and writes inverse(factor) C to `scaled`. Blocks are too small to pay for LAPACK. */
static bool factor_block(const NormalPart *part, int block, const double *extra, double *scaled) {
    const NormalEquations *normal = part->normal;
    const BlockStructure structure = normal->structure;
    const size_t shared = (size_t)structure.shared, size = (size_t)structure.block_size;
    const size_t own = size - structure.tied, eliminated = (size_t)eliminated_in(structure, block);
    double *factor = normal->block_factors + block * size * size;
    for (size_t i = 0; i < size; i++) {
        const double *strip = strip_of(normal, block) + i * normal->width;
        double *row = memcpy(scaled + i * shared, strip, shared * sizeof *row);
        double *entries = memcpy(factor + i * size, strip + shared, (i + 1) * sizeof *entries);
        double *carried = i < own ? NULL : part->carried + (i - own) * normal->width;
        entries[i] += extra[i];
        if (carried && structure_continues(structure, block - 1)) {
            cblas_daxpy((int)shared, 1, carried, 1, row, 1);
            cblas_daxpy((int)(i + 1 - own), 1, carried + shared + own, 1, entries + own, 1);
        }
        for (size_t j = 0; j <= i; j++) {
            for (size_t k = 0; k < j && k < eliminated; k++)
                entries[j] -= entries[k] * factor[j * size + k];
            if (j == i || j >= eliminated)
                continue;
            const double entry = entries[j] /= factor[j * size + j];
            VECTORIZE()
            for (size_t k = 0; k < shared; k++)
                row[k] -= entry * scaled[j * shared + k];
        }
        if (carried && i >= eliminated) {
            row_copy(carried, row, shared);
            row_copy(carried + shared, entries, i + 1);
            row_clear(row, shared);
            continue;
        }
        if (!(entries[i] > 0))
            return false;
        entries[i] = sqrt(entries[i]);
        const double reciprocal = 1 / entries[i];
        VECTORIZE()
        for (size_t k = 0; k < shared; k++)
            row[k] *= reciprocal;
    }
    return true;
}

/* Blocks that are tied are eliminated in the part of the first. */
static int untied_from(BlockStructure structure, int block) {
    while (block < structure.blocks && structure_continues(structure, block - 1))
        block++;
    return block;
}

typedef struct {
    const NormalEquations *normal;
    const double *extra;
    const Monitor *monitor;
    atomic_bool failed;
} BlockElimination;

static void eliminate_part(void *context, int item, int slot) {
    (void)slot;
    BlockElimination *work = context;
    const BlockStructure structure = work->normal->structure;
    const NormalPart *part = work->normal->parts[item];
    const size_t shared = (size_t)structure.shared, size = (size_t)structure.block_size;
    const int end = untied_from(structure, part->end_block);
    if (item == 0)
        row_copy(part->gram, work->normal->gram, shared * shared);
    else
        clear_triangle(part->gram, shared);
    for (int block = untied_from(structure, part->first_block), waiting = 0; block < end; block++) {
        if (work->failed ||
            !factor_block(part, block, work->extra + shared + block * size, part->chunk + waiting * shared)) {
            work->failed = true;
            return;
        }
        waiting += structure.block_size;
        if (waiting < CHUNK && block + 1 < end)
            continue;
        add_gram(waiting, structure.shared, -1, part->chunk, structure.shared, part->gram);
        waiting = 0;
        if (monitor_stopped(work->monitor))
            work->failed = true;
    }
}

/* Leaves the Schur complement in `factor`. */
static bool eliminate_blocks(const NormalEquations *normal, const double *extra, const Monitor *monitor) {
    const size_t shared = (size_t)normal->structure.shared;
    if (local_count(normal) == 0) {
        row_copy(normal->factor, normal->gram, shared * shared);
        return true;
    }
    const bool large = local_count(normal) * square(normal->width) >= SHARED_PRODUCTS;
    BlockElimination work = {normal, extra, monitor, false};
    parallel_for(normal->part_count, large ? MOST_THREADS : 1, eliminate_part, &work);
    sum_grams(normal, normal->factor);
    return !work.failed;
}

bool normal_factor(NormalEquations *normal, const double *extra, const Monitor *monitor) {
    const int shared = normal->structure.shared;
    if (!eliminate_blocks(normal, extra, monitor))
        return false;
    for (int i = 0; i < shared; i++)
        normal->factor[(size_t)i * shared + i] += extra[i];
    if (shared == 0)
        return true;
    int info = 0;
    /* Fortran's upper is our lower. */
    WITH_BLAS_BUFFER(dpotrf_("U", &shared, normal->factor, &shared, &info, 1));
    /* Unlike LAPACK's, OpenBLAS's takes a NaN for a pivot. Any NaN reaches the last one. */
    return info == 0 && !isnan(normal->factor[(size_t)shared * shared - 1]);
}

static void solve_blocks(const NormalEquations *normal, double *x) {
    const int size = normal->structure.block_size;
    for (int block = 0; block < normal->structure.blocks; block++, x += size) {
        const double *factor = normal->block_factors + (size_t)block * size * size;
        const int eliminated = eliminated_in(normal->structure, block);
        for (int i = 0; i < size; i++) {
            for (int j = 0; j < min_int(i, eliminated); j++)
                x[i] -= factor[i * size + j] * x[j];
            if (i < eliminated)
                x[i] /= factor[i * size + i];
            else
                x[size + i] += x[i];
        }
    }
    for (int block = normal->structure.blocks - 1; block >= 0; block--) {
        const double *factor = normal->block_factors + (size_t)block * size * size;
        const int eliminated = eliminated_in(normal->structure, block);
        x -= size;
        for (int i = eliminated; i < size; i++)
            x[i] = x[size + i];
        for (int i = eliminated - 1; i >= 0; i--) {
            for (int j = i + 1; j < size; j++)
                x[i] -= factor[j * size + i] * x[j];
            x[i] /= factor[i * size + i];
        }
    }
}

static void solve_triangle(const NormalEquations *normal, enum CBLAS_TRANSPOSE transpose, double *vector) {
    const int shared = normal->structure.shared;
    WITH_BLAS_BUFFER(cblas_dtrsv(CblasRowMajor, CblasLower, transpose, CblasNonUnit, shared, normal->factor,
                                 shared, vector, 1));
}

static void substitute_back(const NormalEquations *normal, double *vector) {
    const int shared = normal->structure.shared;
    if (shared > 0) {
        solve_triangle(normal, CblasTrans, vector);
        add_product(CblasNoTrans, local_count(normal), shared, -1, normal->strips, normal->width, vector,
                    vector + shared);
    }
    solve_blocks(normal, vector + shared);
}

void normal_solve(NormalEquations *normal, double *vector) {
    const int shared = normal->structure.shared, local = local_count(normal);
    if (shared > 0) {
        solve_blocks(normal, memcpy(normal->scratch, vector + shared, (size_t)local * sizeof *vector));
        add_product(CblasTrans, local, shared, -1, normal->strips, normal->width, normal->scratch, vector);
        solve_triangle(normal, CblasNoTrans, vector);
    }
    substitute_back(normal, vector);
}

void normal_draw(NormalEquations *normal, double *vector) {
    row_clear(vector + normal->structure.shared, local_count(normal));
    substitute_back(normal, vector);
}
