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
    int lane_count;
} WindowGrid;

/* An interval between rows is cut at the records' events, and at the edges of their delays. Each piece takes
 * `substeps`, times how many average intervals it is long. */
WindowGrid window_grid_create(Arena *arena, const Records *records, Windows windows, int substeps);
double window_grid_steps(const Records *records, Windows windows, int substeps);
/* With each step cut in two. */
WindowGrid window_grid_halve(Arena *arena, WindowGrid grid);
/* Puts the lanes in their order. */
void window_grid_sort(WindowGrid grid);

/* A later point within the step from this one. */
static inline WindowPoint window_point_after(WindowPoint point, double offset) {
    point.time += offset;
    point.first = point.on_row = point.compared = false;
    return point;
}

/* Between rows of a trajectory that have different times; 1 if there are none. */
double window_grid_mean_interval(const Records *records);
