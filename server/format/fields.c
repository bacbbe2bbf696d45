#include "format/fields.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

Reading reading_at(Reading in, const cJSON *json) {
    in.json = json;
    return in;
}

bool reading_expected(Reading in, const char *what) {
    return error_set(in.error, ERROR_INVALID, "expected %s, not %s", what, json_type_name(in.json));
}

bool read_json(Reading in, void *value) {
    *(const cJSON **)value = in.json;
    return true;
}

bool read_bool(Reading in, void *value) {
    *(bool *)value = cJSON_IsTrue(in.json);
    return cJSON_IsBool(in.json) || reading_expected(in, "true or false");
}

bool read_number(Reading in, void *value) {
    if (in.json->type != cJSON_Number)
        return reading_expected(in, "a number");
    const double number = in.json->valuedouble, min = in.field->min, max = in.field->max;
    *(double *)value = number;
    return min == max || (min <= number && number <= max) ||
           error_set(in.error, number > max ? ERROR_TOO_LARGE : ERROR_INVALID,
                     "%s must be from %.16g to %.16g, not %.16g", in.field->name, min, max, number);
}

bool read_number_or_null(Reading in, void *value) {
    *(double *)value = NAN;
    return in.json->type == cJSON_NULL || read_number(in, value);
}

bool read_not_negative(Reading in, void *value) {
    return read_number(in, value) &&
           (in.json->valuedouble >= 0 || error_set(in.error, ERROR_INVALID, "%s must be 0 or more, not %g",
                                                   in.field->name, in.json->valuedouble));
}

bool read_positive(Reading in, void *value) {
    return read_number(in, value) &&
           (in.json->valuedouble > 0 || error_set(in.error, ERROR_INVALID, "%s must be above 0, not %g",
                                                  in.field->name, in.json->valuedouble));
}

static bool read_whole(Reading in, double *number) {
    return read_number(in, number) &&
           (*number == floor(*number) ||
            error_set(in.error, ERROR_INVALID, "%s must be a whole number, not %.16g", in.field->name,
                      *number));
}

bool read_int(Reading in, void *value) {
    double number = 0;
    *(int *)value = in.json->valueint; /* saturates */
    return read_whole(in, &number);
}

bool read_uint64(Reading in, void *value) {
    in.field = &(Field){.name = in.field->name, .max = 0x1p53};
    double number = 0;
    if (!read_whole(in, &number))
        return false;
    *(uint64_t *)value = (uint64_t)number;
    return true;
}

bool read_text(Reading in, void *value) {
    if (!cJSON_IsString(in.json))
        return reading_expected(in, "a string");
    *(const char **)value = in.json->valuestring;
    return in.field->max == 0 || (double)strlen(in.json->valuestring) <= in.field->max ||
           error_set(in.error, ERROR_TOO_LARGE, "%s is longer than %.0f bytes; shorten it", in.field->name,
                     in.field->max);
}

bool read_choice(Reading in, void *value) {
    if (!cJSON_IsString(in.json))
        return reading_expected(in, "a string");
    const int index = names_require(in.field->choices, in.json->valuestring, in.field->name, in.error);
    *(int *)value = index;
    return index >= 0;
}

void *read_items(Reading in, const Field *field, int *count) {
    const bool named = field->form == FORM_MAP;
    if (!(named ? cJSON_IsObject(in.json) : cJSON_IsArray(in.json))) {
        reading_expected(in, named ? "an object keyed by name" : "an array");
        return NULL;
    }
    *count = cJSON_GetArraySize(in.json);
    if (*count > field->max_items) {
        error_set(in.error, ERROR_TOO_LARGE, "%s has %d items, and the limit is %d", field->name, *count,
                  field->max_items);
        return NULL;
    }
    char *items = arena_alloc(in.arena, (size_t)*count, field->item_size);
    in.field = field;
    int index = 0;
    for (const cJSON *item = in.json->child; item; item = item->next, index++) {
        void *place = items + (size_t)index * field->item_size;
        if (named) {
            const char **name = place;
            *name = item->string;
            place = name + 1;
        }
        if (!field->read(reading_at(in, item), place)) {
            named ? error_in_field(in.error, item->string) : error_in_item(in.error, index);
            return NULL;
        }
    }
    return items;
}

static bool read_value(Reading in, const Field *field, char *object) {
    in.field = field;
    if (field->form == FORM_SINGLE)
        return field->read(in, object + field->offset);
    void *items = read_items(in, field, (int *)(object + field->count_offset));
    memcpy(object + field->offset, &items, sizeof items);
    return items != NULL;
}

bool read_field(Reading in, const Field *field, void *object) {
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "an object");
    const cJSON *member = json_member(in.json, field->name);
    if (!member)
        return !field->required ||
               error_invalid(in.error, field->name, "'%s' is missing; add it", field->name);
    return !field->read || read_value(reading_at(in, member), field, object) ||
           error_in_field(in.error, field->name);
}

bool read_fields(Reading in, Fields fields, void *object) {
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "an object");
    for (const cJSON *member = in.json->child; member; member = member->next)
        if (names_require(NAMES(fields.items, fields.count), member->string, "field", in.error) < 0)
            return error_in_field(in.error, member->string);
    for (int i = 0; i < fields.count; i++)
        if (!read_field(in, &fields.items[i], object))
            return false;
    return true;
}

bool read_field_from_text(const Field *field, const char *text, void *object, Error *error) {
    cJSON json = {.type = cJSON_String, .valuestring = (char *)text};
    if (field->read != read_text && field->read != read_choice) {
        char *end;
        const double number = strtod(text, &end);
        if (end == text || *end || !isfinite(number))
            return error_set(error, ERROR_INVALID, "%s must be a number, not '%.64s'", field->name, text);
        json.type = cJSON_Number;
        cJSON_SetNumberHelper(&json, number);
    }
    return field->read((Reading){NULL, &json, field, error}, (char *)object + field->offset);
}

bool read_by_name(Reading in, const Field *field, Names names, const char *what, void *values) {
    in.json = json_member(in.json, field->name);
    in.field = field;
    if (!in.json)
        return true;
    if (!cJSON_IsObject(in.json)) {
        reading_expected(in, "an object keyed by name");
        return error_in_field(in.error, field->name);
    }
    for (const cJSON *member = in.json->child; member; member = member->next) {
        const int index = names_require(names, member->string, what, in.error);
        if (index < 0 ||
            !field->read(reading_at(in, member), (char *)values + (size_t)index * field->item_size)) {
            error_in_field(in.error, member->string);
            return error_in_field(in.error, field->name);
        }
    }
    return true;
}

Names names_join(Arena *arena, Names first, Names second) {
    const int count = first.count + second.count;
    const char **names = RESERVE(arena, const char *, count);
    for (int i = 0; i < count; i++)
        names[i] = i < first.count ? names_at(first, i) : names_at(second, i - first.count);
    return NAMES(names, count);
}
