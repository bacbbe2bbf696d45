/* The logged controls and inputs between rows, as the data of a model's maps.
 *
 * Where all of them hold, that data is their values. Where some ramp, a step also takes each one's slope, the
 * dead times, and the time at which those values apply, so every stage of an integrator sees the line. */
#pragma once

#include "data/records.h"
#include "model/binding.h"

/* How many inputs of a map they take. The values come first. */
static inline int forcing_width(const Records *records) {
    return records->holds ? 2 * records->forcing_count + records->system->delays.count + 1
                          : records->forcing_count;
}

static inline bool forcing_ramps(const Records *records, int index) {
    return records->holds && records->holds[index] == HOLD_LINEAR;
}

/* Those of the controls and inputs, from a hold per item or NULL. They are named only if they differ. */
LogHolds forcing_name_holds(Arena *arena, const Records *records, const Hold *holds);

/* An item of the forcing, from a time on that is at or after the row's, and before the next row's. The line
 * holds until that row, or until an edge of the delays. */
Line forcing_line(const Records *records, int index, int row, double time);

/* Adds those inputs to a binding, and then the time. Its parameters must be bound already. */
void forcing_bind(const Records *records, Binding *binding);

/* Write those inputs for such a time: side by side, or into one lane of their rows. */
void forcing_write(const Records *records, int row, double time, double *inputs);
void forcing_load(const Records *records, int row, double time, Rows inputs, int lane);
