#include "common/csv_export.h"

#include "common/csv_write.h"
#include "common/json_read.h"

typedef LIST(CsvColumn) CsvColumns;

static void add_series(Arena *arena, CsvColumns *columns, const cJSON *group) {
    for (const cJSON *series = group ? group->child : NULL; series; series = series->next)
        *PUSH(arena, *columns) = (CsvColumn){series->string, .cell = series->child};
}

/* A closed loop's estimates bear the names of its variables, so they get an ending that no name can have. */
static void add_renamed(Arena *arena, CsvColumns *columns, const cJSON *group, const char *ending) {
    const int first = columns->count;
    add_series(arena, columns, group);
    for (int i = first; i < columns->count; i++)
        columns->items[i].name = arena_printf(arena, "%s.%s", columns->items[i].name, ending);
}

/* Such as x.model.low. */
static void add_bands(Arena *arena, CsvColumns *columns, const cJSON *bands) {
    for (const cJSON *band = bands ? bands->child : NULL; band; band = band->next)
        for (const cJSON *series = band->child; series; series = series->next)
            for (const cJSON *edge = series->child; edge; edge = edge->next)
                *PUSH(arena, *columns) =
                    (CsvColumn){arena_printf(arena, "%s.%s.%s", series->string, band->string, edge->string),
                                .cell = edge->child};
}

/* `label` may be NULL. */
static void write_run(Text *out, const cJSON *time, const cJSON *run, const cJSON *label) {
    CsvColumns columns = {0};
    if (label)
        *PUSH(out->arena, columns) = (CsvColumn){"trajectory", label, .constant = true};
    *PUSH(out->arena, columns) = (CsvColumn){"t", .cell = time->child};
    add_series(out->arena, &columns, json_member(run, "states"));
    add_series(out->arena, &columns, json_member(run, "outputs"));
    add_series(out->arena, &columns, json_member(run, "controls"));
    add_renamed(out->arena, &columns, json_member(run, "estimates"), "estimate");
    add_renamed(out->arena, &columns, json_member(run, "disturbances"), "disturbance");
    add_bands(out->arena, &columns, json_member(run, "bands"));
    const cJSON *statuses = json_member(run, "step_statuses");
    if (statuses)
        *PUSH(out->arena, columns) = (CsvColumn){"step.status", .cell = statuses->child};
    if (out->size == 0)
        csv_write_header(out, columns.items, columns.count);
    csv_write_rows(out, columns.items, columns.count);
}

static bool has_midpoints(const cJSON *run) {
    const cJSON *controls = json_member(run, "controls");
    return controls && cJSON_GetArraySize(controls->child) > cJSON_GetArraySize(json_member(run, "time"));
}

bool export_result(Text *out, const cJSON *result, Error *error) {
    const cJSON *time = json_member(result, "time"),
                *runs = json_member(result, time ? "scenarios" : "trajectories");
    if (has_midpoints(result))
        return error_set(error, ERROR_INVALID,
                         "a quadratic hold has controls between the rows; ask for this result as JSON");
    if (runs) {
        cJSON place = {.type = cJSON_Number};
        for (const cJSON *run = runs->child; run; run = run->next) {
            const cJSON *label = json_member(run, "label");
            write_run(out, time ? time : json_member(run, "time"), run, label ? label : &place);
            place.valuedouble++;
        }
    } else if (time) {
        write_run(out, time, result, NULL);
    } else {
        return error_set(error, ERROR_INVALID, "this result is not a table; ask for it as JSON");
    }
    return true;
}

void export_dataset(Text *out, const cJSON *dataset) {
    CsvColumns columns = {0};
    add_series(out->arena, &columns, json_member(dataset, "data"));
    csv_write_header(out, columns.items, columns.count);
    csv_write_rows(out, columns.items, columns.count);
}
