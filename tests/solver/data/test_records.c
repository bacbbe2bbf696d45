#include "data/reading.h"
#include "data/records.h"
#include "learning.h"

static const char SYSTEM[] = "state level; state T; control u; input feed=2; output flow: 2*level;"
                             "rate level: u + feed; rate T: -T";

static Records read_well(Arena *arena, const char *system, DataSource data) {
    Records records;
    Error error;
    if (!records_read(arena, support_system(arena, system), NULL, &data, &records, &error))
        fail_msg("%s: %s", error.path, error.message);
    return records;
}

static void names_match_exactly_then_by_alias_or_case(void **state) {
    DataSource data = source_of(written_table(*state, "T,Time,U,Meter,note;300,0,1,4,9;301,2,1,5,9"));
    data.aliases = &(struct ColumnAlias){"flow", "Meter"};
    data.alias_count = 1;
    const Records records = read_well(*state, SYSTEM, data);
    assert_close(records.time[1], 2, 0);
    assert_int_equal(records.channel_count, 2);
    assert_string_equal(records.channels[0].name, "T");
    assert_string_equal(records.channels[1].name, "flow");
    assert_close(records_measured(&records, 1)[1], 5, 0);
    assert_int_equal(records.forcing_count, 1);
    assert_int_equal(records.hidden_count, 1);
    assert_string_equal(records.hidden[0], "level");
    assert_int_equal(records.ignored_count, 1);
    assert_string_equal(records.ignored[0], "note");
}

static void interleaved_runs_are_gathered_and_controls_hold(void **state) {
    const Table tables[] = {
        *written_table(*state, "trajectory,t,u,level;7,0,1,1;3,0,5,2;7,1,,;3,1,6,4;7,1,2,5"),
        *written_table(*state, "t,u,feed,T;0,8,9,300")};
    const Records records = read_well(*state, SYSTEM, (DataSource){.tables = tables, .table_count = 2});
    assert_int_equal(records.run_count, 3);
    assert_int_equal(records.runs[0].end, 3);
    assert_int_equal(records.hidden_count, 0);
    const double forcing[] = {1, 2, 1, 2, 2, 2, 5, 2, 6, 2, 8, 9};
    assert_memory_equal(records.forcing, forcing, sizeof forcing);
    assert_int_equal(records_measured_count(&records, 1, false), 0);
}

static void a_discrete_system_needs_no_time(void **state) {
    const Records records =
        read_well(*state, "discrete; state x; rate x: x/2", source_of(written_table(*state, "x;4;2;1")));
    assert_close(records.time[2], 2, 0);
}

static void expect_refusal(Arena *arena, const char *system, DataSource data, const char *path,
                           const char *words) {
    Records records;
    Error error;
    assert_false(records_read(arena, support_system(arena, system), NULL, &data, &records, &error));
    assert_contains(error.message, words);
    assert_string_equal(error.path, path);
}

static void wrong_data_is_refused_with_its_row_and_cause(void **state) {
    static const char *const CASES[][2] = {
        {"u,level;1,1", "no column for the time"},
        {"t,level;0,1", "no column for the control 'u'"},
        {"t,u,levle;0,1,1", "{\"level\": \"levle\"}"},
        {"t,u,level", "no rows"},
        {"t,u,level;0,1,1;,1,1", "row 2 has no value for 't'"},
        {"t,u,level;0,,1;1,,1", "starts at row 1 has no value for 'u'"},
        {"t,u,level;0,1,1;2,1,1;1,1,1", "back from 2 to 1 at row 3"},
        {"t,u,level;0,1,1;0,1,2;1,1,3;1,1,4", "repeat a time"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        expect_refusal(*state, SYSTEM, source_of(written_table(*state, CASES[i][0])), "/dataset",
                       CASES[i][1]);
    expect_refusal(*state, "discrete; state x; rate x: x", source_of(written_table(*state, "t,x;0,1;0.5,1")),
                   "/dataset", "whole numbers");

    const Table *table = written_table(*state, "t,u,level;0,1,1");
    DataSource data = {table, 1, &(struct ColumnAlias){"level", "lvel"}, .alias_count = 1};
    expect_refusal(*state, SYSTEM, data, "/columns/level", "did you mean 'level'");
    table->columns[1].not_numeric = "line 7 has 'n.a.', not a number";
    expect_refusal(*state, SYSTEM, source_of(table), "/dataset", "'u', line 7");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(names_match_exactly_then_by_alias_or_case),
        ARENA_TEST(interleaved_runs_are_gathered_and_controls_hold),
        ARENA_TEST(a_discrete_system_needs_no_time),
        ARENA_TEST(wrong_data_is_refused_with_its_row_and_cause),
    };
    return RUN_TESTS(tests);
}
