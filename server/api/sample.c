/* The sample request and its result. */
#include "experiment/sample.h"

#include "api/dataset.h"
#include "api/design.h"
#include "api/scenario.h"
#include "api/task.h"
#include "common/json_write.h"

enum { DEFAULT_TRAJECTORIES = 10 }; /* a round number, which the schema states */

static const Field SAMPLE[] = {
    SCENARIO_FIELDS,
    {.name = "times"},
    {"trajectories", read_int, AT(SampleRequest, trajectories), .min = 1, .max = MAX_TRAJECTORIES},
    {"strategy", read_choice, AT(SampleRequest, excitation.strategy), CHOICES(STRATEGY_NAMES)},
    {.name = "controls"},
    {"spread", read_number, AT(SampleRequest, excitation.spread), .max = MAX_SPREAD},
    {"smoothing", read_number, AT(SampleRequest, excitation.smoothing), .max = MAX_SMOOTHING},
    {"start_spread", read_number, AT(SampleRequest, start_spread), .max = MAX_SPREAD},
    {"noise", read_number, AT(SampleRequest, noise), .max = 1},
    {"seed", read_uint64, AT(SampleRequest, seed)},
    TASK_FIELDS,
};

static bool decode(Reading in, const Library *library, void *decoded) {
    SampleRequest *request = decoded;
    request->trajectories = DEFAULT_TRAJECTORIES;
    request->excitation =
        (Excitation){.strategy = json_member(in.json, "controls") ? STRATEGY_AROUND : STRATEGY_RANDOM_WALK,
                     .spread = DEFAULT_SPREAD};
    if (!read_fields(in, FIELDS(SAMPLE), request) || !read_scenario(in, library, &request->scenario) ||
        !read_times(in, false, &request->scenario))
        return false;
    const Names controls = system_controls(request->scenario.system);
    Signal *centre = NEW(in.arena, Signal, controls.count);
    request->excitation.centre = centre;
    return read_signals(in, "controls", controls, "control", centre);
}

static bool validate(Arena *arena, const void *request, Error *error) {
    (void)arena;
    return sample_validate(request, error);
}

static Footprint footprint(const void *request) {
    Footprint footprint = sample_footprint(request);
    footprint.besides +=
        STORED_COPIES * footprint.numbers * JSON_NUMBER_BYTES; /* they go in the data set, not the result */
    footprint.numbers = 0;
    return footprint;
}

static bool run(Arena *arena, const void *request, const Monitor *monitor, Outcome *outcome, Error *error) {
    Sample runs;
    if (!sample(arena, request, monitor, &runs, error))
        return false;
    const Table *table = &runs.table;
    SheetColumn *columns = NEW(arena, SheetColumn, table->column_count);
    for (int i = 0; i < table->column_count; i++)
        columns[i] = (SheetColumn){.name = table->columns[i].name, .values = table->columns[i].values};
    const Dataset dataset = {
        .sheet = {.columns = columns, .column_count = table->column_count, .rows = table->rows}};
    outcome->product = dataset_prepare(arena, &dataset);
    json_string(&outcome->result, "dataset", outcome->product.id);
    write_guesses(&outcome->result, &((const SampleRequest *)request)->scenario, "sampling");
    json_integer(&outcome->result, "rows", table->rows);
    json_integer(&outcome->result, "cut_short", runs.cut_short);
    return true;
}

const TaskType SAMPLE_TASK = {"sample", sizeof(SampleRequest), decode, validate, footprint, .run = run};
