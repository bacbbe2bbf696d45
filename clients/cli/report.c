#include "report.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "common/csv_export.h"
#include "common/json_scan.h"
#include "fit_summary.h"
#include "table.h"
#include "terminal.h"

enum { LINE_WIDTH = 100, INDENT = 2 };

static bool is_container(const cJSON *value) {
    return cJSON_IsArray(value) || cJSON_IsObject(value);
}

/* A single value, a list of names, or an object of single values. */
static bool fits_a_line(const cJSON *value) {
    for (const cJSON *item = value->child; item; item = item->next)
        if (cJSON_IsArray(value) ? !cJSON_IsString(item) : is_container(item))
            return false;
    return is_container(value) ? value->child != NULL : !cJSON_IsNull(value);
}

static const char *describe_node(Arena *arena, const cJSON *result, int end) {
    const cJSON *outputs = json_member(result, "outputs");
    const char *states = describe(arena, values_at(json_member(result, "states"), end));
    return outputs ? arena_printf(arena, "%s; %s", describe(arena, values_at(outputs, end)), states) : states;
}

/* The start is worth a line, since a plan chooses it for a state that has no `initial`. */
static void add_ends(TextTable *table, const cJSON *result) {
    table_add_line(table, "start", describe_node(table->arena, result, 0));
    table_add_line(table, "end", describe_node(table->arena, result, 1));
}

static const char *describe_margin(Arena *arena, const cJSON *margin) {
    const char *kind = text_of(margin, "kind"), *limit = text_of(margin, "limit");
    const cJSON *scenario = json_member(margin, "scenario");
    return arena_printf(arena, "%s: %s at t = %s%s%s",
                        strstr(kind, "constraint") ? limit : arena_printf(arena, "%s of %s", kind, limit),
                        describe(arena, cJSON_GetObjectItemCaseSensitive(margin, "margin")),
                        describe(arena, json_member(margin, "time")), scenario ? " in scenario " : "",
                        describe(arena, scenario));
}

static const char *describe_scenarios(Arena *arena, const cJSON *list) {
    double least = INFINITY, most = -INFINITY;
    for (const cJSON *item = list->child; item; item = item->next) {
        least = lesser(cJSON_GetNumberValue(json_member(item, "cost")), least);
        most = greater(cJSON_GetNumberValue(json_member(item, "cost")), most);
    }
    return arena_printf(arena, "%d, which cost from %.6g to %.6g", cJSON_GetArraySize(list), least, most);
}

static const char *describe_phase(Arena *arena, const cJSON *phase) {
    return arena_printf(arena, "%s: %s to %s", text_of(phase, "name"),
                        describe(arena, cJSON_GetObjectItemCaseSensitive(phase, "start")),
                        describe(arena, cJSON_GetObjectItemCaseSensitive(phase, "end")));
}

/* A line for each, under one label. */
static void add_items(TextTable *table, const cJSON *list, const char *(*words)(Arena *, const cJSON *)) {
    for (const cJSON *item = list->child; item; item = item->next)
        table_add_line(table, item == list->child ? list->string : "", words(table->arena, item));
}

void print_summary(Session *session, const cJSON *object) {
    TextTable table = {session->arena, .columns = 2};
    for (const cJSON *member = object->child; member; member = member->next) {
        if (strcmp(member->string, "step_statuses") == 0) /* a series, which `statuses` sums up */
            continue;
        if (fit_summary_add(&table, object, member))
            continue;
        if (strcmp(member->string, "warnings") == 0)
            add_items(&table, member, describe);
        else if (strcmp(member->string, "margins") == 0 || strcmp(member->string, "gave_way") == 0)
            add_items(&table, member, describe_margin);
        else if (strcmp(member->string, "phases") == 0)
            add_items(&table, member, describe_phase);
        else if (strcmp(member->string, "scenarios") == 0 && json_member(object, "states"))
            table_add_line(&table, member->string, describe_scenarios(session->arena, member));
        else if (fits_a_line(member))
            table_add_line(&table, member->string, describe(session->arena, member));
        else if (strcmp(member->string, "states") == 0)
            add_ends(&table, object);
    }
    if (!table.cells.count)
        puts("This result has only series, which --json prints.");
    table_print(&table);
}

void print_json(Session *session, const char *json) {
    print_data(session->arena, json, (size_t)(json_scan_past(json) - json));
}

/* Takes the daemon's JSON, which has no spaces. A container gets a line per item if it is too long for one,
 * unless it is a row of numbers. */
static const char *lay_out(Text *out, const char *json, int indent) {
    const char *end = json_scan_past(json);
    const bool breaks = *json == '{' || (*json == '[' && json[1] && strchr("\"[{", json[1]));
    if (!breaks || (indent && indent + (end - json) <= LINE_WIDTH)) {
        text_append(out, json, (size_t)(end - json));
        return end;
    }
    const char *at = json;
    while (at < end - 1 && at[1] != '}') { /* at an opening bracket or a comma */
        text_add(out, arena_printf(out->arena, "%c\n%*s", *at++, indent + INDENT, ""));
        if (*json == '{') {
            at = lay_out(out, at, indent + INDENT);
            at += *at == ':';
            text_add(out, ": ");
        }
        at = lay_out(out, at, indent + INDENT);
    }
    text_add(out, at == json ? "{}" : arena_printf(out->arena, "\n%*s%c", indent, "", end[-1]));
    return end;
}

const char *laid_out(Arena *arena, const char *json) {
    Text out = {.arena = arena};
    lay_out(&out, json, 0);
    return text_string(&out);
}

bool report_id(Session *session, const char *reply) {
    const cJSON *summary = outline(session, reply);
    if (summary && option(session, OPTION_JSON))
        print_json(session, reply);
    else if (summary)
        puts(printable(session->arena, text_of(summary, "id")));
    return summary;
}

/* Made here, since the daemon's CSV would not say whether the plan failed, or give its warnings. */
static bool print_csv(Session *session, const char *result) {
    Text csv = {.arena = session->arena};
    const cJSON *whole = cJSON_Parse(result), *warnings = json_member(whole, "warnings");
    if (!export_result(&csv, whole, &session->error))
        return false;
    for (const cJSON *warning = warnings ? warnings->child : NULL; warning; warning = warning->next)
        fprintf(stderr, "costate: warning: %s\n",
                printable(session->arena, describe(session->arena, warning)));
    print_data(session->arena, csv.bytes, csv.size);
    return true;
}

/* How far a closed loop's controls went, and its outputs, or its states if it has none. */
static cJSON *ranges_of(Arena *arena, const char *result) {
    const char *const groups[] = {json_scan_member(result, "outputs") ? "outputs" : "states", "controls"};
    cJSON *ranges = cJSON_CreateObject();
    for (int i = 0; i < COUNT_OF(groups); i++) {
        const cJSON *group = cJSON_Parse(json_scan_member(result, groups[i])), *series;
        cJSON_ArrayForEach (series, group) {
            double least = INFINITY, most = -INFINITY;
            for (const cJSON *value = series->child; value; value = value->next) {
                least = fmin(least, cJSON_GetNumberValue(value));
                most = fmax(most, cJSON_GetNumberValue(value));
            }
            cJSON_AddStringToObject(ranges, series->string, arena_printf(arena, "%.6g to %.6g", least, most));
        }
    }
    return ranges;
}

/* A fit's lists of numbers are no series, so they are not abridged. Its model goes first. */
static const cJSON *outline_result(Session *session, const char *result) {
    static const char *const WHOLE[] = {"outliers",  "parameters", "standard_errors",
                                        "functions", "axes",       "values"};
    cJSON *summary = (cJSON *)outline(session, result);
    for (int i = 0; summary && i < COUNT_OF(WHOLE); i++)
        if (json_member(summary, WHOLE[i]))
            cJSON_ReplaceItemInObjectCaseSensitive(summary, WHOLE[i],
                                                   cJSON_Parse(json_scan_member(result, WHOLE[i])));
    if (json_member(summary, "statuses"))
        cJSON_AddItemToObject(summary, "range", ranges_of(session->arena, result));
    if (cJSON_IsString(json_member(summary, "model")))
        cJSON_InsertItemInArray(summary, 0, cJSON_DetachItemFromObjectCaseSensitive(summary, "model"));
    return summary;
}

bool report_result(Session *session, const char *type, const char *result) {
    const cJSON *summary = outline_result(session, result);
    if (!summary)
        return false;
    const bool summarised = !option(session, OPTION_JSON) && !option(session, OPTION_CSV);
    if (summarised)
        print_summary(session, summary);
    else if (option(session, OPTION_JSON))
        print_json(session, result);
    else if (!print_csv(session, result))
        return false;

    const char *status = text_of(summary, "status");
    if (strcmp(type, "simulate") == 0 && !summarised && json_member(summary, "reason"))
        fprintf(stderr, "costate: warning: the simulation is %s: %s\n", printable(session->arena, status),
                printable(session->arena, text_of(summary, "reason")));
    const bool is_plan = strcmp(type, "plan") == 0 || strcmp(type, "step") == 0;
    if (is_plan ? strcmp(status, "optimal") == 0 || strcmp(status, "approximate") == 0 ||
                      strcmp(status, "finished") == 0
                : strcmp(type, "train") != 0 ||
                      !json_member(summary, "reason")) /* a poor fit, cut short or not */
        return true;
    return session_fail(session, STATUS_UNSOLVED, "the %s's status is %s%s%s", is_plan ? type : "training",
                        status, summarised ? "" : ": ", summarised ? "" : text_of(summary, "reason"));
}
