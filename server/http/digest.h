/* SHA-256, by which requests and replies are recognised. */
#pragma once

#include "common/text.h"

/* In hexadecimal, in the text's arena. */
const char *digest_of(const Text *text);
