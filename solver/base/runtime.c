#include "base/runtime.h"

#include <cblas.h>

#include "base/names.h"
#include "base/simd.h"

static const char *const SIMD_NAMES[] = {"baseline", "avx2", "avx512"};

SimdLevel simd_level = SIMD_BASELINE;

static SimdLevel widest_supported(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? SIMD_AVX512
                                                                                       : SIMD_AVX2;
#endif
    return SIMD_BASELINE;
}

bool runtime_start(const char *simd, Error *error) {
    if (openblas_get_parallel() == 0)
        return error_set(error, ERROR_RESOURCE,
                         "the serial build of OpenBLAS gives wrong results under threads; "
                         "install libopenblas0-pthread");
    openblas_set_num_threads(1); /* the callers bring their own threads */

    const int widest = widest_supported();
    const int wanted =
        simd ? names_require(NAMES(SIMD_NAMES, COUNT_OF(SIMD_NAMES)), simd, "instruction set", error)
             : widest;
    if (wanted < 0)
        return false;
    if (wanted > widest)
        return error_set(error, ERROR_INVALID, "this CPU has no %s; its widest is %s", simd,
                         SIMD_NAMES[widest]);
    simd_level = (SimdLevel)wanted;
    return true;
}

const char *runtime_simd_name(void) {
    return SIMD_NAMES[simd_level];
}
