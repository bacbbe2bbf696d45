#include "api/variants.h"

#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"

/* One of a sweep's arrays, and its value in the current combination. */
typedef struct {
    const cJSON *values, *current;
} SweepAxis;

typedef LIST(SweepAxis) SweepAxes;

static const char *text_of(Arena *arena, const cJSON *json) {
    Text out = {.arena = arena};
    json_tree(&out, NULL, json);
    return text_string(&out);
}

static bool read_object(Reading in, void *value) {
    return cJSON_IsObject(in.json) ? read_json(in, value) : reading_expected(in, "an object");
}

static bool read_case(Reading in, void *value) {
    const cJSON *patch = NULL;
    if (!read_object(in, &patch))
        return false;
    *(const char **)value = text_of(in.arena, patch);
    return true;
}

static bool find_axes(Reading in, SweepAxes *axes, int *combinations) {
    if (cJSON_IsObject(in.json)) {
        for (const cJSON *member = in.json->child; member; member = member->next)
            if (!find_axes(reading_at(in, member), axes, combinations))
                return error_in_field(in.error, member->string);
        return true;
    }
    if (!cJSON_IsArray(in.json))
        return reading_expected(in, "an array of the values to try");
    const int count = cJSON_GetArraySize(in.json);
    if (count == 0)
        return error_set(in.error, ERROR_INVALID, "the array is empty; give it a value");
    if (count > MAX_BATCH_JOBS / *combinations)
        return error_set(in.error, ERROR_TOO_LARGE, "the sweep has more than %d combinations; split it",
                         MAX_BATCH_JOBS);
    *combinations *= count;
    *PUSH(in.arena, *axes) = (SweepAxis){in.json, in.json->child};
    return true;
}

/* Returns the axis after those that it used. */
static const SweepAxis *write_combination(Text *out, const char *name, const cJSON *sweep,
                                          const SweepAxis *axis) {
    if (cJSON_IsArray(sweep)) {
        json_tree(out, name, axis->current);
        return axis + 1;
    }
    json_begin_object(out, name);
    for (const cJSON *member = sweep->child; member; member = member->next)
        axis = write_combination(out, member->string, member, axis);
    json_end_object(out);
    return axis;
}

/* The last axis changes fastest. */
static void next_combination(SweepAxes axes) {
    for (int i = axes.count - 1; i >= 0; i--) {
        SweepAxis *axis = &axes.items[i];
        axis->current = axis->current->next ? axis->current->next : axis->values->child;
        if (axis->current != axis->values->child)
            return;
    }
}

static bool read_sweep(Reading in, void *value) {
    Variants *variants = value;
    SweepAxes axes = {RESERVE(in.arena, SweepAxis, 1), .capacity = 1};
    variants->count = 1;
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "an object, with an array of values for each field to vary");
    if (!find_axes(in, &axes, &variants->count))
        return false;
    variants->patches = RESERVE(in.arena, const char *, variants->count);
    for (int i = 0; i < variants->count; i++, next_combination(axes)) {
        Text out = {.arena = in.arena};
        write_combination(&out, NULL, in.json, axes.items);
        variants->patches[i] = text_string(&out);
    }
    return true;
}

bool read_variants(Reading in, Variants *variants) {
    static const Field BATCH[] = {
        {"request", read_object, AT(Variants, request.json), .required = true},
        {"sweep", read_sweep, .offset = 0},
        {"cases", read_case, ARRAY_AT(Variants, patches, count, MAX_BATCH_JOBS)},
    };
    *variants = (Variants){0};
    if (!read_fields(in, FIELDS(BATCH), variants))
        return false;
    if (!variants->count || (json_member(in.json, "sweep") && json_member(in.json, "cases")))
        return error_invalid(in.error, "cases", "a batch needs either a sweep or some cases");
    variants->request.text = text_of(in.arena, variants->request.json);
    return true;
}

static cJSON **add_member(Arena *arena, cJSON **end, char *name, const cJSON *value) {
    cJSON *member = *end = COPY(arena, cJSON, value, 1);
    member->string = name;
    member->next = member->prev = NULL;
    return &member->next;
}

const cJSON *variant_apply(Arena *arena, const cJSON *request, const cJSON *variant) {
    if (!cJSON_IsObject(request) || !cJSON_IsObject(variant))
        return variant;
    if (cJSON_GetArraySize(request) > MAX_DEFINITIONS || cJSON_GetArraySize(variant) > MAX_DEFINITIONS)
        arena_raise(arena, ERROR_TOO_LARGE, "an object that varies may have %d members", MAX_DEFINITIONS);
    cJSON *merged = NEW(arena, cJSON, 1), **end = &merged->child;
    merged->type = cJSON_Object;
    for (const cJSON *member = request->child; member; member = member->next) {
        const cJSON *change = cJSON_GetObjectItemCaseSensitive(variant, member->string);
        end = add_member(arena, end, member->string, change ? variant_apply(arena, member, change) : member);
    }
    for (const cJSON *change = variant->child; change; change = change->next)
        if (!cJSON_GetObjectItemCaseSensitive(request, change->string))
            end = add_member(arena, end, change->string, change);
    return merged;
}
