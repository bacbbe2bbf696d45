#include "controller/packing.h"

#include <limits.h>
#include <math.h>
#include <string.h>

double *pack_room(Packer *out, size_t count) {
    out->count += count;
    return out->numbers ? out->numbers + out->count - count : NULL;
}

void pack(Packer *out, const void *numbers, size_t count) {
    double *room = pack_room(out, count);
    if (room && count > 0)
        memcpy(room, numbers, count * sizeof(double));
}

void pack_number(Packer *out, double number) {
    pack(out, &number, 1);
}

void pack_signal(Packer *out, Signal signal) {
    pack_number(out, signal.count);
    pack_number(out, signal.times != NULL);
    pack_number(out, signal.hold);
    pack(out, signal.values, signal.count);
    pack(out, signal.times, signal.times ? signal.count : 0);
}

const double *unpack(Unpacker *in, size_t count) {
    in->failed |= count > in->count;
    if (in->failed)
        return NULL;
    in->count -= count;
    in->numbers += count;
    return in->numbers - count;
}

double unpack_number(Unpacker *in) {
    const double *number = unpack(in, 1);
    return number ? *number : NAN;
}

Signal unpack_signal(Unpacker *in) {
    const double count = unpack_number(in), timed = unpack_number(in), hold = unpack_number(in);
    in->failed |= !(count >= 0 && count <= INT_MAX && hold >= 0 && hold < HOLD_COUNT);
    if (in->failed)
        return (Signal){0};
    Signal signal = {unpack(in, (size_t)count), (int)count, .hold = (Hold)hold};
    signal.times = timed != 0 ? unpack(in, (size_t)count) : NULL;
    return in->failed ? (Signal){0} : signal;
}
