/* An excerpt as the steps of a run, over each of which every delayed input is a straight line. */
#pragma once

#include "subspace/excerpt.h"

enum { STRETCH_START = -1, BETWEEN_ROWS = -1 };

typedef struct {
    int length; /* an index of the lengths; or STRETCH_START, for a step that only marks a first row */
    int row;    /* at which it ends, or BETWEEN_ROWS */
} DriveStep;

typedef struct {
    const Excerpt *excerpt;
    DriveStep *steps;
    int count;
    /* Per step and input: its level at the start, its slope, and its value at the row. A constant 1 follows
     * the log's inputs, for the offsets. */
    struct InputLine {
        double level, slope, at_row;
    } * lines;
    int width;       /* lines per step */
    double *outputs; /* per step and output; NAN where there is none */
    int *value_ends; /* per stretch: how many outputs there are up to its end */
    /* Steps whose lengths are within 0.3% share their mean, so that few need discretising. */
    double *lengths;
    int length_count;
} Drive;

/* `dead_times` are in intervals. Before its trajectory began, an input had its first value. */
Drive drive_create(Arena *arena, const Excerpt *excerpt, const int *dead_times);

static inline const struct InputLine *drive_lines(const Drive *drive, int step) {
    return drive->lines + (size_t)step * drive->width;
}

static inline const double *drive_outputs(const Drive *drive, int step) {
    return drive->outputs + (size_t)step * drive->excerpt->log->outputs;
}

static inline int drive_value_count(const Drive *drive) {
    return drive->value_ends[drive->excerpt->count - 1];
}
