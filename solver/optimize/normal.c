/* Gathering the normal equations, and their products. */
#include "optimize/normal.h"

#include <assert.h>
#include <string.h>

#include "base/footprint.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/rows.h"
#include "base/simd.h"
#include "optimize/normal_parts.h"

/* Parts take at most this fraction of the spare numbers, which the margin of memory estimates covers. */
static const double PARTS_MEMORY = 0.25;
/* Some hundreds of microseconds of work, which is worth waking a helper for. */
static const double SHARED_ENTRIES = 3e5;
/* Products of smaller entries would be subnormal in single precision, and slow. */
static const double NEGLIGIBLE = 1e-18;

static int first_row_of(BlockStructure structure, int block) {
    return block >= structure.blocks ? structure.residuals : block > 0 ? structure.block_ends[block - 1] : 0;
}

/* Parts are apart in memory, since threads write to them. */
static NormalPart *create_part(Arena *arena, const NormalEquations *normal, int first_block, int end_block) {
    const BlockStructure structure = normal->structure;
    const size_t shared = (size_t)structure.shared, width = (size_t)normal->width;
    const NormalPart part = {.normal = normal,
                             .first_block = first_block,
                             .end_block = end_block,
                             .first = first_block > 0 ? first_row_of(structure, first_block) : 0,
                             .end = first_row_of(structure, end_block),
                             .gram = RESERVE(arena, double, (shared * shared)),
                             .product = RESERVE(arena, double, shared),
                             .chunk = RESERVE(arena, double, (CHUNK + structure.block_size) * width),
                             .single_rows = RESERVE(arena, float, (CHUNK * shared)),
                             .single_gram = RESERVE(arena, float, (shared * shared)),
                             .carried = RESERVE(arena, double, (structure.tied * width))};
    return COPY(arena, NormalPart, &part, 1);
}

/* With about as many rows in each. */
static void cut_into_parts(Arena *arena, NormalEquations *normal) {
    const BlockStructure structure = normal->structure;
    const double numbers = 1.5 * (normal->width + CHUNK) * normal->width;
    int count = min_int(max_int(1, structure.parts), MOST_THREADS);
    while (count > 1 && (count - 1) * numbers > PARTS_MEMORY * footprint_spare_numbers(arena))
        count /= 2;
    for (int i = 1, first = 0; i <= count; i++) {
        const double wanted = 2.0 * i * structure.residuals / count;
        int end = first;
        while (end < structure.blocks &&
               (i == count || (double)first_row_of(structure, end) + structure.block_ends[end] <= wanted))
            end++;
        if (end > first || (i == count && normal->part_count == 0))
            normal->parts[normal->part_count++] = create_part(arena, normal, first, end);
        first = end;
    }
}

NormalEquations *normal_create(Arena *arena, BlockStructure structure, size_t max_kept) {
    const size_t shared = (size_t)structure.shared, size = (size_t)structure.block_size;
    const size_t width = shared + size, local = (size_t)structure.blocks * size;
    const size_t entries = (size_t)structure.residuals * width;
    NormalEquations *normal = NEW(arena, NormalEquations, 1);
    *normal = (NormalEquations){.structure = structure,
                                .width = (int)width,
                                .rows = entries <= max_kept ? RESERVE(arena, double, entries) : NULL,
                                .residuals = RESERVE(arena, double, structure.residuals),
                                .gradient = RESERVE(arena, double, shared + local),
                                .gram = RESERVE(arena, double, (shared * shared)),
                                .strips = RESERVE(arena, double, (local * width)),
                                .block_factors = RESERVE(arena, double, (local * size)),
                                .scratch = RESERVE(arena, double, local)};
    cut_into_parts(arena, normal);
    assert(normal->parts[0]);
    normal->factor = normal->parts[0]->gram;
    return normal;
}

static double *row_at(const NormalPart *part, int row) {
    const NormalEquations *normal = part->normal;
    return normal->rows ? normal->rows + (size_t)row * normal->width
                        : part->chunk + (size_t)(row - part->gathered) * normal->width;
}

/* strip += (the last `size` columns of the rows)' rows. A call of BLAS outweighs the smallest of these. */
static void add_to_strip(int size, int width, int count, const double *rows, double *strip) {
    enum { FEWEST_PRODUCTS = 512 };
    if ((double)size * width * count >= FEWEST_PRODUCTS) {
        WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, size, width, count, 1,
                                     rows + width - size, width, rows, width, 1, strip, width));
        return;
    }
    for (const double *row = rows; row < rows + (size_t)count * width; row += width)
        for (int i = 0; i < size; i++) {
            VECTORIZE()
            for (int j = 0; j < width; j++)
                strip[i * width + j] += row[width - size + i] * row[j];
        }
}

/* Adds J' weights of the rows from `first` to `end`, which start in `block`, and returns the block that they
 * end in. The shared unknowns' terms go to the part, and the blocks' to `product`. `with_strips` adds to the
 * blocks' J'J too. */
static int add_rows(const NormalPart *part, int first, int end, int block, const double *weights,
                    double *product, bool with_strips) {
    const NormalEquations *normal = part->normal;
    const BlockStructure structure = normal->structure;
    const int shared = structure.shared, size = structure.block_size, width = normal->width;
    add_product(CblasTrans, end - first, shared, 1, row_at(part, first), width, weights + first,
                part->product);
    while (size > 0 && first < end) {
        while (structure.block_ends[block] <= first)
            block++;
        const int count = min_int(end, structure.block_ends[block]) - first;
        const double *rows = row_at(part, first);
        double *own = product + shared + (size_t)block * size;
        for (size_t k = 0; k < (size_t)count; k++)
            for (int i = 0; i < size; i++)
                own[i] += rows[k * width + shared + i] * weights[first + k];
        if (with_strips)
            add_to_strip(size, width, count, rows, strip_of(normal, block));
        first += count;
    }
    return block;
}

void normal_clear(NormalEquations *normal, bool single) {
    normal->single = single && normal->structure.shared > 0;
    normal->filling = 0;
    row_clear(normal->gradient, structure_unknowns(normal->structure));
    for (int i = 0; i < normal->part_count; i++)
        normal->parts[i]->added = normal->parts[i]->gathered = normal->parts[i]->first;
}

/* By the thread that fills it, so that its memory is in that core's cache. */
static void clear_part(NormalPart *part) {
    const NormalEquations *normal = part->normal;
    part->block = part->first_block;
    clear_triangle(part->gram, (size_t)normal->structure.shared);
    row_clear(part->product, (size_t)normal->structure.shared);
    row_clear(strip_of(normal, part->first_block),
              (size_t)(strip_of(normal, part->end_block) - strip_of(normal, part->first_block)));
}

/* Each chunk's product is added in double precision, so rounding does not grow with the rows. */
static void add_single_gram(const NormalPart *part, int first, int count) {
    const size_t shared = (size_t)part->normal->structure.shared;
    for (int k = 0; k < count; k++) {
        const double *row = row_at(part, first + k);
        VECTORIZE()
        for (size_t i = 0; i < shared; i++)
            part->single_rows[k * shared + i] = fabs(row[i]) < NEGLIGIBLE ? 0 : (float)row[i];
    }
    WITH_BLAS_BUFFER(cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, (int)shared, count, 1,
                                 part->single_rows, (int)shared, 0, part->single_gram, (int)shared));
    for (size_t i = 0; i < shared; i++) {
        VECTORIZE()
        for (size_t at = i * shared; at <= i * shared + i; at++)
            part->gram[at] += part->single_gram[at];
    }
}

static void gather(NormalPart *part) {
    const NormalEquations *normal = part->normal;
    const int first = part->gathered, count = part->added - first;
    if (first == part->first)
        clear_part(part);
    if (normal->single)
        add_single_gram(part, first, count);
    else
        add_gram(count, normal->structure.shared, 1, row_at(part, first), normal->width, part->gram);
    part->block = add_rows(part, first, part->added, part->block, normal->residuals, normal->gradient, true);
    part->gathered = part->added;
}

double *normal_part_add_row(NormalPart *part, double residual) {
    assert(part->added < part->end);
    if (part->added - part->gathered == CHUNK)
        gather(part);
    part->normal->residuals[part->added] = residual;
    return memset(row_at(part, part->added++), 0, (size_t)part->normal->width * sizeof(double));
}

double *normal_add_row(NormalEquations *normal, double residual) {
    while (normal->parts[normal->filling]->added == normal->parts[normal->filling]->end)
        normal->filling++;
    return normal_part_add_row(normal->parts[normal->filling], residual);
}

typedef struct {
    const NormalEquations *normal;
    PartFiller *fill;
    void *context;
    atomic_bool failed;
} PartFilling;

static void fill_part(void *context, int item, int slot) {
    PartFilling *filling = context;
    NormalPart *part = filling->normal->parts[item];
    if (filling->fill(filling->context, part, part->first_block, part->end_block, slot))
        gather(part);
    else
        filling->failed = true;
}

bool normal_fill_parts(NormalEquations *normal, int slots, PartFiller *fill, void *context) {
    PartFilling filling = {normal, fill, context, false};
    parallel_for(normal->part_count, slots, fill_part, &filling);
    return !filling.failed;
}

static void add_products(const NormalEquations *normal, double *product) {
    for (int i = 0; i < normal->part_count; i++)
        cblas_daxpy(normal->structure.shared, 1, normal->parts[i]->product, 1, product, 1);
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
    for (int i = 0; i < normal->part_count; i++) {
        NormalPart *part = normal->parts[i];
        assert(part->added == part->end);
        if (part->gathered < part->end || part->first == part->end)
            gather(part);
    }
    sum_grams(normal, normal->gram);
    add_products(normal, normal->gradient);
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
    return normal->rows != NULL;
}

typedef struct {
    const NormalEquations *normal;
    double *weights;
    const double *step;
    double *product;
} TransposedProduct;

/* weights -= J step, for the rows from `first` to `end`, which start in `block`. */
static void subtract_step(const NormalPart *part, int first, int end, int block,
                          const TransposedProduct *of) {
    const BlockStructure structure = of->normal->structure;
    const int shared = structure.shared, size = structure.block_size;
    add_product(CblasNoTrans, end - first, shared, -1, row_at(part, first), of->normal->width, of->step,
                of->weights + first);
    for (int row = first; size > 0 && row < end; row++) {
        while (structure.block_ends[block] <= row)
            block++;
        const double *slopes = row_at(part, row) + shared, *own = of->step + shared + (size_t)block * size;
        for (int i = 0; i < size; i++)
            of->weights[row] -= slopes[i] * own[i];
    }
}

/* Both products take the same rows while they are in the cache. */
static void pull_back_part(void *context, int item, int slot) {
    enum { CACHED_ENTRIES = 16 << 10 };
    (void)slot;
    const TransposedProduct *of = context;
    const NormalPart *part = of->normal->parts[item];
    const int rows = 1 + CACHED_ENTRIES / max_int(1, of->normal->width);
    row_clear(part->product, (size_t)of->normal->structure.shared);
    for (int first = part->first, block = part->first_block; first < part->end; first += rows) {
        const int end = min_int(part->end, first + rows);
        if (of->step)
            subtract_step(part, first, end, block, of);
        block = add_rows(part, first, end, block, of->weights, of->product, false);
    }
}

void normal_pull_back(const NormalEquations *normal, double *weights, const double *step, double *product) {
    assert(normal->rows);
    const bool large = (double)normal->structure.residuals * normal->width >= SHARED_ENTRIES;
    row_clear(product, structure_unknowns(normal->structure));
    parallel_for(normal->part_count, large ? MOST_THREADS : 1, pull_back_part,
                 &(TransposedProduct){normal, weights, step, product});
    add_products(normal, product);
}
