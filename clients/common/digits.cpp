#include "common/digits.h"

#include <charconv>

char *digits_write(char *out, double value) {
    return std::to_chars(out, out + MAX_DIGITS, value).ptr;
}
