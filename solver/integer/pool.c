#include "integer/pool.h"

#include "base/numbers.h"

static const double FINEST = 1e6, COARSEST = 1, REFINEMENT = 1.25, COARSENING = 4;

static int table_size(int count) {
    int size = 2;
    while (size < 2 * count)
        size *= 2;
    return size;
}

Pool pool_create(Arena *arena, int rows, int capacity) {
    const int lanes = round_up(capacity, LANE_BLOCK);
    return (Pool){.capacity = capacity,
                  .row_count = rows,
                  .rows = rows_create(arena, rows, lanes),
                  .spare = rows_create(arena, rows, lanes),
                  .chosen = RESERVE(arena, int, 2 * capacity),
                  .resolution = FINEST,
                  .keys = RESERVE(arena, uint64_t, capacity),
                  .table = RESERVE(arena, int, table_size(capacity))};
}

void pool_gather(Pool *pool, int count) {
    for (int row = 0; row < pool->row_count; row++) {
        double *from = pool->rows[row], *to = pool->spare[row];
        for (int i = 0; i < count; i++)
            to[i] = from[pool->chosen[i]];
        pool->rows[row] = to;
        pool->spare[row] = from;
    }
    pool->count = count;
}

/* Hoare's selection: afterwards the first `width` are the best. */
static void select_best(int *lanes, int count, int width, const double *scores) {
    for (int low = 0, high = count - 1; low < high && width <= high;) {
        const double pivot = scores[lanes[(low + high) / 2]];
        int i = low, j = high;
        while (i <= j) {
            while (scores[lanes[i]] < pivot)
                i++;
            while (scores[lanes[j]] > pivot)
                j--;
            if (i <= j) {
                const int lane = lanes[i];
                lanes[i++] = lanes[j];
                lanes[j--] = lane;
            }
        }
        if (width <= j)
            high = j;
        else
            low = i;
        if (low > width)
            return;
    }
}

void pool_keep_best(Pool *pool, int count, int width, const double *scores) {
    select_best(pool->chosen, count, width, scores);
    pool_gather(pool, min_int(count, width));
}

/* Fibonacci hashing. Two cells that share all 64 bits would only lose a plan. */
static uint64_t mix(uint64_t key, double whole) {
    return (key ^ (key >> 32) ^ (uint64_t)(int64_t)whole) * 0x9E3779B97F4A7C15U + 1;
}

static void find_keys(const Pool *pool, int count, Likeness likeness, double resolution) {
    const int *lanes = pool->chosen;
    memset(pool->keys, 0, (size_t)count * sizeof *pool->keys);
    for (int row = 0; row < likeness.label_count; row++)
        for (int i = 0; i < count; i++)
            pool->keys[i] = mix(pool->keys[i], likeness.labels[row][lanes[i]]);
    for (int row = 0; row < likeness.state_count; row++) {
        const double *values = likeness.states[row];
        double min = INFINITY, max = -INFINITY;
        for (int i = 0; i < count; i++) {
            min = lesser(values[lanes[i]], min);
            max = greater(values[lanes[i]], max);
        }
        const double density = 1 / greater((max - min) / resolution, likeness.least_cells[row]);
        for (int i = 0; i < count; i++)
            pool->keys[i] =
                mix(pool->keys[i], clamp_to_int((values[lanes[i]] - min) * density, 0, INT32_MAX));
    }
}

/* Writes the place in `chosen` of each cell's best, and returns how many there are. */
static int find_winners(const Pool *pool, int count, const double *scores, int *winners) {
    const int mask = table_size(count) - 1;
    int found = 0;
    memset(pool->table, -1, (size_t)(mask + 1) * sizeof *pool->table);
    for (int i = 0; i < count; i++) {
        int slot = (int)(pool->keys[i] >> 40) & mask;
        while (pool->table[slot] >= 0 && pool->keys[winners[pool->table[slot]]] != pool->keys[i])
            slot = (slot + 1) & mask;
        if (pool->table[slot] < 0)
            winners[pool->table[slot] = found++] = i;
        else if (scores[pool->chosen[i]] < scores[pool->chosen[winners[pool->table[slot]]]])
            winners[pool->table[slot]] = i;
    }
    return found;
}

/* Scores mislead, most of all for a plan that is bound to a value and has yet to pay for that. So the best in
 * each cell of a far coarser grid is sure to go on, if those are few. */
static void protect(const Pool *pool, int count, int width, Likeness likeness, double *scores) {
    int *winners = pool->chosen + pool->capacity;
    find_keys(pool, count, likeness, pool->resolution / COARSENING);
    const int found = find_winners(pool, count, scores, winners);
    for (int i = 0; i < found && 2 * found <= width; i++)
        scores[pool->chosen[winners[i]]] = -INFINITY;
}

void pool_thin(Pool *pool, int count, int cells, int width, Likeness likeness, double *scores) {
    int *winners = pool->chosen + pool->capacity, found;
    for (;;) {
        find_keys(pool, count, likeness, pool->resolution);
        found = find_winners(pool, count, scores, winners);
        if (found <= (cells + greater(count, cells)) / 2 || pool->resolution <= COARSEST)
            break;
        pool->resolution /= 2;
    }
    pool->resolution =
        clamp(pool->resolution * (found < cells ? REFINEMENT : 1 / REFINEMENT), COARSEST, FINEST);
    for (int i = 0; i < found; i++)
        winners[i] = pool->chosen[winners[i]];
    memcpy(pool->chosen, winners, (size_t)found * sizeof *winners);
    if (found > width)
        protect(pool, found, width, likeness, scores);
    pool_keep_best(pool, found, width, scores);
}
