/* The integration steps of some windows. */
#pragma once

#include "data/windows.h"

/* A node of a window's integration. */
typedef struct {
    double time, duration; /* of the step from here, which is 0 at a window's end */
    int row;               /* whose controls hold */
    int age;               /* rows since the window's first */
    bool first, on_row;    /* in its window; and at the row's own time, rather than between rows */
    bool compared;         /* with the row's measurements */
} WindowPoint;

typedef struct {
    int first, count; /* a window's points */
    int window;
} WindowLane;

typedef struct {
    WindowPoint *points; /* window by window */
    int count;
    WindowLane *lanes; /* one per window, longest first, so that those in a tile end at about the same step */
} WindowGrid;

/* An interval between rows is cut at the records' events. Each piece takes `substeps`, times how many average
 * intervals it is long. */
WindowGrid window_grid_create(Arena *arena, const Records *records, Windows windows, int substeps);
double window_grid_steps(const Records *records, Windows windows, int substeps);
double window_grid_mean_interval(const Records *records);
