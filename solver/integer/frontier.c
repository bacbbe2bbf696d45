#include "integer/frontier.h"

#include "base/numbers.h"

/* Round choices: the range of the grid's resolution, its change from one stage to the next, and how much
 * coarser the grid of protect() is. */
static const double FINEST = 1e6, COARSEST = 1, REFINEMENT = 1.25, COARSENING = 4;

static int table_size(int count) {
    int size = 2;
    while (size < 2 * count)
        size *= 2;
    return size;
}

Frontier frontier_create(Arena *arena, int rows, int capacity) {
    const int lanes = round_up(capacity, LANE_BLOCK);
    return (Frontier){.capacity = capacity,
                      .row_count = rows,
                      .rows = rows_create(arena, rows, lanes),
                      .spare = rows_create(arena, rows, lanes),
                      .chosen = RESERVE(arena, int, 2 * capacity),
                      .resolution = FINEST,
                      .ranks = RESERVE(arena, double, capacity),
                      .keys = RESERVE(arena, uint64_t, capacity),
                      .table = RESERVE(arena, int, table_size(capacity))};
}

void frontier_gather(Frontier *frontier, int count) {
    for (int row = 0; row < frontier->row_count; row++) {
        double *from = frontier->rows[row], *to = frontier->spare[row];
        for (int i = 0; i < count; i++)
            to[i] = from[frontier->chosen[i]];
        frontier->rows[row] = to;
        frontier->spare[row] = from;
    }
    frontier->count = count;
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

void frontier_keep_best(Frontier *frontier, int count, int width, const double *scores) {
    select_best(frontier->chosen, count, width, scores);
    frontier_gather(frontier, min_int(count, width));
}

/* Fibonacci hashing. Two cells that share all 64 bits would only lose a plan. */
static uint64_t mix(uint64_t key, double whole) {
    return (key ^ (key >> 32) ^ (uint64_t)(int64_t)whole) * 0x9E3779B97F4A7C15U + 1;
}

static void find_keys(const Frontier *frontier, int count, Likeness likeness, double resolution) {
    const int *lanes = frontier->chosen;
    memset(frontier->keys, 0, (size_t)count * sizeof *frontier->keys);
    for (int row = 0; row < likeness.label_count; row++)
        for (int i = 0; i < count; i++)
            frontier->keys[i] = mix(frontier->keys[i], likeness.labels[row][lanes[i]]);
    for (int row = 0; row < likeness.state_count; row++) {
        const double *values = likeness.states[row];
        double min = INFINITY, max = -INFINITY;
        for (int i = 0; i < count; i++) {
            min = lesser(values[lanes[i]], min);
            max = greater(values[lanes[i]], max);
        }
        const double density = 1 / greater((max - min) / resolution, likeness.least_cells[row]);
        for (int i = 0; i < count; i++)
            frontier->keys[i] =
                mix(frontier->keys[i], clamp_to_int((values[lanes[i]] - min) * density, 0, INT32_MAX));
    }
}

/* Writes the place in `chosen` of each cell's best, and returns how many there are. */
static int best_of_cells(const Frontier *frontier, int count, const double *scores, int *best) {
    const int mask = table_size(count) - 1;
    int found = 0;
    memset(frontier->table, -1, (size_t)(mask + 1) * sizeof *frontier->table);
    for (int i = 0; i < count; i++) {
        int slot = (int)(frontier->keys[i] >> 40) & mask;
        while (frontier->table[slot] >= 0 && frontier->keys[best[frontier->table[slot]]] != frontier->keys[i])
            slot = (slot + 1) & mask;
        if (frontier->table[slot] < 0)
            best[frontier->table[slot] = found++] = i;
        else if (scores[frontier->chosen[i]] < scores[frontier->chosen[best[frontier->table[slot]]]])
            best[frontier->table[slot]] = i;
    }
    return found;
}

/* Scores mislead, most of all for a plan that is bound to a value and has yet to pay for that. So the best in
 * each cell of a far coarser grid is sure to go on, if those are few. */
static void protect(const Frontier *frontier, int count, int width, Likeness likeness, double *scores) {
    int *best = frontier->chosen + frontier->capacity;
    find_keys(frontier, count, likeness, frontier->resolution / COARSENING);
    const int found = best_of_cells(frontier, count, scores, best);
    for (int i = 0; i < found && 2 * found <= width; i++)
        scores[frontier->chosen[best[i]]] = -INFINITY;
}

void frontier_thin(Frontier *frontier, int count, int cells, int width, Likeness likeness,
                   const double *scores) {
    int *best = frontier->chosen + frontier->capacity, found;
    for (;;) {
        find_keys(frontier, count, likeness, frontier->resolution);
        found = best_of_cells(frontier, count, scores, best);
        if (found <= (cells + greater(count, cells)) / 2 || frontier->resolution <= COARSEST)
            break;
        frontier->resolution /= 2;
    }
    frontier->resolution =
        clamp(frontier->resolution * (found < cells ? REFINEMENT : 1 / REFINEMENT), COARSEST, FINEST);
    for (int i = 0; i < found; i++)
        best[i] = frontier->chosen[best[i]];
    memcpy(frontier->chosen, best, (size_t)found * sizeof *best);
    row_copy(frontier->ranks, scores, (size_t)frontier->count);
    if (found > width)
        protect(frontier, found, width, likeness, frontier->ranks);
    frontier_keep_best(frontier, found, width, frontier->ranks);
}
