#include "api/table.h"

#include "base/capacity.h"
#include "common/json_write.h"

typedef struct {
    double *knots;
    int count;
} AxisDocument;

typedef struct {
    TableSpec spec;
    AxisDocument *axes;
    const cJSON *values, *periodic;
} TableDocument;

static const char *const INTERPOLATION_NAMES[] = {"cubic", "linear", "zero"};

static bool read_axis(Reading in, void *value) {
    static const Field KNOTS = {"axes", read_number, ARRAY_AT(AxisDocument, knots, count, MAX_TABLE_VALUES)};
    AxisDocument *axis = value;
    if (!cJSON_IsArray(in.json))
        return reading_expected(in, "a list of knots (even one axis is written [[0, 1, 2]])");
    return (axis->knots = read_items(in, &KNOTS, &axis->count)) != NULL;
}

/* The values along one axis and all later ones. `next` moves past them. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are axes
static bool read_values(Reading in, const TableSpec *spec, int axis, double **next) {
    if (axis == spec->dimensions)
        return read_number(in, (*next)++);
    if (!cJSON_IsArray(in.json))
        return reading_expected(
            in, arena_printf(in.arena, "a list with an item for each knot of axes[%d]", axis));
    int index = 0;
    for (const cJSON *item = in.json->child; item; item = item->next, index++)
        if (index < spec->counts[axis] && !read_values(reading_at(in, item), spec, axis + 1, next))
            return error_in_item(in.error, index);
    return index == spec->counts[axis] ||
           error_set(in.error, ERROR_INVALID, "this list has %d items, but axes[%d] has %d knots", index,
                     axis, spec->counts[axis]);
}

static bool read_periodic(Reading in, TableSpec *spec) {
    const bool each = cJSON_IsArray(in.json);
    if (each ? cJSON_GetArraySize(in.json) != spec->dimensions : !cJSON_IsBool(in.json))
        return error_set(in.error, ERROR_INVALID, "write true or false, or a list of one for each axis");
    for (int a = 0; a < spec->dimensions; a++)
        if (!read_bool(each ? reading_at(in, cJSON_GetArrayItem(in.json, a)) : in, &spec->periodic[a]))
            return error_in_item(in.error, a);
    return true;
}

static bool read_any_table(Reading in, bool with_range, void *value) {
    static const Field TABLE[] = {
        {"axes", read_axis, ARRAY_AT(TableDocument, axes, spec.dimensions, MAX_TABLE_AXES), .required = true},
        {"values", read_json, AT(TableDocument, values), .required = true},
        {"interpolation", read_choice, AT(TableDocument, spec.interpolation), CHOICES(INTERPOLATION_NAMES)},
        {"periodic", read_json, AT(TableDocument, periodic)},
        {.name = "data_min"},
        {.name = "data_max"},
    };
    TableDocument document = {0};
    TableSpec *spec = &document.spec;
    if (!read_fields(in, (Fields){TABLE, COUNT_OF(TABLE) - (with_range ? 0 : 2)}, &document))
        return false;
    if (spec->dimensions == 0)
        return error_invalid(in.error, "axes", "a table has from 1 to %d axes", MAX_TABLE_AXES);
    double size = 1;
    for (int a = 0; a < spec->dimensions; a++) {
        spec->knots[a] = document.axes[a].knots;
        size *= spec->counts[a] = document.axes[a].count;
    }
    if (size > MAX_TABLE_VALUES) {
        error_set(in.error, ERROR_TOO_LARGE, "the axes make a grid of %.0f points, and the limit is %d", size,
                  MAX_TABLE_VALUES);
        return error_in_field(in.error, "axes");
    }
    if (document.periodic && !read_periodic(reading_at(in, document.periodic), spec))
        return error_in_field(in.error, "periodic");
    double *next = RESERVE(in.arena, double, (size_t)size);
    spec->values = next;
    if (!read_values(reading_at(in, document.values), spec, 0, &next))
        return error_in_field(in.error, "values");
    return (*(const LookupTable **)value = table_build(in.arena, spec, in.error)) != NULL;
}

bool read_lookup_table(Reading in, void *value) {
    return read_any_table(in, false, value);
}

bool read_table_with_range(Reading in, void *value) {
    return read_any_table(in, true, value);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as there are axes
void write_on_grid(Text *out, const char *name, const double *values, const int *counts, int axes) {
    if (axes == 1) {
        json_numbers(out, name, values, *counts);
        return;
    }
    size_t stride = 1;
    for (int a = 1; a < axes; a++)
        stride *= (size_t)counts[a];
    json_begin_array(out, name);
    for (int i = 0; i < *counts; i++)
        write_on_grid(out, NULL, values + i * stride, counts + 1, axes - 1);
    json_end_array(out);
}

void write_table_members(Text *out, const TableSpec *spec) {
    json_begin_array(out, "axes");
    for (int a = 0; a < spec->dimensions; a++)
        json_numbers(out, NULL, spec->knots[a], spec->counts[a]);
    json_end_array(out);
    write_on_grid(out, "values", spec->values, spec->counts, spec->dimensions);
    json_string(out, "interpolation", INTERPOLATION_NAMES[spec->interpolation]);
    json_begin_array(out, "periodic");
    for (int a = 0; a < spec->dimensions; a++)
        json_bool(out, NULL, spec->periodic[a]);
    json_end_array(out);
}
