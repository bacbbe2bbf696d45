/* Writing numbers one after another into an array, and reading them back. */
#pragma once

#include "model/signal.h"

/* Without an array it only counts, so one function can both size and fill. */
typedef struct {
    double *numbers;
    size_t count;
} Packer;

/* Room for so many more, or NULL while counting. */
double *pack_room(Packer *out, size_t count);
void pack(Packer *out, const void *numbers, size_t count);
void pack_number(Packer *out, double number);
void pack_signal(Packer *out, Signal signal);

/* What is left to read. */
typedef struct {
    const double *numbers;
    size_t count;
    bool failed; /* it ran out, or held nonsense */
} Unpacker;

/* The results share the array. On failure they are NULL, NAN and a signal with a count of 0. */
const double *unpack(Unpacker *in, size_t count);
double unpack_number(Unpacker *in);
Signal unpack_signal(Unpacker *in);
