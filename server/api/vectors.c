#include "api/vectors.h"

#include <math.h>

#include "base/capacity.h"
#include "base/rows.h"
#include "common/json_write.h"

double *unstated(Arena *arena, int count) {
    double *values = RESERVE(arena, double, count);
    row_fill(values, count, NAN);
    return values;
}

bool read_vector_by_name(Reading in, const Field *field, Names names, const char *what, double **values) {
    if (!json_member(in.json, field->name))
        return true;
    *values = unstated(in.arena, names.count);
    return read_by_name(in, field, names, what, *values);
}

bool read_name_list(Reading in, Names names, const char *what, bool **listed) {
    const Field list = {what, read_choice, .item_size = sizeof(int),
                        .max_items = MAX_STATES + MAX_CONTROLS + MAX_PARAMETERS, .choices = names};
    int count;
    const int *indices = read_items(in, &list, &count);
    if (!indices)
        return false;
    *listed = NEW(in.arena, bool, names.count);
    for (int i = 0; i < count; i++)
        (*listed)[indices[i]] = true;
    return true;
}

void write_vector_by_name(Text *out, const char *name, Names names, const double *values) {
    json_begin_object(out, name);
    for (int i = 0; i < names.count; i++)
        if (!isnan(values[i]))
            json_number(out, names_at(names, i), values[i]);
    json_end_object(out);
}
