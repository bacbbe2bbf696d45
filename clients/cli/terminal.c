#include "terminal.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

static bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* C0, C1, and Unicode's separators and overrides of direction. */
static bool is_control_character(unsigned point) {
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

static void add_valid_text(Text *out, const char *at, const char *end, bool keep_lines) {
    while (at < end) {
        int length = 1;
        while (at + length < end && is_continuation(at[length]))
            length++;
        unsigned point = (unsigned char)*at & (length == 1 ? 0x7fU : 0x7fU >> length);
        for (int i = 1; i < length; i++)
            point = point << 6 | ((unsigned char)at[i] & 0x3fU);
        const bool ends_line = *at == '\n' || (*at == '\r' && at + 1 < end && at[1] == '\n');
        if (is_control_character(point) && !(keep_lines && ends_line))
            text_add(out, arena_printf(out->arena, "\\u%04x", point));
        else
            text_append(out, at, (size_t)length);
        at += length;
    }
}

static const char *spell_out(Arena *arena, const char *at, const char *end, bool keep_lines) {
    Text out = {.arena = arena};
    while (at < end) {
        const char *valid_end = at + utf8_valid_length(at, (size_t)(end - at));
        add_valid_text(&out, at, valid_end, keep_lines);
        at = valid_end;
        if (at < end) {
            text_add(&out, "\\ufffd");
            at++;
        }
    }
    return text_string(&out);
}

const char *printable(Arena *arena, const char *text) {
    return spell_out(arena, text, text + strlen(text), false);
}

int printed_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += !is_continuation(*text);
    return width;
}

void print_data(Arena *arena, const char *bytes, size_t size) {
    if (isatty(STDOUT_FILENO))
        fputs(spell_out(arena, bytes, bytes + size, true), stdout);
    else
        fwrite(bytes, 1, size, stdout);
    if (size && bytes[size - 1] != '\n')
        putchar('\n');
}
