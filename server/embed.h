/* Files built into the program. The assembler looks for them in the folders that build.mk gives it. */
#pragma once

/* Defines `symbol` as the file's bytes, followed by a NUL. */
#define EMBED(symbol, file)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
    extern const char(symbol)[] __attribute__((visibility("hidden")))
