/* Tells the compiler that glibc has vector forms of these functions (libmvec), so that loops which call them
 * vectorise without -ffast-math. For *.simd.c files. */
#pragma once

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)
#define VECTOR_FORM __attribute__((simd("notinbranch"), const))
VECTOR_FORM double sin(double), cos(double), tan(double), asin(double), acos(double), atan(double);
VECTOR_FORM double sinh(double), cosh(double), tanh(double), asinh(double), erf(double);
VECTOR_FORM double exp(double), expm1(double), log(double), log1p(double);
VECTOR_FORM double atan2(double, double), pow(double, double), hypot(double, double);
#endif
#endif
