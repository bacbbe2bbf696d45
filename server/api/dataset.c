#include "api/dataset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/review.h"
#include "bounds.h"
#include "common/json_write.h"

/* A number among strings becomes a string too. */
static bool read_cell(Reading in, void *value) {
    if (cJSON_IsString(in.json))
        return read_text(in, value);
    if (!cJSON_IsNumber(in.json) && !cJSON_IsNull(in.json))
        return reading_expected(in, "a number, a string or null");
    *(const char **)value =
        cJSON_IsNull(in.json) ? "" : arena_printf(in.arena, "%.17g", in.json->valuedouble);
    return true;
}

static bool has_strings(const cJSON *array) {
    for (const cJSON *item = array->child; item; item = item->next)
        if (item->type == cJSON_String)
            return true;
    return false;
}

static bool read_column(Reading in, SheetColumn *column, int rows) {
    static const Field NUMBERS = {"a column", read_number_or_null, .item_size = sizeof(double),
                                  .max_items = MAX_CELLS};
    static const Field CELLS = {"a column", read_cell, .item_size = sizeof(char *), .max_items = MAX_CELLS};
    int count = 0;
    if (has_strings(in.json) ? !(column->cells = read_items(in, &CELLS, &count))
                             : !(column->values = read_items(in, &NUMBERS, &count)))
        return false;
    return count == rows ||
           error_set(in.error, ERROR_INVALID,
                     "this column has %d items but the first has %d; fill gaps with null", count, rows);
}

static bool read_series(Reading in, void *value) {
    Sheet *sheet = value;
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "an object with an array per column");
    const cJSON *first = in.json->child;
    *sheet = (Sheet){.column_count = cJSON_GetArraySize(in.json), .rows = cJSON_GetArraySize(first)};
    if ((!first || cJSON_IsArray(first)) && !sheet_check_size(sheet->column_count, sheet->rows, in.error))
        return false;
    SheetColumn *column = sheet->columns = NEW(in.arena, SheetColumn, sheet->column_count);
    for (const cJSON *series = first; series; series = series->next, column++) {
        column->name = series->string;
        if (!read_column(reading_at(in, series), column, sheet->rows))
            return error_in_field(in.error, column->name);
    }
    return true;
}

static const Field DATASET[] = {
    {"name", read_text, AT(Dataset, name), .max = MAX_LABEL_BYTES},
    {"description", read_text, AT(Dataset, description), .max = MAX_DESCRIPTION_BYTES},
    {"data", read_series, AT(Dataset, sheet)},
    {.name = "origins"},
    {.name = "not_numeric"},
    {.name = "columns"},
    {.name = "rows"},
    {.name = "id"},
};

static const char *note_on(const cJSON *notes, const SheetColumn *column) {
    return cJSON_GetStringValue(json_member(notes, column->name));
}

bool read_dataset(Reading in, void *value) {
    Dataset *dataset = value;
    *dataset = (Dataset){0};
    Sheet *sheet = &dataset->sheet;
    if (!(cJSON_IsObject(json_member(in.json, "data")) ? read_fields(in, FIELDS(DATASET), dataset)
                                                       : read_series(in, sheet)))
        return false;
    const cJSON *origins = json_member(in.json, "origins"), *faults = json_member(in.json, "not_numeric");
    for (int i = 0; i < sheet->column_count; i++) {
        SheetColumn *column = &sheet->columns[i];
        if (column->values)
            column->origin = note_on(origins, column);
        else
            column->not_numeric = note_on(faults, column);
    }
    return true;
}

static const char *write_summary(Arena *arena, const Dataset *dataset) {
    const Sheet *sheet = &dataset->sheet;
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    if (dataset->name)
        json_string(&out, "name", dataset->name);
    if (dataset->description)
        json_string(&out, "description", dataset->description);
    json_integer(&out, "rows", sheet->rows);
    json_strings(&out, "columns", NAMES(sheet->columns, sheet->column_count));
    json_begin_object(&out, "origins");
    for (int i = 0; i < sheet->column_count; i++)
        if (sheet->columns[i].origin)
            json_string(&out, sheet->columns[i].name, sheet->columns[i].origin);
    json_end_object(&out);
    json_begin_object(&out, "not_numeric");
    for (int i = 0; i < sheet->column_count; i++)
        if (sheet->columns[i].not_numeric)
            json_string(&out, sheet->columns[i].name, sheet->columns[i].not_numeric);
    json_end_object(&out);
    json_end_object(&out);
    return text_string(&out);
}

NewDocument dataset_prepare(Arena *arena, const Dataset *dataset) {
    const Sheet *sheet = &dataset->sheet;
    const char *summary = write_summary(arena, dataset);
    Text out = {.arena = arena};
    text_reserve(&out, 2 * strlen(summary) + (size_t)sheet->rows * sheet->column_count * JSON_NUMBER_BYTES);
    json_begin_object(&out, NULL);
    json_merge(&out, summary);
    json_begin_object(&out, "data");
    for (const SheetColumn *column = sheet->columns; column < sheet->columns + sheet->column_count; column++)
        if (column->values)
            json_numbers(&out, column->name, column->values, sheet->rows);
        else
            json_strings(&out, column->name, NAMES(column->cells, sheet->rows));
    json_end_object(&out);
    json_end_object(&out);
    return (NewDocument){DOCUMENT_DATASET, new_id(arena, "data"), text_string(&out), summary};
}

static int compare_rows(const void *a, const void *b, void *cells) {
    const int first = *(const int *)a, second = *(const int *)b;
    const int order = strcmp(((const char **)cells)[first], ((const char **)cells)[second]);
    return order ? order : first - second;
}

/* Gives each cell the number of the first row with the same text. */
static double *number_labels(Arena *arena, const char **cells, int rows) {
    int *sorted = RESERVE(arena, int, rows);
    for (int row = 0; row < rows; row++)
        sorted[row] = row;
    qsort_r(sorted, (size_t)rows, sizeof *sorted, compare_rows, cells);
    double *values = RESERVE(arena, double, rows);
    for (int i = 0; i < rows; i++) {
        const int row = sorted[i];
        const bool repeated = i > 0 && strcmp(cells[row], cells[sorted[i - 1]]) == 0;
        values[row] = !*cells[row] ? NAN : repeated ? values[sorted[i - 1]] : (double)row;
    }
    return values;
}

static bool read_table(Reading in, void *value) {
    Dataset dataset;
    if (!read_dataset(in, &dataset) ||
        !sheet_interpret(in.arena, &dataset.sheet, (Conventions){CONVENTION_UNKNOWN, CONVENTION_UNKNOWN},
                         in.error))
        return false;
    const Sheet *sheet = &dataset.sheet;
    Column *columns = NEW(in.arena, Column, sheet->column_count);
    for (int i = 0; i < sheet->column_count; i++) {
        const SheetColumn *column = &sheet->columns[i];
        columns[i] =
            (Column){column->name,
                     column->values ? column->values : number_labels(in.arena, column->cells, sheet->rows),
                     column->not_numeric, column->origin != NULL};
    }
    *(Table *)value = (Table){columns, sheet->column_count, sheet->rows};
    return true;
}

static bool read_tables(Reading in, const Library *library, DataSource *source) {
    const bool many = cJSON_IsArray(in.json);
    source->table_count = many ? cJSON_GetArraySize(in.json) : 1;
    if (source->table_count < 1 || source->table_count > MAX_DATASETS_PER_REQUEST)
        return error_set(in.error, ERROR_INVALID, "name from 1 to %d data sets", MAX_DATASETS_PER_REQUEST);
    Table *tables = NEW(in.arena, Table, source->table_count);
    source->tables = tables;
    const cJSON *item = many ? in.json->child : in.json;
    for (int i = 0; i < source->table_count; i++, item = item->next)
        if (!library_read(reading_at(in, item), library, DOCUMENT_DATASET, read_table, &tables[i]))
            return many && error_in_item(in.error, i);
    return true;
}

bool read_data_source(Reading request, const Library *library, DataSource *source) {
    static const Field COLUMNS = {"columns", read_text,
                                  MAP_AT(DataSource, aliases, alias_count, MAX_COLUMNS)};
    static const Field HOLD = {"hold", read_requested_holds, AT(DataSource, holds)};
    if (!read_tables(reading_at(request, json_member(request.json, "dataset")), library, source))
        return error_in_field(request.error, "dataset");
    return read_field(request, &COLUMNS, source) && read_field(request, &HOLD, source);
}
