/* Data sets: uploaded as CSV or JSON, stored, uploaded again from each download, and used. */
#include <assert.h>
#include <math.h>
#include <string.h>

#include "api/dataset.h"
#include "common/csv_export.h"
#include "exercise.h"
#include "format/csv_read.h"
#include "format/interpret.h"
#include "parse/parse.h"
#include "target.h"

/* An input may begin with '?' and a digit for each of the query's options, which is 0 to leave that out. */
static Conventions take_options(const char **text, size_t *size) {
    enum { LENGTH = 4 };
    if (*size < LENGTH || **text != '?')
        return NO_CONVENTIONS;
    const unsigned char *digits = (const unsigned char *)*text + 1;
    const int choices[] = {DECIMAL_MARK_COUNT, DATES_NUMBERS + 1, CLOCK_FORM_COUNT};
    int chosen[COUNT_OF(choices)];
    for (int i = 0; i < COUNT_OF(choices); i++) {
        const int digit = digits[i] % 16 % (choices[i] + 1);
        chosen[i] = digit ? digit - 1 : CONVENTION_UNKNOWN;
    }
    *text += LENGTH;
    *size -= LENGTH;
    return (Conventions){chosen[0], chosen[1], chosen[2]};
}

/* As a user answers a refusal: by naming an encoding, and then the conventions. */
static bool upload(Arena *arena, const char *text, size_t size, Dataset *dataset, Error *error) {
    const Conventions stated = take_options(&text, &size);
    static const char *const CHARSETS[] = {"windows-1252", "UTF-16", "Shift_JIS", "TSCII", "ISO-2022-JP"};
    *dataset = (Dataset){0};
    Sheet *sheet = &dataset->sheet;
    if (*text == '{') {
        const cJSON *json = json_parse(arena, text, size, error);
        if (!json || !read_dataset((Reading){arena, json, .error = error}, dataset))
            return false;
    } else if (!csv_read(arena, text, size, "UTF-8", sheet, error)) {
        assert_explained(error);
        if (!csv_read(arena, text, size, CHARSETS[size % COUNT_OF(CHARSETS)], sheet, error))
            return false;
    }
    if (sheet_interpret(arena, sheet, stated, error))
        return true;
    assert_explained(error);
    return sheet_interpret(arena, sheet, (Conventions){size % 2, size / 2 % 5, size / 10 % 2}, error);
}

static void check_json_download(Arena *arena, const char *stored) {
    Dataset again;
    const bool accepted = upload(arena, stored, strlen(stored), &again, &(Error){0});
    assert(accepted && strcmp(dataset_prepare(arena, &again).text, stored) == 0);
}

/* Two or more columns of numbers without gaps, named as variables are. */
static bool is_plain(const Sheet *sheet) {
    for (const SheetColumn *column = sheet->columns; column < sheet->columns + sheet->column_count;
         column++) {
        if (!column->values || !parse_is_name(column->name) || cell_is_missing(column->name))
            return false;
        for (int row = 0; row < sheet->rows; row++)
            if (isnan(column->values[row]))
                return false;
    }
    return sheet->column_count > 1;
}

static void check_csv_download(Arena *arena, const Sheet *sheet, const char *stored) {
    Text csv = {.arena = arena};
    export_dataset(&csv, parse_own(arena, stored));
    if (!is_plain(sheet))
        return;
    Sheet again;
    Error error;
    const bool accepted =
        csv_read(arena, text_string(&csv), csv.size, "UTF-8", &again, &error) &&
        sheet_interpret(arena, &again, (Conventions){CONVENTION_UNKNOWN, DATES_NUMBERS, CONVENTION_UNKNOWN},
                        &error);
    assert(accepted && again.column_count == sheet->column_count && again.rows == sheet->rows);
    for (int i = 0; i < sheet->column_count; i++)
        assert(again.columns[i].values && memcmp(again.columns[i].values, sheet->columns[i].values,
                                                 (size_t)sheet->rows * sizeof(double)) == 0);
}

bool fuzz_target(Arena *arena, const char *text, size_t size, Error *error) {
    static const char PREDICT[] =
        "{\"type\": \"predict\", \"dataset\": %s, \"system\": {\"states\": [{\"name\": \"x\"}], "
        "\"controls\": [{\"name\": \"u\"}], \"dynamics\": {\"x\": \"u\"}}}";
    Dataset dataset;
    if (!upload(arena, text, size, &dataset, error))
        return false;
    const NewDocument stored = dataset_prepare(arena, &dataset);
    parse_own(arena, stored.summary);
    check_json_download(arena, stored.text);
    check_csv_download(arena, &dataset.sheet, stored.text);
    return exercise(
        (Reading){arena, parse_own(arena, arena_printf(arena, PREDICT, stored.text)), .error = error});
}
