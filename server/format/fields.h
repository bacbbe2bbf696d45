/* Decodes JSON into structs from tables, so that each field's name, type and limits are written once:
 *
 *     static const Field LAYER[] = {
 *         {"width", read_int, AT(Layer, width), .min = 1, .max = 1024, .required = true},
 *         {"bias", read_number, ARRAY_AT(Layer, bias, bias_count, 1024)},
 *     };
 *
 * A field that is absent or null leaves its place alone, so the caller sets the defaults first. Strings point
 * into the JSON tree. */
#pragma once

#include <stddef.h>

#include "base/names.h"
#include "common/json_read.h"

typedef struct Field Field;

typedef struct {
    Arena *arena;
    const cJSON *json;
    const Field *field; /* whose limits apply */
    Error *error;
} Reading;

/* Decodes one value. Errors' paths start inside it. */
typedef bool FieldReader(Reading in, void *value);

typedef enum {
    FORM_SINGLE,
    FORM_ARRAY, /* a JSON array, into an array and its count */
    FORM_MAP,   /* a JSON object, into an array of {name, value} structs and its count */
} FieldForm;

struct Field {
    const char *name;
    FieldReader *read; /* of the value, or of each item; NULL accepts the field and leaves it to others */
    FieldForm form;
    size_t offset, count_offset, item_size;
    int max_items;
    bool required;
    double min, max; /* of a number, or of a string's bytes; no limit when both are 0 */
    Names choices;
};

#define AT(type, member) .offset = offsetof(type, member)
#define ITEMS_AT(type, member, count, most)                                                               \
    AT(type, member), .count_offset = offsetof(type, count), .item_size = sizeof(((type *)0)->member[0]), \
                      .max_items = (most)
#define ARRAY_AT(type, member, count, most) .form = FORM_ARRAY, ITEMS_AT(type, member, count, most)
#define MAP_AT(type, member, count, most) .form = FORM_MAP, ITEMS_AT(type, member, count, most)
#define CHOICES(array) .choices = {(array), sizeof *(array), COUNT_OF(array)}

typedef struct {
    const Field *items;
    int count;
} Fields;

#define FIELDS(array) ((Fields){(array), COUNT_OF(array)})

/* Reads an object, and refuses members that are not in the table. */
bool read_fields(Reading in, Fields fields, void *object);
/* Reads one member of an object, whatever else is in it. */
bool read_field(Reading in, const Field *field, void *object);
/* Reads a value that came as bare text, such as an option's. The error's path is empty. */
bool read_field_from_text(const Field *field, const char *text, void *object, Error *error);
/* Reads the member `field->name`, if present: an object keyed by `names`, which are each a `what`. The value
 * for names[i] goes to the i-th of `values`, which are `field->item_size` apart. */
bool read_by_name(Reading in, const Field *field, Names names, const char *what, void *values);
/* One list after the other, for read_by_name(). */
Names names_join(Arena *arena, Names first, Names second);
/* Reads an array by `field`'s reader and limits, into new memory. NULL on error. */
void *read_items(Reading in, const Field *field, int *count);

/* The same reading, moved to another value. */
Reading reading_at(Reading in, const cJSON *json);
/* Sets "expected <what>, not <the value's type>". Returns false. */
bool reading_expected(Reading in, const char *what);

FieldReader read_json;           /* const cJSON *, to be read later */
FieldReader read_bool;           /* bool */
FieldReader read_int;            /* int */
FieldReader read_uint64;         /* uint64_t, up to 2^53 */
FieldReader read_number;         /* double */
FieldReader read_number_or_null; /* double, NAN for null */
FieldReader read_not_negative;   /* double, 0 or more */
FieldReader read_positive;       /* double above 0 */
FieldReader read_text;           /* const char * */
FieldReader read_choice;         /* an enum, whose names are the field's choices */
