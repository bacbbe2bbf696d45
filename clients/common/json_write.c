#include "common/json_write.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void write_escaped(Text *out, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        const unsigned char byte = (unsigned char)bytes[i];
        char *end = text_reserve(out, sizeof "\\u0000");
        if (byte < ' ' || byte == 0x7f)
            out->size += (size_t)sprintf(end, "\\u%04x", byte);
        else if (byte == 0xc2 && (unsigned char)bytes[i + 1] < 0xa0) /* more controls, which terminals obey */
            out->size += (size_t)sprintf(end, "\\u%04x", (unsigned char)bytes[++i]);
        else if (byte == '"' || byte == '\\')
            out->size += (size_t)sprintf(end, "\\%c", byte);
        else
            out->bytes[out->size++] = bytes[i];
    }
}

static void write_quoted(Text *out, const char *string) {
    text_add(out, "\"");
    for (const char *end = string + strlen(string); string < end;) {
        const size_t valid = utf8_valid_length(string, (size_t)(end - string));
        write_escaped(out, string, valid);
        string += valid;
        if (string < end) {
            text_add(out, "\ufffd");
            string++;
        }
    }
    text_add(out, "\"");
}

static void begin_value(Text *out, const char *name) {
    if (out->size && !strchr("{[", out->bytes[out->size - 1]))
        text_add(out, ",");
    if (name) {
        write_quoted(out, name);
        text_add(out, ":");
    }
}

static char *write_double(char *out, double value) {
    if (!isfinite(value))
        return stpcpy(out, "null");
    if (value == 0 && signbit(value))
        return stpcpy(out, "-0.0"); /* many parsers take "-0" for an integer, and drop the sign */
    return digits_write(out, value);
}

void json_raw(Text *out, const char *name, const char *json) {
    begin_value(out, name);
    text_add(out, json ? json : "null");
}

void json_merge(Text *out, const char *object) {
    const size_t size = strlen(object) - strlen("{}");
    if (size) {
        begin_value(out, NULL);
        text_append(out, object + 1, size);
    }
}

void json_begin_object(Text *out, const char *name) {
    json_raw(out, name, "{");
}

void json_end_object(Text *out) {
    text_add(out, "}");
}

void json_begin_array(Text *out, const char *name) {
    json_raw(out, name, "[");
}

void json_end_array(Text *out) {
    text_add(out, "]");
}

void json_bool(Text *out, const char *name, bool value) {
    json_raw(out, name, value ? "true" : "false");
}

void json_integer(Text *out, const char *name, int value) {
    char digits[MAX_DIGITS];
    snprintf(digits, sizeof digits, "%d", value);
    json_raw(out, name, digits);
}

void json_number(Text *out, const char *name, double value) {
    char digits[MAX_DIGITS + 1];
    *write_double(digits, value) = '\0';
    json_raw(out, name, digits);
}

void json_numbers(Text *out, const char *name, const double *values, int count) {
    json_begin_array(out, name);
    char *end = text_reserve(out, (size_t)count * JSON_NUMBER_BYTES);
    for (int i = 0; i < count; i++) {
        if (i)
            *end++ = ',';
        end = write_double(end, values[i]);
    }
    out->size = (size_t)(end - out->bytes);
    json_end_array(out);
}

void json_string(Text *out, const char *name, const char *value) {
    json_raw(out, name, value ? "" : NULL);
    if (value)
        write_quoted(out, value);
}

void json_strings(Text *out, const char *name, Names values) {
    json_begin_array(out, name);
    for (int i = 0; i < values.count; i++)
        json_string(out, NULL, names_at(values, i));
    json_end_array(out);
}

void json_tree(Text *out, const char *name, const cJSON *value) {
    if (cJSON_IsNumber(value)) {
        json_number(out, name, value->valuedouble);
    } else if (cJSON_IsBool(value)) {
        json_bool(out, name, cJSON_IsTrue(value));
    } else if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
        json_raw(out, name, cJSON_IsArray(value) ? "[" : "{");
        for (const cJSON *item = value->child; item; item = item->next)
            json_tree(out, item->string, item);
        text_add(out, cJSON_IsArray(value) ? "]" : "}");
    } else {
        json_string(out, name, cJSON_GetStringValue(value));
    }
}
