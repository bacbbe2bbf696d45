#include "fit_summary.h"

#include <string.h>

#include "base/names.h"
#include "common/text.h"
#include "tree.h"

enum { MOST_ROWS = 12, MOST_LINES = 5 }; /* of a list; --json has them all */

static const char *describe_estimate(Arena *arena, const cJSON *value, const cJSON *error) {
    return error && error->valuedouble > 0
               ? arena_printf(arena, "%s ± %.2g", describe(arena, value), error->valuedouble)
               : describe(arena, value);
}

static void add_estimates(TextTable *table, const cJSON *result, const cJSON *parameters) {
    const char *label = "parameters";
    for (const cJSON *value = parameters->child; value; value = value->next, label = "") {
        const cJSON *error = json_member(json_member(result, "standard_errors"), value->string);
        if (!cJSON_IsArray(value)) {
            table_add_line(table, label,
                           arena_printf(table->arena, "%s %s", value->string,
                                        describe_estimate(table->arena, value, error)));
            continue;
        }
        error = error ? error->child : NULL;
        int number = 1;
        for (const cJSON *own = value->child; own;
             own = own->next, error = error ? error->next : NULL, label = "")
            table_add_line(table, label,
                           arena_printf(table->arena, "%s[%d] %s", value->string, number++,
                                        describe_estimate(table->arena, own, error)));
    }
}

static const char *percent(Arena *arena, const cJSON *value) {
    return cJSON_IsNumber(value) ? arena_printf(arena, "%.4g%%", value->valuedouble) : "-";
}

static void add_percents(TextTable *table, const char *label, const cJSON *scores, const char *where) {
    Arena *arena = table->arena;
    const cJSON *fit = json_member(scores, "fit_percent");
    for (const cJSON *value = fit ? fit->child : NULL; value; value = value->next, label = "") {
        const cJSON *baseline = json_member(json_member(scores, "baseline"), value->string);
        table_add_line(table, label,
                       arena_printf(arena, "%s %s%s%s", value->string, percent(arena, value), where,
                                    baseline ? arena_printf(arena, " (the best linear model: %s)",
                                                            percent(arena, baseline))
                                             : ""));
    }
}

static void add_fit(TextTable *table, const cJSON *result, const cJSON *fit) {
    const cJSON *test = json_member(result, "test");
    add_percents(table, fit->string, result, "");
    add_percents(table, "test", test,
                 arena_printf(table->arena, " on %s rows held back",
                              describe(table->arena, json_member(test, "rows"))));
}

/* These are the names that goals and steps go by. */
static void add_columns(TextTable *table, const cJSON *result, const cJSON *columns) {
    (void)result;
    for (const cJSON *column = columns->child; column; column = column->next)
        table_add_line(
            table, column == columns->child ? columns->string : "",
            arena_printf(table->arena, "%s is '%s'", column->string, describe(table->arena, column)));
}

static void add_outliers(TextTable *table, const cJSON *result, const cJSON *rows) {
    (void)result;
    const int count = cJSON_GetArraySize(rows);
    Text text = {.arena = table->arena};
    text_add(&text, count == 1 ? "row" : "rows");
    int shown = 0;
    for (const cJSON *row = rows->child; row && shown < MOST_ROWS; row = row->next)
        text_add(&text, arena_printf(table->arena, "%s %d", shown++ ? "," : "", row->valueint));
    if (count > shown)
        text_add(&text, arena_printf(table->arena, " and %d more", count - shown));
    if (count > 0)
        table_add_line(table, rows->string, text_string(&text));
}

static const char *describe_gap(Arena *arena, const cJSON *gap) {
    return arena_printf(
        arena, "%s at row %s, after a gap of %s",
        strcmp(text_of(gap, "kind"), "pause") == 0 ? "the run goes on" : "another sitting begins",
        describe(arena, json_member(gap, "row")), describe(arena, json_member(gap, "duration")));
}

static void add_first_lines(TextTable *table, const cJSON *list,
                            const char *(*words)(Arena *, const cJSON *)) {
    int shown = 0;
    for (const cJSON *item = list->child; item && shown < MOST_LINES; item = item->next)
        table_add_line(table, shown++ ? "" : list->string, words(table->arena, item));
    if (cJSON_GetArraySize(list) > shown)
        table_add_line(table, "",
                       arena_printf(table->arena, "and %d more", cJSON_GetArraySize(list) - shown));
}

static void add_gaps(TextTable *table, const cJSON *result, const cJSON *gaps) {
    (void)result;
    add_first_lines(table, gaps, describe_gap);
}

/* A black box's states mean nothing to the user. */
static void add_starts(TextTable *table, const cJSON *result, const cJSON *starts) {
    if (json_member(result, "parameters") && cJSON_IsArray(starts))
        add_first_lines(table, starts, describe);
}

static void add_verdict(TextTable *table, const cJSON *result, const cJSON *report) {
    (void)result;
    table_add_line(table, "residuals", text_of(report, "verdict"));
}

/* At a few points from end to end; with several arguments, along the grid's diagonal. */
static void add_curve(TextTable *table, const char *label, const char *name, const cJSON *curve) {
    Arena *arena = table->arena;
    const cJSON *axes = json_member(curve, "axes");
    int points = 1;
    for (const cJSON *axis = axes ? axes->child : NULL; axis; axis = axis->next)
        points = cJSON_GetArraySize(axis) > points ? cJSON_GetArraySize(axis) : points;
    points = points > MOST_ROWS ? MOST_LINES : points;
    for (int i = 0; axes && i < points; i++, label = "") {
        const cJSON *value = json_member(curve, "values"), *error = json_member(curve, "standard_errors");
        const char *call = name;
        for (const cJSON *axis = axes->child; axis; axis = axis->next) {
            const int at = points > 1 ? i * (cJSON_GetArraySize(axis) - 1) / (points - 1) : 0;
            call = arena_printf(arena, "%s%s%.4g", call, axis == axes->child ? "(" : ", ",
                                cJSON_GetNumberValue(cJSON_GetArrayItem(axis, at)));
            value = cJSON_GetArrayItem(value, at);
            error = cJSON_GetArrayItem(error, at);
        }
        if (value)
            table_add_line(table, label,
                           arena_printf(arena, "%s) = %s", call, describe_estimate(arena, value, error)));
    }
}

/* False unless the member is a training's functions, or a part of a curve. */
static bool add_curves(TextTable *table, const cJSON *result, const cJSON *member) {
    if (json_member(result, "axes") && json_member(result, "values")) {
        if (strcmp(member->string, "values") == 0)
            add_curve(table, "values", "f", result);
        return true;
    }
    if (strcmp(member->string, "functions") != 0 || !json_member(result, "status"))
        return false;
    for (const cJSON *curve = member->child; curve; curve = curve->next)
        add_curve(table, curve == member->child ? "functions" : "", curve->string, curve);
    return true;
}

bool fit_summary_add(TextTable *table, const cJSON *result, const cJSON *member) {
    static const struct {
        const char *name;
        void (*add)(TextTable *table, const cJSON *result, const cJSON *member); /* NULL: with another */
    } LINES[] = {{"parameters", add_estimates}, {"standard_errors", NULL},
                 {"fit_percent", add_fit},      {"baseline", NULL},
                 {"outliers", add_outliers},    {"gaps", add_gaps},
                 {"starts", add_starts},        {"report", add_verdict},
                 {"columns", add_columns}};
    const int line =
        json_member(result, "rmse") ? names_find(NAMES(LINES, COUNT_OF(LINES)), member->string) : -1;
    if (line >= 0 && LINES[line].add)
        LINES[line].add(table, result, member);
    return line >= 0 || add_curves(table, result, member);
}
