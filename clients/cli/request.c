#include "request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/json_write.h"
#include "files.h"

cJSON *request_start(Session *session, const char *file) {
    cJSON *request = file ? read_json_file(session, file) : cJSON_CreateObject();
    if (!request || cJSON_IsObject(request))
        return request;
    session_fail(session, STATUS_USAGE, "%s must hold a JSON object", file);
    return NULL;
}

static cJSON *put(cJSON *object, const char *name, cJSON *value) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddItemToObject(object, name, value);
    return value;
}

/* An array's item is found by its `name`, as states and controls have, or else by its index. */
static cJSON *find_item(const cJSON *array, const char *key) {
    cJSON *named = item_named(array, key);
    if (named)
        return named;
    char *end;
    const long index = strtol(key, &end, 10);
    return !*end && index < cJSON_GetArraySize(array) ? cJSON_GetArrayItem(array, (int)index) : NULL;
}

bool request_set(Session *session, cJSON *request, const char *path, cJSON *value) {
    if (!value)
        return false;
    cJSON *parent = request;
    char *rest = arena_printf(session->arena, "%s", path);
    for (const char *start = rest, *key; (key = strsep(&rest, "."));) {
        const int parent_length = (int)(key - start) - 1;
        if (!*key)
            return session_fail(session, STATUS_USAGE, "'%s' is not a field; write one as in initial.x=1",
                                path);
        if (cJSON_IsObject(parent)) {
            cJSON *child = cJSON_GetObjectItemCaseSensitive(parent, key);
            parent = !rest                           ? put(parent, key, value)
                     : !child || cJSON_IsNull(child) ? put(parent, key, cJSON_CreateObject())
                                                     : child;
            continue;
        }
        cJSON *item = cJSON_IsArray(parent) ? find_item(parent, key) : NULL;
        if (!item)
            return session_fail(session, STATUS_USAGE, "cannot set %s: '%.*s' %s", path, parent_length, path,
                                cJSON_IsArray(parent) ? "has no such item"
                                                      : "is a single value, with no fields");
        if (!rest)
            cJSON_ReplaceItemViaPointer(parent, item, value);
        parent = item;
    }
    return true;
}

/* @FILE, a number, JSON, or else the text itself. */
static cJSON *read_value(Session *session, const char *field, const char *text) {
    if (*text == '@')
        return read_json_file(session, text + 1);
    char *end;
    const double number = strtod(text, &end);
    if (*text && !*end && isfinite(number))
        return cJSON_CreateNumber(number);
    const bool is_json = (*text && strchr("{[\"", *text)) || strcmp(text, "true") == 0 ||
                         strcmp(text, "false") == 0 || strcmp(text, "null") == 0;
    return is_json ? parse_json(session, field, text, strlen(text)) : cJSON_CreateString(text);
}

bool request_set_field(Session *session, cJSON *request, Assignment field) {
    return request_set(session, request, field.name, read_value(session, field.name, field.value));
}

bool request_set_fields(Session *session, cJSON *request) {
    for (int i = 0; i < session->arguments.fields.count; i++)
        if (!request_set_field(session, request, session->arguments.fields.items[i]))
            return false;
    return true;
}

bool request_set_names(Session *session, cJSON *request, const char *field, const char *names) {
    cJSON *list = cJSON_CreateArray();
    for (char *rest = arena_printf(session->arena, "%s", names), *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        if (*name)
            cJSON_AddItemToArray(list, cJSON_CreateString(name));
    }
    return request_set(session, request, field, list);
}

static cJSON *read_pairs(Session *session, const char *option, const char *pairs) {
    cJSON *object = cJSON_CreateObject();
    for (char *rest = arena_printf(session->arena, "%s", pairs), *pair; (pair = strsep(&rest, ","));) {
        char *equals = strrchr(pair, '=');
        if (!equals) {
            session_fail(session, STATUS_USAGE, "--%s takes NAME=VALUE pairs, and '%s' is none", option,
                         pair);
            return NULL;
        }
        *equals = 0;
        cJSON *value = read_value(session, option, equals + 1);
        if (!value)
            return NULL;
        put(object, pair + strspn(pair, " "), value);
    }
    return object;
}

bool request_set_pairs(Session *session, cJSON *request, const char *field, const char *pairs) {
    return request_set(session, request, field, read_pairs(session, field, pairs));
}

cJSON *option_numbers(Session *session, OptionId id) {
    const char *text = option(session, id);
    cJSON *pairs = text ? read_pairs(session, option_name(id), text) : cJSON_CreateObject(), *pair;
    cJSON_ArrayForEach (pair, pairs)
        if (!cJSON_IsNumber(pair)) {
            session_fail(session, STATUS_USAGE, "--%s needs a number for '%s'", option_name(id),
                         pair->string);
            return NULL;
        }
    return pairs;
}

const char *request_text(Session *session, const cJSON *request) {
    Text text = {.arena = session->arena};
    json_tree(&text, NULL, request);
    return text_string(&text);
}
