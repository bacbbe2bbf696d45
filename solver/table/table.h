/* A function that is given by its values on a grid of one to three axes. */
#pragma once

#include "table/axis.h"

enum { MAX_TABLE_AXES = 3 };

typedef enum {
    INTERPOLATION_CUBIC, /* the natural spline along each axis, or the periodic one */
    INTERPOLATION_LINEAR,
    INTERPOLATION_ZERO, /* each value holds until the next knot */
} Interpolation;

/* As the user wrote it. */
typedef struct {
    int dimensions;
    const double *knots[MAX_TABLE_AXES];
    int counts[MAX_TABLE_AXES];
    bool periodic[MAX_TABLE_AXES];
    const double *values; /* the last axis runs fastest */
    Interpolation interpolation;
} TableSpec;

/* The coefficients are linear in the values. A spline has 2^dimensions at each point of the grid: the value,
 * differentiated twice along the axes whose bits are set in the coefficient's number. Others have one. */
typedef struct {
    int dimensions;
    Interpolation interpolation;
    Axis axes[MAX_TABLE_AXES];
    const double *coefficients;
    int size; /* how many there are */
} LookupTable;

/* NULL with an error, whose path starts at "/axes" or "/values". It keeps the spec's arrays. */
const LookupTable *table_build(Arena *arena, const TableSpec *spec, Error *error);

/* What it was built from, without the values. */
TableSpec table_grid(const LookupTable *table);

/* How many coefficients a point of its grid has, as a power of two. */
static inline int table_point_bits(const LookupTable *table) {
    return table->interpolation == INTERPOLATION_CUBIC ? table->dimensions : 0;
}

static inline int table_point_count(const LookupTable *table) {
    return table->size >> table_point_bits(table);
}

static inline double table_value(const LookupTable *table, int point) {
    return table->coefficients[point << table_point_bits(table)];
}
