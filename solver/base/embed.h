/* Files built into the program. The assembler looks for them in the folders that the Makefile gives it. */
#pragma once

#include <stdint.h>

/* Defines `symbol` as the file's bytes, followed by a NUL. */
#define EMBED(symbol, file)                                                     \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n" #symbol \
            "_end: .byte 0\n.popsection");                                      \
    extern __attribute__((visibility("hidden"))) const char(symbol)[], symbol##_end[]

/* Without that NUL. */
#define EMBEDDED_SIZE(symbol) ((uintptr_t)symbol##_end - (uintptr_t)(symbol))
