#include "api/dataset.h"

#include <string.h>

#include "api/review.h"
#include "bounds.h"
#include "common/json_write.h"
#include "format/heading.h"
#include "format/interpret.h"
#include "format/stamp_columns.h"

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
    {.name = "units"},
    {.name = "words"},
    {.name = "columns"},
    {.name = "rows"},
    {.name = "id"},
};

/* Each is an object with a text for some of the columns. */
static const struct {
    const char *name;
    size_t offset; /* in ColumnNotes */
    bool of_text, always_written;
} NOTES[] = {
    {"origins", offsetof(ColumnNotes, origin), false, true},
    {"not_numeric", offsetof(ColumnNotes, not_numeric), true, true},
    {"units", offsetof(ColumnNotes, unit), false, false},
    {"words", offsetof(ColumnNotes, word), false, false},
};

static const char **note_of(SheetColumn *column, int note) {
    return (const char **)((char *)&column->notes + NOTES[note].offset);
}

bool read_dataset(Reading in, void *value) {
    Dataset *dataset = value;
    *dataset = (Dataset){0};
    Sheet *sheet = &dataset->sheet;
    if (!(cJSON_IsObject(json_member(in.json, "data")) ? read_fields(in, FIELDS(DATASET), dataset)
                                                       : read_series(in, sheet)))
        return false;
    for (int note = 0; note < COUNT_OF(NOTES); note++) {
        const cJSON *texts = json_member(in.json, NOTES[note].name);
        for (SheetColumn *column = sheet->columns; column < sheet->columns + sheet->column_count; column++)
            if (NOTES[note].of_text == !column->values)
                *note_of(column, note) = cJSON_GetStringValue(json_member(texts, column->name));
    }
    return true;
}

static void write_notes(Text *out, const Sheet *sheet, int note) {
    bool wanted = NOTES[note].always_written;
    for (int i = 0; i < sheet->column_count; i++)
        wanted |= *note_of(&sheet->columns[i], note) != NULL;
    if (!wanted)
        return;
    json_begin_object(out, NOTES[note].name);
    for (SheetColumn *column = sheet->columns; column < sheet->columns + sheet->column_count; column++)
        if (*note_of(column, note))
            json_string(out, column->name, *note_of(column, note));
    json_end_object(out);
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
    for (int note = 0; note < COUNT_OF(NOTES); note++)
        write_notes(&out, sheet, note);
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

Column column_of_sheet(Arena *arena, const SheetColumn *column, int rows) {
    return (Column){column->name,
                    column->values ? column->values : sheet_number_labels(arena, column->cells, rows),
                    column->notes.not_numeric,
                    column->notes.origin != NULL,
                    column->values ? NULL : column->cells,
                    column->notes.word};
}

bool column_looks_like_time(const Column *column) {
    return !column->not_numeric && (column->stamps || heading_is_time(column->name));
}

static bool read_table(Reading in, void *value) {
    Dataset dataset;
    Sheet *sheet = &dataset.sheet;
    if (!read_dataset(in, &dataset))
        return false;
    for (int i = 0; i < sheet->column_count; i++) /* 0.1.0 stored dates apart from their times */
        column_recall_stamps(&sheet->columns[i], sheet->rows);
    if (!sheet_interpret(in.arena, sheet, NO_CONVENTIONS, in.error))
        return false;
    Column *columns = NEW(in.arena, Column, sheet->column_count);
    for (int i = 0; i < sheet->column_count; i++)
        columns[i] = column_of_sheet(in.arena, &sheet->columns[i], sheet->rows);
    *(Table *)value = (Table){columns, sheet->column_count, .rows = sheet->rows};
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
