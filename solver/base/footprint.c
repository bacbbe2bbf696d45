#include "base/footprint.h"

#include <float.h>

#include "base/numbers.h"

const Monitor OUT_OF_TIME = {.deadline = DBL_MIN};

static const double MEGABYTE = 1 << 20;
/* The most that the length adds to a short dry run: enough to outweigh what is laid out only briefly. */
static const double SHORT_BYTES = 32 << 20, SHORT_FRACTION = 0.25; /* the latter of the budget that is left */
/* For the unused ends of the arena's blocks, and a search's spare points: a round allowance. */
static const double MARGIN = 1.1;

typedef struct {
    void (*work)(void *context);
    void *context;
} OptionalWork;

static bool run_attempt(void *context, Error *error) {
    (void)error;
    const OptionalWork *optional = context;
    optional->work(optional->context);
    return true;
}

static bool attempt(Arena *arena, OptionalWork work, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    if (arena_try(arena, run_attempt, &work, error))
        return true;
    arena_rewind(arena, mark);
    if (error->kind != ERROR_TOO_LARGE)
        arena_raise(arena, error->kind, "%s", error->message);
    return false;
}

bool footprint_attempt(Arena *arena, void (*work)(void *context), void *context) {
    return attempt(arena, (OptionalWork){work, context}, &(Error){0});
}

typedef struct {
    Arena *gauge;
    const Footprint *footprint;
    int length;
} DryRun;

static void perform(void *context) {
    const DryRun *run = context;
    run->footprint->dry_run(run->gauge, run->footprint->request, run->length);
}

static MemoryNeed measure(Arena *arena, const Footprint *footprint, int length) {
    const ArenaMark mark = arena_mark(arena);
    DryRun run = {arena_create_gauge(arena), footprint, length};
    Error error;
    const bool whole = attempt(run.gauge, (OptionalWork){perform, &run}, &error);
    arena_rewind(arena, mark);
    const ArenaUsage usage = arena_usage(arena);
    const double bytes = (double)(usage.peak - usage.held);
    if (!whole && MARGIN * bytes <= footprint_room(arena)) /* it met another limit, as the real run would */
        arena_raise(arena, error.kind, "%s", error.message);
    return (MemoryNeed){bytes, !whole};
}

/* Of the latest dry run. What it held only briefly would hide how the rest grows with the length. */
static double lasting_bytes(Arena *arena) {
    const ArenaUsage usage = arena_usage(arena);
    return (double)(usage.lasting_peak - usage.held);
}

static MemoryNeed extrapolate(Arena *arena, const Footprint *footprint, double enough) {
    const double bytes = lesser(SHORT_BYTES, SHORT_FRACTION * footprint_room(arena)),
                 length = footprint->length;
    const double step =
        footprint->grain * greater(floor(bytes / footprint->most_per_length / footprint->grain), 1);
    if (!(3 * step < length))
        return measure(arena, footprint, footprint->length);
    const MemoryNeed first = measure(arena, footprint, (int)step);
    if (first.partial)
        return first;
    if (first.bytes + footprint->most_per_length * length <= enough)
        return (MemoryNeed){first.bytes + footprint->most_per_length * length, false};
    const double once = lasting_bytes(arena);
    const MemoryNeed second = measure(arena, footprint, 2 * (int)step);
    const double twice = lasting_bytes(arena);
    return (MemoryNeed){greater(second.bytes, twice + greater(twice - once, 0) * (length / step - 2)),
                        second.partial};
}

MemoryNeed footprint_estimate(Arena *arena, const Footprint *footprint, double enough) {
    const double bound = footprint->most_fixed + footprint->most_per_length * footprint->length;
    enough = (enough - footprint->besides) / MARGIN;
    const MemoryNeed need = bound <= enough         ? (MemoryNeed){bound, false}
                            : footprint->length > 0 ? extrapolate(arena, footprint, enough)
                            : footprint->besides > footprint_room(arena) ? (MemoryNeed){0, true}
                                                                         : measure(arena, footprint, 0);
    return (MemoryNeed){MARGIN * need.bytes + footprint->besides, need.partial};
}

bool footprint_check(Arena *arena, const Footprint *footprint, const char *subject, Error *error) {
    const ArenaUsage usage = arena_usage(arena);
    const double room = footprint_room(arena);
    const MemoryNeed need = footprint_estimate(arena, footprint, room);
    return need.bytes <= room ||
           error_set(error, ERROR_TOO_LARGE,
                     "this %s needs %s %.0f MB of memory, and its budget is %zu MB; %s", subject,
                     need.partial ? "at least" : "about", ceil(((double)usage.held + need.bytes) / MEGABYTE),
                     usage.budget >> 20, footprint->advice);
}
