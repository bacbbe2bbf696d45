/* OpenBLAS, made safe for any number of threads. Its routines on matrices each borrow a buffer from a table
 * of fixed size, and it crashes when that runs out. Those on vectors need no such care. */
#pragma once

#include <cblas.h>

/* Makes a call on matrices, first waiting for a buffer if all are in use. */
#define WITH_BLAS_BUFFER(call) (blas_enter(), (call), blas_leave())

void blas_enter(void);
void blas_leave(void);
