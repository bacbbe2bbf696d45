/* One binary for every CPU. Each *.simd.c is compiled once per instruction set, and names what it exports
 * with SIMD_NAME(); callers pick the copy for this machine with SIMD_SELECT(). */
#pragma once

typedef enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

/* Written only by runtime_start(). */
extern SimdLevel simd_level;

#if defined(__x86_64__) && !defined(SIMD_BASELINE_ONLY)
#define SIMD_DECLARE(type, name) extern type name##_baseline, name##_avx2, name##_avx512
#define SIMD_SELECT(name) \
    (simd_level == SIMD_AVX512 ? &name##_avx512 : simd_level == SIMD_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define SIMD_DECLARE(type, name) extern type name##_baseline
#define SIMD_SELECT(name) (&name##_baseline)
#endif

#if defined(__AVX512F__)
#define SIMD_WIDTH 8
#elif defined(__AVX2__)
#define SIMD_WIDTH 4
#else
#define SIMD_WIDTH 2
#endif

#ifndef SIMD_NAME
#define SIMD_NAME(name) name##_baseline
#endif

/* One register of doubles. */
typedef double Vector
    __attribute__((vector_size(SIMD_WIDTH * sizeof(double)), aligned(sizeof(double)), may_alias));

#define PRAGMA(text) _Pragma(#text)
/* The next loop has independent iterations; the arguments are OpenMP clauses, such as reductions. */
#define VECTORIZE(...) PRAGMA(omp simd __VA_ARGS__)
/* The same, but the compiler decides whether to vectorise it. Only GCC has such a hint. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT PRAGMA(GCC ivdep)
#endif
/* The next loop is short, and its length is best known at compile time. */
#define UNROLLED PRAGMA(GCC unroll 8)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
/* For a large function that gets a copy for each of many sizes. Under sanitizers, one copy checks the same
 * code, and compiles in a tenth of the time. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
#define SPECIALIZED static
#else
#define SPECIALIZED ALWAYS_INLINE
#endif
