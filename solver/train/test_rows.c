#include "train/test_rows.h"

#include "data/columns.h"
#include "data/reading.h"
#include "train/black_box.h"

static int given_rows(const Table *table) {
    return table->numbers ? table->given_rows : table->rows;
}

/* `held` is by the number of a row in this table. Returns how many it marked. */
static int mark_ends(Arena *arena, const Table *table, const Column *labels, double share, bool *held) {
    const RowKey *keys = column_group_rows(arena, labels, table->rows);
    int marked = 0;
    for (int first = 0, end = 0; first < table->rows; first = end) {
        while (end < table->rows && keys[end].key == keys[first].key)
            end++;
        for (int i = end - (int)(share * (end - first)); i < end; i++, marked++)
            held[table_row_number(table, keys[i].row)] = true;
    }
    return marked;
}

static Table without_held(Arena *arena, const Table *table, const bool *held) {
    int *rows = RESERVE(arena, int, table->rows), *numbers = RESERVE(arena, int, table->rows);
    Table kept = {COPY(arena, Column, table->columns, table->column_count), table->column_count,
                  .numbers = numbers, .given_rows = given_rows(table)};
    for (int row = 0; row < table->rows; row++)
        if (!held[table_row_number(table, row)]) {
            numbers[kept.rows] = table_row_number(table, row);
            rows[kept.rows++] = row;
        }
    for (Column *column = kept.columns; column < kept.columns + kept.column_count; column++) {
        const Column whole = *column;
        column->values = RESERVE(arena, double, kept.rows);
        column->labels = whole.labels ? RESERVE(arena, const char *, kept.rows) : NULL;
        for (int i = 0; i < kept.rows; i++)
            column->values[i] = whole.values[rows[i]];
        for (int i = 0; whole.labels && i < kept.rows; i++)
            column->labels[i] = whole.labels[rows[i]];
    }
    return kept;
}

bool test_split(Arena *arena, const System *system, const DataSource *data, double share, TestSplit *split,
                Error *error) {
    /* A mistake in the rows that are held back should not wait for the end of the training. */
    const ArenaMark mark = arena_mark(arena);
    if (!records_read(arena, system, NULL, data, &(Records){0}, error))
        return false;
    arena_rewind(arena, mark);

    const ColumnMatch *matches = columns_match(arena, system, data, error);
    size_t numbers = 1;
    for (int i = 0; i < data->table_count; i++)
        numbers += (size_t)given_rows(&data->tables[i]);
    Table *tables = NEW(arena, Table, data->table_count);
    bool *held = NEW(arena, bool, numbers);
    *split = (TestSplit){*data, held};
    split->kept.tables = tables;
    int marked = 0;
    for (int i = 0; i < data->table_count; held += given_rows(&data->tables[i++])) {
        marked += mark_ends(arena, &data->tables[i], matches[i].trajectory, share, held);
        tables[i] = without_held(arena, &data->tables[i], held);
    }
    return marked > 0 ||
           error_invalid(error, "test", "no trajectory is long enough to hold back a row at a share of %g",
                         share);
}

/* With the same controls, and those inputs and measurements that the data has. */
static bool baseline_request(Arena *arena, const TrainRequest *request, TrainRequest *linear) {
    const System *system = request->system;
    Records records;
    if (!records_read(arena, system, request->start_from, &request->data, &records, &(Error){0}))
        return false;
    const int controls = system->spec.control_count,
              inputs = records.forcing_count - system->delays.count - controls;
    const char **names = NEW(arena, const char *, inputs);
    for (int i = 0; i < inputs; i++)
        names[i] = records_forcing_name(&records, controls + i);
    const LogRoles roles = {system_controls(system), NAMES(records.channels, records.channel_count),
                            NAMES(names, inputs)};
    const System *bare = black_box_of_log(arena, roles, system->spec.discrete, &(Error){0});
    if (!bare)
        return false;
    const Network shape = black_box_shape(arena, bare, 1);
    *linear = (TrainRequest){black_box_system(arena, bare, COPY(arena, Network, &shape, 1), &(Error){0}),
                             request->data, MODEL_LINEAR, .free_order = true};
    return linear->system && train_validate(arena, linear, &(Error){0});
}

typedef struct {
    Arena *arena;
    const TrainRequest *request;
    const Monitor *monitor;
    PredictRequest prediction;
} BaselineFit;

static bool fit_baseline(void *context, Error *error) {
    BaselineFit *fit = context;
    TrainRequest linear;
    TrainResult *trained = NEW(fit->arena, TrainResult, 1);
    if (!baseline_request(fit->arena, fit->request, &linear) ||
        !train(fit->arena, &linear, fit->monitor, trained, error))
        return false;
    fit->prediction.system = black_box_system(fit->arena, linear.system, &trained->model.network, error);
    fit->prediction.model = &trained->model;
    return fit->prediction.system;
}

/* A model that has been trained is not to be lost for want of a baseline, whatever the cause. */
PredictRequest test_baseline(Arena *arena, const TrainRequest *request, const DataSource *data,
                             const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    BaselineFit fit = {arena, request, monitor, {.data = *data, .waits = true}};
    if (arena_try(arena, fit_baseline, &fit, &(Error){0}))
        return fit.prediction;
    arena_rewind(arena, mark);
    return (PredictRequest){0};
}

/* A measurement counts only if neither run took it for an outlier or a warm-up, so both are judged alike. */
static FreeFit score(Arena *arena, const Prediction *own, const Prediction *other, const bool *held) {
    const Records *records = &own->compared;
    const size_t width = (size_t)records->channel_count;
    double *errors = COPY(arena, double, own->errors, (width * records->rows));
    int rows = 0;
    for (int row = 0; row < records->rows; row++) {
        rows += held[records->numbers[row]];
        for (size_t at = row * width; at < (row + 1) * width; at++)
            if (!held[records->numbers[row]] || isnan(other->errors[at]))
                errors[at] = NAN;
    }
    FreeFit fit = free_fit_measure(arena, records, errors);
    fit.rows = rows;
    return fit;
}

bool test_run(Arena *arena, const PredictRequest *model, const PredictRequest *baseline, const bool *held,
              const Monitor *monitor, TestResult *result, Error *error) {
    *result = (TestResult){0};
    if (!predict(arena, model, monitor, &result->model, error))
        return false;
    const Records *records = &result->model.compared, *others = &result->baseline.compared;
    const bool beside = baseline->model &&
                        predict(arena, baseline, monitor, &result->baseline, &(Error){0}) &&
                        others->rows == records->rows && others->channel_count == records->channel_count;
    result->fit = score(arena, &result->model, beside ? &result->baseline : &result->model, held);
    if (beside)
        result->baseline_fit = score(arena, &result->baseline, &result->model, held);
    return true;
}

void test_dry_run(Arena *arena, const TrainRequest *request, const Model *model, const DataSource *data) {
    TrainRequest linear;
    if (baseline_request(arena, request, &linear))
        train_dry_run(arena, &linear);
    for (int run = 0; run < 2; run++)
        predict(arena, &(PredictRequest){request->system, model, .data = *data, .waits = true}, &OUT_OF_TIME,
                &(Prediction){0}, &(Error){0});
}
