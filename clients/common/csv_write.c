#include "common/csv_write.h"

#include <csv.h>
#include <string.h>

#include "common/digits.h"

static void write_text(Text *out, const char *text) {
    if (*text && strchr("=+-@\t\r", *text)) /* a spreadsheet would run it as a formula */
        text = arena_printf(out->arena, "'%s", text);
    const size_t size = strlen(text), most = 2 * size + 2;
    if (strpbrk(text, "\",;\t\r\n #"))
        out->size += csv_write(text_reserve(out, most), most, text, size);
    else
        text_append(out, text, size);
}

static void write_cell(Text *out, const cJSON *cell) {
    if (cJSON_IsString(cell)) {
        write_text(out, cell->valuestring);
    } else if (cJSON_IsNumber(cell)) {
        char *start = text_reserve(out, MAX_DIGITS);
        out->size += (size_t)(digits_write(start, cell->valuedouble) - start);
    }
}

static void end_cell(Text *out, int column, int count) {
    text_add(out, column + 1 < count ? "," : "\r\n");
}

void csv_write_header(Text *out, const CsvColumn *columns, int count) {
    for (int i = 0; i < count; i++) {
        write_text(out, columns[i].name);
        end_cell(out, i, count);
    }
}

void csv_write_rows(Text *out, CsvColumn *columns, int count) {
    for (bool more = true; more;) {
        more = false;
        for (int i = 0; i < count; i++) {
            CsvColumn *column = &columns[i];
            if (column->cell)
                write_cell(out, column->cell);
            end_cell(out, i, count);
            if (column->cell && !column->constant) {
                column->cell = column->cell->next;
                more |= column->cell != NULL;
            }
        }
    }
}
