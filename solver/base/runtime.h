/* Process-wide set-up of the library. */
#pragma once

#include "base/error.h"

/* Call once, before any thread uses the library. `simd` names the vector instructions to use ("baseline",
 * "avx2" or "avx512"); NULL takes the widest that the CPU has. */
bool runtime_start(const char *simd, Error *error);
const char *runtime_simd_name(void);
