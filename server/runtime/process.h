/* What concerns the whole process: its allocator, its libraries and its signals. */
#pragma once

#include "base/error.h"

/* Call before any thread starts. `simd` is as for runtime_start(). */
bool process_start(const char *simd, Error *error);
/* Lifts the usual limit of 1,024 open files. If that is not enough, the error blames the option. */
bool process_reserve_files(int count, const char *option, Error *error);
/* Returns on SIGTERM or SIGINT, even one that came earlier. A second of the same kills. */
void process_await_stop(void);
