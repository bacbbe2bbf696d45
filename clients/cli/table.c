#include "table.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "common/text.h"
#include "terminal.h"

enum { GAP = 2 };
static const double LARGEST_COUNT = 1e9; /* whole numbers below it fit an int, and are printed in full */

void table_add(TextTable *table, const char *text) {
    const char *cell = printable(table->arena, text);
    *PUSH(table->arena, table->cells) = cell;
}

void table_add_line(TextTable *table, const char *label, const char *text) {
    table_add(table, label);
    table_add(table, text);
}

void table_print(const TextTable *table) {
    int *widths = NEW(table->arena, int, table->columns);
    for (int i = 0; i < table->cells.count; i++)
        widths[i % table->columns] =
            max_int(widths[i % table->columns], printed_width(table->cells.items[i]));
    for (int i = 0, padding = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        if (*cell) { /* so that no line ends in spaces */
            printf("%*s%s", padding, "", cell);
            padding = 0;
        }
        padding += widths[i % table->columns] + GAP - printed_width(cell);
        if ((i + 1) % table->columns == 0) {
            putchar('\n');
            padding = 0;
        }
    }
}

const char *describe(Arena *arena, const cJSON *value) {
    if (!value)
        return "";
    if (cJSON_IsString(value))
        return value->valuestring;
    if (cJSON_IsNumber(value))
        return fabs(value->valuedouble) < LARGEST_COUNT && value->valuedouble == value->valueint
                   ? arena_printf(arena, "%d", value->valueint)
                   : arena_printf(arena, "%.6g", value->valuedouble);
    if (cJSON_IsBool(value))
        return cJSON_IsTrue(value) ? "yes" : "no";
    if (cJSON_IsNull(value))
        return "-";
    Text text = {.arena = arena};
    for (const cJSON *item = value->child; item; item = item->next) {
        if (item->string)
            text_add(&text, arena_printf(arena, "%s ", item->string));
        text_add(&text, describe(arena, item));
        text_add(&text, item->next ? ", " : "");
    }
    return text_string(&text);
}
