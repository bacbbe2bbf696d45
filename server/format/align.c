#include "format/align.h"

#include <stdlib.h>

static int compare_readings(const void *left, const void *right) {
    const SensorReading *a = left, *b = right;
    if (a->run != b->run)
        return a->run < b->run ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->source != b->source ? a->source - b->source : a->sensor - b->sensor;
}

int align_readings(Arena *arena, SensorReading *readings, int count, int sensors) {
    qsort(readings, (size_t)count, sizeof *readings, compare_readings);
    int *rows_filled = NEW(arena, int, sensors), rows = 0;
    for (SensorReading *reading = readings; reading < readings + count; reading++) {
        rows += rows_filled[reading->sensor] == rows || reading->run != reading[-1].run ||
                reading->time != reading[-1].time;
        rows_filled[reading->sensor] = rows;
        reading->row = rows - 1;
    }
    return rows;
}
