/* A system's delays along its data. A logged control or input holds or ramps from row to row, and had its
 * first value before its trajectory began. So a delay of it is a line between *edges*, which may fall between
 * rows. */
#pragma once

#include "data/records.h"

typedef struct LoggedDelays {
    int count, first_forcing; /* they are the last of the forcing */
    int *sources;    /* per delay, its control or input among the forcing; -1 if that has no column */
    Signal *signals; /* per trajectory as it was read, and then per delay: that source */
    double *times;   /* the dead times, which a fit may change */
    double near;     /* times that differ by less are one */
} LoggedDelays;

/* One of `sources`, for records that have no delays yet. */
int logged_delay_source(const Records *records, int delay);

/* For records that were just read, with room for the delays in their forcing. Writes that at each row, for
 * the dead times that a value per setting gives. */
bool logged_delays_read(Arena *arena, Records *records, const double *settings, Error *error);

/* A delay from a time on, in the trajectory of a row. */
Line logged_delay_line(const Records *records, int delay, int row, double time);
/* Its value just before that time. */
double logged_delay_before(const Records *records, int delay, int row, double time);
/* The first edge after a time, if there is one before `end`; else that. The records may have no delays. */
double logged_delays_next_edge(const Records *records, int row, double time, double end);
