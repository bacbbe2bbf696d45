/* Small arithmetic that C lacks. Unlike fmin() and fmax(), these compile to one instruction and vectorise. */
#pragma once

#include <math.h>

/* A bound this large is how people write infinity. It is Ipopt's threshold too. */
static const double NO_REAL_BOUND = 1e19;

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}

static inline int max_int(int a, int b) {
    return a > b ? a : b;
}

static inline int round_up(int value, int multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

/* Both give b if either is NaN. */
static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline double greater(double a, double b) {
    return a > b ? a : b;
}

/* Keeps a NaN. */
static inline double clamp(double value, double low, double high) {
    return lesser(high, greater(low, value));
}

/* Rounds towards 0. NaN, which no int can hold, gives `low`. */
static inline int clamp_to_int(double value, int low, int high) {
    return (int)lesser(greater(value, low), high);
}

static inline double square(double value) {
    return value * value;
}

/* The difference of two values that are known only up to whole turns: the least that it can be. A turn of 0
 * is none. */
static inline double unwrapped(double difference, double turn) {
    return turn > 0 ? difference - turn * rint(difference / turn) : difference;
}

/* NAN stands for "not given" throughout the library. */
static inline double given_or(double value, double fallback) {
    return isnan(value) ? fallback : value;
}

/* The same for an item of an array, which may be NULL. */
static inline double given_at(const double *values, int index, double fallback) {
    return values ? given_or(values[index], fallback) : fallback;
}

/* For qsort(). */
static inline int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}
