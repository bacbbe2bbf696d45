/* Planning a product. */
#include "sparse/product.h"

#include "base/numbers.h"

/* Tiles are run in bands of so many rows of C. At a depth of 512, the columns of A that a band reads then
 * take 256 kB, and stay in the second-level cache while B passes by. */
enum { BAND_ROWS = 64 };

/* Some neighbouring columns of A or of B, and the rows that have entries there. */
typedef struct {
    int first, end, depth;
    const int *rows;
    const RowOffsets *sources;
} Strip;

static bool has_entries(FactorRow row, const Strip *strip) {
    return !row.columns.words || set_next(row.columns, strip->first, strip->end) < strip->end;
}

static Strip make_strip(Arena *arena, const ProductShape *shape, const FactorRow *factor, int first,
                        int end) {
    Strip strip = {.first = first, .end = end};
    for (int i = 0; i < shape->depth; i++)
        strip.depth += has_entries(factor[i], &strip);
    int *rows = RESERVE(arena, int, strip.depth);
    RowOffsets *sources = RESERVE(arena, RowOffsets, strip.depth);
    for (int i = 0, count = 0; count < strip.depth; i++)
        if (has_entries(factor[i], &strip)) {
            rows[count] = i;
            sources[count++] = (RowOffsets){shape->a[i].offset, shape->b[i].offset};
        }
    strip.rows = rows;
    strip.sources = sources;
    return strip;
}

/* The rows of the shallower strip, less those at either end that are zero in the other. */
static void choose_sources(const ProductShape *shape, const Strip *of_a, const Strip *of_b,
                           ProductTile *tile) {
    const bool by_a = of_a->depth < of_b->depth;
    const Strip *own = by_a ? of_a : of_b, *other = by_a ? of_b : of_a;
    const FactorRow *factor = by_a ? shape->b : shape->a;
    int first = 0, end = own->depth;
    while (first < end && !has_entries(factor[own->rows[first]], other))
        first++;
    while (first < end && !has_entries(factor[own->rows[end - 1]], other))
        end--;
    tile->sources = own->sources + first;
    tile->depth = end - first;
}

static void plan_band(Arena *arena, const ProductShape *shape, int first_row, const Strip *of_b,
                      SparseProduct *product) {
    const ProductKernels *kernels = SIMD_SELECT(product_kernels);
    const int end_row = min_int(first_row + BAND_ROWS, shape->end_row), width = kernels->vector_width;
    Strip of_a[BAND_ROWS];
    int count = 0;
    for (int row = first_row, rows = kernels->tile_rows; row < end_row; row += rows) {
        while (row + rows > end_row)
            rows /= 2;
        of_a[count++] = make_strip(arena, shape, shape->a, row, row + rows);
    }
    for (int column = 0; column < shape->columns; column = of_b++->end)
        for (const Strip *a = of_a; a < of_a + count; a++) {
            const int columns = (shape->lower ? min_int(a->end, of_b->end) : of_b->end) - column;
            if (columns <= 0)
                continue;
            ProductTile tile = {a->first, a->end - a->first, column,
                                .vectors = (columns + width - 1) / width};
            choose_sources(shape, a, of_b, &tile);
            *PUSH(arena, product->tiles) = tile;
            product->multiplications += (double)tile.depth * tile.rows * tile.vectors * width;
        }
}

SparseProduct product_plan(Arena *arena, ProductShape shape) {
    const int wide = TILE_VECTORS * SIMD_SELECT(product_kernels)->vector_width;
    Strip *of_b = RESERVE(arena, Strip, (shape.columns + wide - 1) / wide);
    for (int column = 0; column < shape.columns; column += wide)
        of_b[column / wide] =
            make_strip(arena, &shape, shape.b, column, min_int(column + wide, shape.columns));
    SparseProduct product = {0};
    for (int row = shape.first_row; row < shape.end_row; row += BAND_ROWS)
        plan_band(arena, &shape, row, of_b, &product);
    return product;
}

FactorRow *product_rows(Arena *arena, int offset, int count, int columns) {
    FactorRow *rows = RESERVE(arena, FactorRow, count);
    const IndexSet *sets = sets_create(arena, count, columns);
    for (int i = 0; i < count; i++)
        rows[i] = (FactorRow){offset + i * product_width(columns), sets[i]};
    return rows;
}

void product_run(const SparseProduct *product, ProductOperands operands) {
    SIMD_SELECT(product_kernels)->run(product, operands);
}
