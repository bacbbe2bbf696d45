#include "base/small_product.h"

#include "base/blas.h"

#define REAL double
#include "base/product_patches.h"

enum { MOST_ENTRIES = 32 * 32 }; /* of a; with more, BLAS's repacking pays */

void SIMD_NAME(small_product)(const SmallProduct *p) {
    const int stride = p->transposed ? p->rows : p->depth;
    if ((long)p->rows * p->depth > MOST_ENTRIES && p->width > 0)
        WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, p->transposed ? CblasTrans : CblasNoTrans, CblasNoTrans,
                                     p->rows, p->width, p->depth, 1, p->a, stride, p->b, p->width, p->add,
                                     p->c, p->width));
    else
        multiply_patches((PatchProduct){p->a, p->transposed ? 1 : stride, p->transposed ? stride : 1, p->rows,
                                        p->depth, p->b, p->width, p->c, p->add});
}
