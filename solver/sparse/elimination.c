/* The minimum degree order (Tinney and Walker, 1967), on a matrix of bits: there are at most a few thousand
 * unknowns. */
#include "sparse/elimination.h"

#include <stdint.h>

struct EliminationGraph {
    Arena *arena;
    int size, words;
    uint64_t *neighbours; /* a set per unknown; once it is eliminated, those that it had then */
};

EliminationGraph *elimination_begin(Arena *arena, int size) {
    const int words = (size + 63) / 64;
    const EliminationGraph graph = {arena, size, words, NEW(arena, uint64_t, (size_t)size * words)};
    return COPY(arena, EliminationGraph, &graph, 1);
}

static uint64_t *set_of(const EliminationGraph *graph, int unknown) {
    return graph->neighbours + (size_t)unknown * graph->words;
}

static uint64_t bit_of(int unknown) {
    return (uint64_t)1 << unknown % 64;
}

void elimination_mark(EliminationGraph *graph, int row, int column) {
    if (row == column)
        return;
    set_of(graph, row)[column / 64] |= bit_of(column);
    set_of(graph, column)[row / 64] |= bit_of(row);
}

static int degree_of(const EliminationGraph *graph, int unknown) {
    int degree = 0;
    for (int w = 0; w < graph->words; w++)
        degree += __builtin_popcountll(set_of(graph, unknown)[w]);
    return degree;
}

static int list_neighbours(const EliminationGraph *graph, int unknown, int *list) {
    int count = 0;
    for (int w = 0; w < graph->words; w++)
        for (uint64_t bits = set_of(graph, unknown)[w]; bits; bits &= bits - 1)
            list[count++] = 64 * w + __builtin_ctzll(bits);
    return count;
}

/* Its neighbours become each other's. */
static void eliminate(const EliminationGraph *graph, int pivot, int *list, int *degrees) {
    for (int i = list_neighbours(graph, pivot, list) - 1; i >= 0; i--) {
        uint64_t *set = set_of(graph, list[i]);
        for (int w = 0; w < graph->words; w++)
            set[w] |= set_of(graph, pivot)[w];
        set[pivot / 64] &= ~bit_of(pivot);
        set[list[i] / 64] &= ~bit_of(list[i]);
        degrees[list[i]] = degree_of(graph, list[i]);
    }
}

static void choose_order(const EliminationGraph *graph, int *list, Elimination *elimination) {
    const int size = graph->size;
    int *degrees = RESERVE(graph->arena, int, size);
    for (int i = 0; i < size; i++)
        degrees[i] = degree_of(graph, i);
    for (int k = 0; k < size; k++) {
        int best = 0;
        for (int i = 1; i < size; i++)
            best = degrees[i] < degrees[best] ? i : best;
        elimination->order[k] = best;
        elimination->pivots[best] = k;
        elimination->count += 1 + 2 * degrees[best];
        elimination->work += degrees[best] * (degrees[best] + 1.0);
        eliminate(graph, best, list, degrees);
        degrees[best] = size; /* more than any other's */
    }
}

/* Going through the pivots in order, each is appended to its own row and to those of its neighbours. That
 * fills in L and the diagonal; U is then the mirror image. */
static void lay_out(const EliminationGraph *graph, int *list, Elimination *elimination) {
    const int size = graph->size;
    int *starts = elimination->starts, *columns = elimination->columns;
    for (int k = 0; k < size; k++) {
        const int count = list_neighbours(graph, elimination->order[k], list);
        starts[k + 1] += starts[k] + 1 + count;
        for (int i = 0; i < count; i++)
            starts[elimination->pivots[list[i]] + 1]++;
    }
    int *ends = COPY(graph->arena, int, starts, size);
    for (int k = 0; k < size; k++) {
        columns[elimination->diagonals[k] = ends[k]++] = k;
        for (int i = list_neighbours(graph, elimination->order[k], list) - 1; i >= 0; i--)
            columns[ends[elimination->pivots[list[i]]]++] = k;
    }
    for (int k = 0; k < size; k++)
        for (int entry = starts[k]; entry < elimination->diagonals[k]; entry++)
            columns[ends[columns[entry]]++] = k;
}

Elimination elimination_finish(EliminationGraph *graph) {
    Arena *arena = graph->arena;
    const int size = graph->size;
    Elimination elimination = {size, .order = RESERVE(arena, int, size), .pivots = RESERVE(arena, int, size),
                               .starts = NEW(arena, int, size + 1), .diagonals = RESERVE(arena, int, size)};
    int *list = RESERVE(arena, int, size);
    choose_order(graph, list, &elimination);
    elimination.columns = RESERVE(arena, int, elimination.count);
    lay_out(graph, list, &elimination);
    return elimination;
}

int elimination_entry(const Elimination *elimination, int row, int column) {
    const int pivot = elimination->pivots[row], wanted = elimination->pivots[column];
    int low = elimination->starts[pivot], high = elimination->starts[pivot + 1] - 1;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (elimination->columns[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
