#include "base/rows.h"

#include "base/simd.h"

#include "base/numbers.h"

double **rows_create(Arena *arena, int count, int lanes) {
    double **table = NEW(arena, double *, count);
    rows_list(table, NEW(arena, double, (size_t)count *(size_t)lanes), count, (size_t)lanes);
    return table;
}

double **rows_list(double **table, const double *first, int count, size_t stride) {
    for (int i = 0; i < count; i++)
        *table++ = (double *)first + (size_t)i * stride;
    return table;
}

void row_fill(double *row, int lanes, double value) {
    VECTORIZE()
    for (int k = 0; k < lanes; k++)
        row[k] = value;
}

void row_pad(double *row, int used) {
    row_fill(row + used, round_up(used, LANE_BLOCK) - used, row[used - 1]);
}

int tile_width(int lanes, int widest) {
    if (lanes <= widest)
        return lanes;
    const int tiles = (lanes + widest - 1) / widest;
    return round_up((lanes + tiles - 1) / tiles, LANE_BLOCK);
}
