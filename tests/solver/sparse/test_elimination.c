/* The pattern of a factorisation, against elimination on a dense matrix of flags. */
#include "base/numbers.h"
#include "sparse/elimination.h"
#include "support.h"

static void the_pattern_is_that_of_dense_elimination(void **state) {
    Random random = {1};
    for (int size = 1; size < 150; size += 1 + size / 2) {
        EliminationGraph *graph = elimination_begin(*state, size);
        bool *given = NEW(*state, bool, size *size), *filled = NEW(*state, bool, size *size);
        for (int i = 0; i < size * size; i++)
            if ((given[i] = i / size == i % size || random_uniform(&random, 0, 1) < 2.0 / size))
                elimination_mark(graph, i / size, i % size);
        const Elimination e = elimination_finish(graph);
        for (int i = 0; i < size * size; i++) {
            const int row = e.pivots[i / size], column = e.pivots[i % size];
            filled[row * size + column] |= given[i];
            filled[column * size + row] |= given[i];
            if (given[i])
                assert_int_equal(e.columns[elimination_entry(&e, i / size, i % size)], column);
        }
        for (int k = 0, entry = 0; k < size; k++) {
            for (int i = k + 1; i < size; i++)
                for (int j = k + 1; j < size; j++)
                    filled[i * size + j] |= filled[i * size + k] && filled[k * size + j];
            assert_int_equal(e.starts[k], entry);
            assert_int_equal(e.columns[e.diagonals[k]], k);
            for (int j = 0; j < size; j++)
                if (filled[k * size + j])
                    assert_int_equal(e.columns[entry++], j);
        }
        assert_int_equal(e.starts[size], e.count);
    }
}

static void a_chain_with_a_hub_has_no_fill(void **state) {
    enum { SIZE = 100 };
    EliminationGraph *graph = elimination_begin(*state, SIZE);
    for (int i = 1; i < SIZE; i++) {
        elimination_mark(graph, 0, i);
        elimination_mark(graph, i, i - 1);
    }
    assert_int_equal(elimination_finish(graph).count, SIZE + 2 * (2 * SIZE - 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_pattern_is_that_of_dense_elimination),
        ARENA_TEST(a_chain_with_a_hub_has_no_fill),
    };
    return RUN_TESTS(tests);
}
