#include "common/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* Round sizes that spare short texts a second allocation. */
enum { FIRST_CAPACITY = 1024, SPARE_ROOM = 64 };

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

/* The length of the character at `bytes`, or 0 if RFC 3629 forbids it. Not by iconv(), which can fail for
 * want of memory or of its modules, and would then reject valid text. */
static size_t character_length(const unsigned char *bytes, size_t size) {
    static const uint32_t SMALLEST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*bytes < 0x80)
        return 1;
    const size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;
    if (*bytes < 0xc0 || *bytes >= 0xf8 || length > size)
        return 0;
    uint32_t point = *bytes & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= SMALLEST[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

size_t utf8_valid_length(const char *bytes, size_t size) {
    unsigned char bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < size; i++)
        bits |= (unsigned char)bytes[i];
    if (bits < 0x80)
        return size;

    size_t valid = 0, length;
    while (valid < size && (length = character_length((const unsigned char *)bytes + valid, size - valid)))
        valid += length;
    return valid;
}

static void close_converter(void *converter) {
    iconv_close(converter);
}

/* Appends the bytes up to the first that iconv() refuses, and returns how many are left. With too little room
 * it starts again, since some of glibc's converters go wrong when resumed. */
static size_t convert(Text *text, iconv_t converter, const char *bytes, size_t size) {
    for (size_t wanted = size + SPARE_ROOM;; wanted *= 2) {
        char *next = (char *)bytes, *out = text_reserve(text, wanted);
        size_t left = size, room = wanted;
        /* The second call flushes: in windows-1255 and -1258, a last letter waits for an accent. */
        const bool done = iconv(converter, &next, &left, &out, &room) != (size_t)-1 &&
                          iconv(converter, NULL, NULL, &out, &room) != (size_t)-1;
        if (done || errno != E2BIG) {
            text->size = (size_t)(out - text->bytes);
            return left;
        }
        iconv(converter, NULL, NULL, NULL, NULL);
    }
}

bool text_decode(Text *text, const char *charset, const char *bytes, size_t size, Error *error) {
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return errno == EINVAL ? error_set(error, ERROR_INVALID, "unknown charset '%.40s'", charset)
                               : error_set(error, ERROR_RESOURCE, "out of memory");
    arena_defer(text->arena, close_converter, converter);
    const size_t left = convert(text, converter, bytes, size);
    const size_t valid = utf8_valid_length(text->bytes, text->size); /* iconv passes points past U+10FFFF */
    return (left == 0 && valid == text->size) ||
           error_set(error, ERROR_INVALID, "line %d is not %.40s text", line_at(text->bytes, valid), charset);
}

const char *skip_byte_order_mark(const char *text) {
    static const char MARK[] = "\ufeff";
    return strncmp(text, MARK, strlen(MARK)) == 0 ? text + strlen(MARK) : text;
}

int line_at(const char *bytes, size_t offset) {
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += bytes[i] == '\n';
    return line;
}
