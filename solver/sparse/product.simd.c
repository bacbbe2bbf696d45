/* Running a product. */
#include "sparse/product.h"

/* A tile's totals take three quarters of the registers, of which AVX-512 has 32 and the others 16. */
enum { TILE_ROWS = SIMD_WIDTH == 8 ? 8 : 4 };

#define EACH_TOTAL(i, v)                     \
    UNROLLED                                 \
    for (ptrdiff_t i = 0; (i) < rows; (i)++) \
        UNROLLED                             \
    for (int(v) = 0; (v) < vectors; (v)++)

ALWAYS_INLINE void run_tile(const ProductTile *tile, ProductOperands p, int rows, int vectors) {
    Vector total[TILE_ROWS][TILE_VECTORS];
    const ptrdiff_t corner = tile->row * p.width + tile->column;
    EACH_TOTAL (i, v)
        total[i][v] = p.start ? ((const Vector *)(p.start + corner + i * p.width))[v] : (Vector){0};
    const double *a = p.a + tile->row, *b = p.b + tile->column;
    for (const RowOffsets *source = tile->sources; source < tile->sources + tile->depth; source++)
        EACH_TOTAL (i, v)
            total[i][v] += (a + source->a)[i] * ((const Vector *)(b + source->b))[v];
    EACH_TOTAL (i, v)
        ((Vector *)(p.result + corner + i * p.width))[v] = total[i][v];
}

ALWAYS_INLINE void run_rows(const ProductTile *tile, ProductOperands operands, int rows) {
    if (tile->vectors == 3)
        run_tile(tile, operands, rows, 3);
    else if (tile->vectors == 2)
        run_tile(tile, operands, rows, 2);
    else
        run_tile(tile, operands, rows, 1);
}

static void run_tiles(const SparseProduct *product, ProductOperands operands) {
    for (int i = 0; i < product->tiles.count; i++) {
        const ProductTile *tile = &product->tiles.items[i];
        if (tile->depth == 0 && operands.start == operands.result)
            continue;
        if (tile->rows == 1)
            run_rows(tile, operands, 1);
        else if (tile->rows == 2)
            run_rows(tile, operands, 2);
        else if (tile->rows < TILE_ROWS)
            run_rows(tile, operands, 4);
        else
            run_rows(tile, operands, TILE_ROWS);
    }
}

const ProductKernels SIMD_NAME(product_kernels) = {SIMD_WIDTH, TILE_ROWS, run_tiles};
