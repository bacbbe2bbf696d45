/* Puts readings that sensors took at moments of their own on the rows of one table. */
#pragma once

#include "base/arena.h"

typedef struct {
    double run, time;
    int sensor;
    int source, row; /* where it came from, and where it goes */
} SensorReading;

/* Sorts them by run and time, sets each one's `row`, and gives the number of rows. Readings of one moment
 * share a row, unless they are of one sensor. */
int align_readings(Arena *arena, SensorReading *readings, int count, int sensors);
