/* A batch of points, side by side: one row per quantity, one lane per point. */
#pragma once

#include <string.h>

#include "base/arena.h"

enum {
    LANE_BLOCK = 8, /* lanes come in multiples of this: a cache line, and the widest register */
    TILE = 104,     /* the most lanes worked on at a time; longer rows fall out of the cache */
};

/* A table of rows, which need not be neighbours in memory. */
typedef double *const *Rows;

/* A computation on a batch. No output row may be an input row. A kernel owns scratch memory, so it serves one
 * thread; it never allocates. */
typedef struct {
    void (*run)(void *context, Rows inputs, Rows outputs, int lanes);
    void *context;
} Kernel;

static inline void kernel_run(Kernel kernel, Rows inputs, Rows outputs, int lanes) {
    kernel.run(kernel.context, inputs, outputs, lanes);
}

static inline void row_copy(double *to, const double *from, size_t count) {
    memcpy(to, from, count * sizeof *to);
}

static inline void row_clear(double *row, size_t count) {
    memset(row, 0, count * sizeof *row);
}

/* `count` zeroed rows, one after the other in memory. */
double **rows_create(Arena *arena, int count, int lanes);
/* Fills a table with `count` rows that lie `stride` apart, and returns the place after them. */
double **rows_list(double **table, const double *first, int count, size_t stride);
void row_fill(double *row, int lanes, double value);
/* Repeats the last of `used` lanes up to the end of its block: the functions are slow on junk. */
void row_pad(double *row, int used);
/* The width of equal tiles, none wider than `widest`, that cover `lanes`. */
int tile_width(int lanes, int widest);
