#include "format/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

enum { FIRST_CAPACITY = 1024, LONGEST_UTF8_PER_BYTE = 3 };

char *text_reserve(Text *text, size_t more) {
    if (text->size + more >= text->capacity) { /* one byte stays free for a NUL */
        const size_t capacity = 2 * text->size + more + FIRST_CAPACITY;
        char *moved = RESERVE(text->arena, char, capacity);
        if (text->size)
            memcpy(moved, text->bytes, text->size);
        text->bytes = moved;
        text->capacity = capacity;
    }
    return text->bytes + text->size;
}

void text_append(Text *text, const char *bytes, size_t size) {
    memcpy(text_reserve(text, size), bytes, size);
    text->size += size;
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

char *text_string(Text *text) {
    *text_reserve(text, 0) = '\0';
    return text->bytes;
}

static bool is_open(iconv_t converter) {
    return (intptr_t)converter != -1;
}

size_t utf8_valid_length(const char *bytes, size_t size) {
    unsigned char bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < size; i++)
        bits |= (unsigned char)bytes[i];
    if (bits < 0x80)
        return size;

    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    if (!is_open(converter))
        return 0;
    char *next = (char *)bytes;
    for (bool more = true; more;) {
        char discarded[4096], *out = discarded;
        size_t room = sizeof discarded;
        more = iconv(converter, &next, &size, &out, &room) == (size_t)-1 && errno == E2BIG;
    }
    iconv_close(converter);
    return (size_t)(next - bytes);
}

bool text_decode(Text *text, const char *charset, const char *bytes, size_t size, Error *error) {
    size_t room = LONGEST_UTF8_PER_BYTE * size;
    char *next = (char *)bytes, *out = text_reserve(text, room);
    iconv_t converter = iconv_open("UTF-8", charset);
    if (!is_open(converter))
        return error_set(error, ERROR_INVALID, "unknown charset '%.40s'; save the file as UTF-8", charset);
    iconv(converter, &next, &size, &out, &room);
    iconv_close(converter);
    text->size = (size_t)(out - text->bytes);
    const size_t valid = utf8_valid_length(text->bytes, text->size); /* iconv passes points past U+10FFFF */
    return (size == 0 && valid == text->size) ||
           error_set(error, ERROR_INVALID,
                     "line %d is not %.40s text; save the file as UTF-8, or name its encoding, "
                     "as in 'Content-Type: text/csv; charset=windows-1252'",
                     line_at(text->bytes, valid), charset);
}

int line_at(const char *bytes, size_t offset) {
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += bytes[i] == '\n';
    return line;
}
