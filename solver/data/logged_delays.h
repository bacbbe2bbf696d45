/* A system's delays along its data. A logged control or input holds from row to row, and had its first value
 * before its trajectory began. So a delay of it is constant between *edges*, which may fall between rows. */
#pragma once

#include "data/records.h"

typedef struct LoggedDelays {
    int count, first_forcing; /* they are the last of the forcing */
    int *sources;    /* per delay, its control or input among the forcing; -1 if that has no column */
    Signal *signals; /* per trajectory as it was read, and then per delay: that source */
    double *times;   /* the dead times, which a fit may change */
    double near;     /* times that differ by less are one */
} LoggedDelays;

/* For records that were just read, with room for the delays in their forcing. Writes that at each row, for
 * the dead times that a value per setting gives. */
bool logged_delays_read(Arena *arena, Records *records, const double *settings, Error *error);

/* A delay's value just after, or else just before, a time in the trajectory of a row. */
double logged_delay_at(const Records *records, int delay, int row, double time, bool after);
/* The first edge after a time, if there is one before `end`; else that. The records may have no delays. */
double logged_delays_next_edge(const Records *records, int row, double time, double end);

/* An item of the forcing, from a time on that is at or after the row's, and before the next row's. */
static inline double forcing_at(const Records *records, int index, int row, double time) {
    return records->delays && index >= records->delays->first_forcing
               ? logged_delay_at(records, index - records->delays->first_forcing, row, time, true)
               : records_forcing(records, row)[index];
}
