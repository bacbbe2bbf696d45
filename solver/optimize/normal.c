/* With G the shared unknowns' part of J'J, D a block's, and C their coupling, the shared unknowns are solved
 * for with G - sum of C' inverse(D) C. Symmetric matrices keep their lower triangle, by rows. */
#include "optimize/normal.h"

#include <assert.h>
#include <string.h>

#include "base/blas.h"
#include "base/numbers.h"
#include "base/rows.h"
#include "base/simd.h"

/* Rows are multiplied out this many at a time, while they are still in the cache. */
enum { CHUNK = 256 };
/* Products of smaller entries would be subnormal in single precision, and slow. */
static const double NEGLIGIBLE = 1e-18;

void dpotrf_(const char *triangle, const int *size, double *matrix, const int *stride, int *info, size_t);

struct NormalEquations {
    BlockStructure structure;
    int width; /* of a row of J */
    bool kept;
    bool single;
    int added, gathered; /* rows so far, and how many of them are in the sums */
    int block;           /* that of the first row not yet gathered */
    double *rows;        /* all of J if it is kept, else a chunk */
    double *residuals, *gradient;
    double *gram;                     /* G */
    float *single_rows, *single_gram; /* a chunk, and G, in single precision */
    double *strips;                   /* [C D] of each block */
    double *factor, *block_factors;
    double *scaled;  /* a chunk of inverse(Cholesky factor of D) C */
    double *scratch; /* one per unknown of the blocks */
    double *carried; /* what elimination leaves of a block's tied rows, for the next block */
};

NormalEquations *normal_create(Arena *arena, BlockStructure structure, size_t max_kept) {
    const size_t shared = (size_t)structure.shared, size = (size_t)structure.block_size;
    const size_t width = shared + size, local = (size_t)structure.blocks * size;
    const size_t entries = (size_t)structure.residuals * width;
    NormalEquations *normal = NEW(arena, NormalEquations, 1);
    *normal = (NormalEquations){.structure = structure,
                                .width = (int)width,
                                .kept = entries <= max_kept,
                                .rows = RESERVE(arena, double, entries <= max_kept ? entries : CHUNK * width),
                                .residuals = RESERVE(arena, double, structure.residuals),
                                .gradient = RESERVE(arena, double, shared + local),
                                .gram = RESERVE(arena, double, (shared * shared)),
                                .single_rows = RESERVE(arena, float, (CHUNK * shared)),
                                .single_gram = RESERVE(arena, float, (shared * shared)),
                                .strips = RESERVE(arena, double, (local * width)),
                                .factor = RESERVE(arena, double, (shared * shared)),
                                .block_factors = RESERVE(arena, double, (local * size)),
                                .scaled = RESERVE(arena, double, (CHUNK + size) * shared),
                                .scratch = RESERVE(arena, double, local),
                                .carried = RESERVE(arena, double, (structure.tied * width))};
    return normal;
}

static int local_count(const NormalEquations *normal) {
    return normal->structure.blocks * normal->structure.block_size;
}

static double *row_at(const NormalEquations *normal, int row) {
    return normal->rows + (size_t)(normal->kept ? row : row % CHUNK) * normal->width;
}

static double *strip_of(const NormalEquations *normal, int block) {
    return normal->strips + (size_t)block * normal->structure.block_size * normal->width;
}

/* y += factor * A x, or with A transposed. */
static void add_product(enum CBLAS_TRANSPOSE transpose, int rows, int columns, double factor, const double *a,
                        int stride, const double *x, double *y) {
    if (rows > 0 && columns > 0)
        WITH_BLAS_BUFFER(
            cblas_dgemv(CblasRowMajor, transpose, rows, columns, factor, a, stride, x, 1, 1, y, 1));
}

/* sum += factor * A'A */
static void add_gram(int rows, int columns, double factor, const double *a, int stride, double *sum) {
    if (rows > 0 && columns > 0)
        WITH_BLAS_BUFFER(cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, columns, rows, factor, a, stride,
                                     1, sum, columns));
}

/* Adds J' weights of the rows from `first` to `end`, which start in `block`, and returns the block that they
 * end in. `with_strips` adds their part of the blocks' J'J too. */
static int add_rows(const NormalEquations *normal, int first, int end, int block, const double *weights,
                    double *product, bool with_strips) {
    const BlockStructure structure = normal->structure;
    const int shared = structure.shared, size = structure.block_size, width = normal->width;
    add_product(CblasTrans, end - first, shared, 1, row_at(normal, first), width, weights + first, product);
    while (size > 0 && first < end) {
        while (structure.block_ends[block] <= first)
            block++;
        const int count = min_int(end, structure.block_ends[block]) - first;
        const double *rows = row_at(normal, first);
        add_product(CblasTrans, count, size, 1, rows + shared, width, weights + first,
                    product + shared + (size_t)block * size);
        if (with_strips)
            WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size, width, count, 1,
                                         rows + shared, width, rows, width, 1, strip_of(normal, block),
                                         width));
        first += count;
    }
    return block;
}

void normal_clear(NormalEquations *normal, bool single) {
    const size_t shared = (size_t)normal->structure.shared, local = (size_t)local_count(normal);
    normal->single = single && shared > 0;
    normal->added = normal->gathered = normal->block = 0;
    row_clear(normal->gradient, shared + local);
    row_clear(normal->gram, shared * shared);
    row_clear(normal->strips, local * normal->width);
}

/* Each chunk's product is added in double precision, so rounding does not grow with the rows. */
static void add_single_gram(const NormalEquations *normal, int first, int count) {
    const size_t shared = (size_t)normal->structure.shared;
    for (int k = 0; k < count; k++) {
        const double *row = row_at(normal, first + k);
        VECTORIZE()
        for (size_t i = 0; i < shared; i++)
            normal->single_rows[k * shared + i] = fabs(row[i]) < NEGLIGIBLE ? 0 : (float)row[i];
    }
    WITH_BLAS_BUFFER(cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, (int)shared, count, 1,
                                 normal->single_rows, (int)shared, 0, normal->single_gram, (int)shared));
    for (size_t i = 0; i < shared; i++) {
        VECTORIZE()
        for (size_t at = i * shared; at <= i * shared + i; at++)
            normal->gram[at] += normal->single_gram[at];
    }
}

static void gather(NormalEquations *normal) {
    const int first = normal->gathered;
    if (normal->single)
        add_single_gram(normal, first, normal->added - first);
    else
        add_gram(normal->added - first, normal->structure.shared, 1, row_at(normal, first), normal->width,
                 normal->gram);
    normal->block =
        add_rows(normal, first, normal->added, normal->block, normal->residuals, normal->gradient, true);
    normal->gathered = normal->added;
}

double *normal_add_row(NormalEquations *normal, double residual) {
    assert(normal->added < normal->structure.residuals);
    if (normal->added - normal->gathered == CHUNK)
        gather(normal);
    normal->residuals[normal->added] = residual;
    return memset(row_at(normal, normal->added++), 0, (size_t)normal->width * sizeof(double));
}

/* Gives each copy of a tied unknown an equal share of their sum. */
static void share_among_copies(BlockStructure structure, double *vector) {
    const size_t size = (size_t)structure.block_size;
    for (int first = 0, end = 0; structure.tied > 0 && first < structure.blocks; first = end) {
        while (structure_continues(structure, end++)) {
        }
        for (size_t i = size - structure.tied; i < size; i++) {
            double *copies = vector + structure.shared + i, sum = 0;
            for (int block = first; block < end; block++)
                sum += copies[block * size];
            for (int block = first; block < end; block++)
                copies[block * size] = sum / (end - first);
        }
    }
}

void normal_finish(NormalEquations *normal) {
    assert(normal->added == normal->structure.residuals);
    gather(normal);
    share_among_copies(normal->structure, normal->gradient);
}

const double *normal_residuals(const NormalEquations *normal) {
    return normal->residuals;
}

const double *normal_gradient(const NormalEquations *normal) {
    return normal->gradient;
}

void normal_diagonal(const NormalEquations *normal, double *diagonal) {
    const int shared = normal->structure.shared;
    for (int i = 0; i < shared; i++)
        diagonal[i] = normal->gram[(size_t)i * shared + i];
    for (int i = 0; i < local_count(normal); i++)
        diagonal[shared + i] =
            normal->strips[(size_t)i * normal->width + shared + i % normal->structure.block_size];
    share_among_copies(normal->structure, diagonal);
}

void normal_multiply(const NormalEquations *normal, const double *vector, double *product) {
    const int shared = normal->structure.shared, size = normal->structure.block_size;
    const int local = local_count(normal), width = normal->width;
    row_clear(product, shared + local);
    if (shared > 0)
        WITH_BLAS_BUFFER(cblas_dsymv(CblasRowMajor, CblasLower, shared, 1, normal->gram, shared, vector, 1, 1,
                                     product, 1));
    add_product(CblasTrans, local, shared, 1, normal->strips, width, vector + shared, product);
    add_product(CblasNoTrans, local, shared, 1, normal->strips, width, vector, product + shared);
    for (int i = 0; i < local; i++)
        for (int j = 0; j < size; j++)
            product[shared + i] +=
                normal->strips[(size_t)i * width + shared + j] * vector[shared + i / size * size + j];
}

bool normal_keeps_jacobian(const NormalEquations *normal) {
    return normal->kept;
}

void normal_pull_back(const NormalEquations *normal, const double *weights, double *product) {
    assert(normal->kept);
    row_clear(product, structure_unknowns(normal->structure));
    add_rows(normal, 0, normal->structure.residuals, 0, weights, product, false);
}

/* How many of a block's unknowns are eliminated in it: its tied ones wait for the last block that has them.
 */
static int eliminated_in(BlockStructure structure, int block) {
    return structure.block_size - (structure_continues(structure, block) ? structure.tied : 0);
}

/* Factors one block, and writes inverse(factor) C to `scaled`. Blocks are too small to pay for LAPACK. */
static bool factor_block(const NormalEquations *normal, int block, const double *extra, double *scaled) {
    const BlockStructure structure = normal->structure;
    const size_t shared = (size_t)structure.shared, size = (size_t)structure.block_size;
    const size_t own = size - structure.tied, eliminated = (size_t)eliminated_in(structure, block);
    double *factor = normal->block_factors + block * size * size;
    for (size_t i = 0; i < size; i++) {
        const double *strip = strip_of(normal, block) + i * normal->width;
        double *row = memcpy(scaled + i * shared, strip, shared * sizeof *row);
        double *entries = memcpy(factor + i * size, strip + shared, (i + 1) * sizeof *entries);
        double *carried = i < own ? NULL : normal->carried + (i - own) * normal->width;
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

bool normal_factor(NormalEquations *normal, const double *extra, const Monitor *monitor) {
    const int shared = normal->structure.shared, size = normal->structure.block_size;
    row_copy(normal->factor, normal->gram, (size_t)shared * shared);
    for (int block = 0, waiting = 0; size > 0 && block < normal->structure.blocks; block++) {
        if (!factor_block(normal, block, extra + shared + (size_t)block * size,
                          normal->scaled + (size_t)waiting * shared))
            return false;
        waiting += size;
        if (waiting < CHUNK && block + 1 < normal->structure.blocks)
            continue;
        add_gram(waiting, shared, -1, normal->scaled, shared, normal->factor);
        waiting = 0;
        if (monitor_stopped(monitor))
            return false;
    }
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

void normal_solve(NormalEquations *normal, double *vector) {
    const int shared = normal->structure.shared, local = local_count(normal);
    if (shared > 0) {
        solve_blocks(normal, memcpy(normal->scratch, vector + shared, (size_t)local * sizeof *vector));
        add_product(CblasTrans, local, shared, -1, normal->strips, normal->width, normal->scratch, vector);
        const double *factor = normal->factor;
        WITH_BLAS_BUFFER(cblas_dtrsv(CblasRowMajor, CblasLower, CblasNoTrans, CblasNonUnit, shared, factor,
                                     shared, vector, 1));
        WITH_BLAS_BUFFER(cblas_dtrsv(CblasRowMajor, CblasLower, CblasTrans, CblasNonUnit, shared, factor,
                                     shared, vector, 1));
        add_product(CblasNoTrans, local, shared, -1, normal->strips, normal->width, vector, vector + shared);
    }
    solve_blocks(normal, vector + shared);
}
