/* How much memory a computation will need, known before it starts.
 *
 * A generous bound settles that for most requests at no cost. The others get a dry run: the real code runs
 * with no time left, so that it lays everything out and returns. If it is long, it is run at two short
 * lengths, and its peak is extrapolated. */
#pragma once

#include "base/arena.h"
#include "base/monitor.h"

/* For dry runs. */
extern const Monitor OUT_OF_TIME;

/* All in bytes, unless it says otherwise. */
typedef struct {
    const char *advice; /* what to shrink, in words */
    void (*dry_run)(Arena *arena, const void *request, int length);
    const void *request;
    int length; /* the request's, in whatever its memory grows with; 0 for a dry run only of the whole */
    int grain;  /* memory grows evenly over multiples of this length */
    double most_fixed, most_per_length; /* the bound on a dry run */
    double besides;                     /* what a dry run leaves out */
    double numbers;                     /* how many the result has, for whoever will write them out */
} Footprint;

typedef struct {
    double bytes;
    bool partial; /* it passed the budget, and was followed no further */
} MemoryNeed;

/* It goes no further once it has a bound within `enough`. */
MemoryNeed footprint_estimate(Arena *arena, const Footprint *footprint, double enough);

/* Whether it fits in what is left of the arena's budget. The error names the `subject`. */
bool footprint_check(Arena *arena, const Footprint *footprint, const char *subject, Error *error);

/* For work that can be done without: false, with all that it allocated given back, if it does not fit. */
bool footprint_attempt(Arena *arena, void (*work)(void *context), void *context);

static inline double footprint_room(Arena *arena) {
    const ArenaUsage usage = arena_usage(arena);
    return (double)(usage.budget - usage.held);
}

/* The most numbers that any one array may have whose size is a matter of choice. */
static inline double footprint_spare_numbers(Arena *arena) {
    return (double)arena_usage(arena).budget / 8 / sizeof(double);
}
