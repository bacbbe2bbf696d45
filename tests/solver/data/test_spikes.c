/* Spikes in random series: all that were planted are found, and no others. */
#include "data/outliers.h"
#include "data/reading.h"
#include "learning.h"

enum { ROWS = 300, SEEDS = 200 };

/* Waves of any speed and size, some with a sudden start, under noise that is rounded or not. */
static Table *random_series(Arena *arena, Random *random) {
    Table *table = COPY(arena, Table, &((Table){NEW(arena, Column, 2), 2, .rows = ROWS}), 1);
    double *time = table->columns[0].values = NEW(arena, double, ROWS);
    double *values = table->columns[1].values = NEW(arena, double, ROWS);
    table->columns[0].name = "t";
    table->columns[1].name = "x";
    const double rate = pow(10, random_uniform(random, -2, 0)),
                 noise = pow(10, random_uniform(random, -6, 0));
    const double decay = random_uniform(random, 0, 0.3), count = random_index(random, 2) * 3 * noise;
    const int onset = random_index(random, 2) * random_index(random, ROWS);
    for (int row = 0; row < ROWS; row++) {
        time[row] = row;
        values[row] = noise * random_normal(random) +
                      (row >= onset ? cos(rate * (row - onset)) * exp(decay * (onset - row)) : 0);
        values[row] = count > 0 ? count * rint(values[row] / count) : values[row];
    }
    return table;
}

static LoggedCells suspects_of(Arena *arena, const System *system, const Table *table) {
    const DataSource data = source_of(table);
    Records records;
    assert_true(records_read(arena, system, NULL, &data, &records, &(Error){0}));
    return outliers_suspect(arena, &records);
}

static void only_the_planted_ones_are_suspected(void **state) {
    const System *system = support_system(*state, "state x; rate x: -x");
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Random random = {seed};
        const Table *table = random_series(*state, &random);
        assert_int_equal(suspects_of(*state, system, table).count, 0);
        const int length = 1 + random_index(&random, 6), first = 1 + random_index(&random, ROWS - length - 1);
        for (int row = first; row < first + length; row++)
            table->columns[1].values[row] =
                (random_index(&random, 2) ? 1 : -1) * random_uniform(&random, 500, 1000);
        const LoggedCells found = suspects_of(*state, system, table);
        assert_int_equal(found.count, length);
        assert_int_equal(found.items[0].number, first + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(only_the_planted_ones_are_suspected)};
    return RUN_TESTS(tests);
}
