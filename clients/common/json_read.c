#include "common/json_read.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "common/text.h"

static const char BLANKS[] = " \t\r\n";

/* cJSON's allocation hooks take no context. */
static _Thread_local Arena *parsing_arena;

static void *allocate(size_t size) {
    return arena_reserve(parsing_arena, size, 1);
}

static void leave_to_arena(void *memory) {
    (void)memory;
}

void json_start(void) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate, leave_to_arena});
}

void json_allocate_in(Arena *arena) {
    parsing_arena = arena;
}

static bool refuse_at(const char *text, const char *place, const char *cause, Error *error) {
    const size_t offset = (size_t)(place - text);
    const char *newline = memrchr(text, '\n', offset);
    return error_set(error, ERROR_INVALID, "not valid JSON: %s at line %d, column %td", cause,
                     line_at(text, offset), newline ? place - newline : place - text + 1);
}

/* cJSON passes bad UTF-8 through, and cuts a string short at a NUL or a bad \u escape. */
static bool check_characters(const char *text, size_t size, Error *error) {
    const size_t valid = utf8_valid_length(text, size), length = strlen(text);
    if (valid < size)
        return refuse_at(text, text + valid, "a byte that is not UTF-8", error);
    if (length < size)
        return refuse_at(text, text + length, "a NUL byte", error);
    for (const char *escape = strchr(text, '\\'); escape && escape[1]; escape = strchr(escape + 2, '\\')) {
        if (escape[1] != 'u')
            continue;
        if (strncmp(escape + 2, "0000", 4) == 0)
            return refuse_at(text, escape, "\\u0000, which no string may hold,", error);
        if (strspn(escape + 2, "0123456789abcdefABCDEF") < 4)
            return refuse_at(text, escape, "\\u without four hexadecimal digits", error);
    }
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool check_names_differ(Arena *arena, const cJSON *object, Error *error) {
    const char **names = RESERVE(arena, const char *, cJSON_GetArraySize(object));
    size_t count = 0;
    for (const cJSON *member = object->child; member; member = member->next)
        names[count++] = member->string;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            return error_invalid(error, names[i], "'%.64s' is given twice; keep one", names[i]);
    return true;
}

/* cJSON bounds the depth of the recursion. */
static bool check_tree(Arena *arena, const cJSON *json, Error *error) {
    if (json->type == cJSON_Number)
        return isfinite(json->valuedouble) ||
               error_set(error, ERROR_INVALID, "this number is too large for a double; keep it below 1e308");
    if (cJSON_IsObject(json) && !check_names_differ(arena, json, error))
        return false;
    int index = 0;
    for (const cJSON *item = json->child; item; item = item->next, index++)
        if (!check_tree(arena, item, error))
            return item->string ? error_in_field(error, item->string) : error_in_item(error, index);
    return true;
}

/* Whether the last byte before `place`, blanks aside, is one of `marks`. */
static bool follows(const char *text, const char *place, const char *marks) {
    while (place > text && strchr(BLANKS, place[-1]))
        place--;
    return place > text && strchr(marks, place[-1]);
}

/* cJSON says only where it stopped, which is a byte too far where it wanted a member's name. */
static bool explain_syntax(const char *text, const char *stop, Error *error) {
    static const struct {
        const char *start, *cause;
    } HABITS[] = {{"NaN", "NaN, which JSON lacks (write null),"},
                  {"Infinity", "Infinity, which JSON lacks (write null),"},
                  {"-Infinity", "-Infinity, which JSON lacks (write null),"},
                  {"/", "a comment"},
                  {"#", "a comment"},
                  {"'", "a single quote, where JSON has double ones,"},
                  {"```", "a code fence"}};
    const bool overshot = stop > text && follows(text, stop - 1, "{,");
    for (const char *place = stop - overshot; place <= stop; place++) {
        if ((*place == ']' || *place == '}') && follows(text, place, ","))
            return refuse_at(text, place, "a comma before the closing bracket", error);
        for (int i = 0; i < COUNT_OF(HABITS); i++)
            if (strncmp(place, HABITS[i].start, strlen(HABITS[i].start)) == 0)
                return refuse_at(text, place, HABITS[i].cause, error);
    }
    stop += strspn(stop, BLANKS);
    return refuse_at(text, stop,
                     !*stop                ? "it ends too soon"
                     : strchr("[{", *stop) ? "an unexpected bracket, or nesting over 1000 deep,"
                                           : "unexpected text",
                     error);
}

const cJSON *json_parse(Arena *arena, const char *text, size_t size, Error *error) {
    if (!check_characters(text, size, error))
        return NULL;
    const char *end = text;
    json_allocate_in(arena);
    const cJSON *json = cJSON_ParseWithLengthOpts(text, size + 1, &end, false);
    if (!json) {
        explain_syntax(text, end, error);
        return NULL;
    }
    end += strspn(end, BLANKS);
    const bool whole = !*end || refuse_at(text, end, "more text follows the document", error);
    return whole && check_tree(arena, json, error) ? json : NULL;
}

const cJSON *json_member(const cJSON *object, const char *name) {
    const cJSON *member = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
    return cJSON_IsNull(member) ? NULL : member;
}

const char *json_type_name(const cJSON *json) {
    switch (json->type) {
    case cJSON_Number:
        return "a number";
    case cJSON_String:
        return "a string";
    case cJSON_Array:
        return "an array";
    case cJSON_Object:
        return "an object";
    case cJSON_NULL:
        return "null";
    default:
        return "a boolean";
    }
}
