#include "data/window_grid.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/logged_delays.h"

double window_grid_mean_interval(const Records *records) {
    double span = 0;
    int intervals = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first + 1; row < run->end; row++) {
            span += records->time[row] - records->time[row - 1];
            intervals += records->time[row] > records->time[row - 1];
        }
    return intervals > 0 ? span / intervals : 1;
}

/* From a time after a row, to the next event, edge or row. */
static Interval piece_from(const Records *records, int row, double time) {
    const Times events = records->events;
    const double end = records->time[row + 1], near = 1e-9 * (end - records->time[row]);
    const int next =
        signal_knot_before((Signal){.count = events.count, .times = events.items}, time + near) + 1;
    const double event = next < events.count && events.items[next] < end - near ? events.items[next] : end;
    return (Interval){time, records->delays ? logged_delays_next_edge(records, row, time, event) : event};
}

static double piece_steps(const Records *records, Interval piece, double mean, int substeps) {
    const double length = piece.max - piece.min;
    return records->system->spec.discrete ? greater(1, length) : substeps * greater(1, rint(length / mean));
}

/* Returns the steps from a row to the next, and unless `points` is NULL, writes their times there. */
static double cut_interval(const Records *records, int row, double mean, int substeps, WindowPoint *points) {
    double total = 0;
    Interval piece = {.max = records->time[row]};
    do {
        piece = piece_from(records, row, piece.max);
        const double steps = floor(piece_steps(records, piece, mean, substeps)),
                     duration = (piece.max - piece.min) / steps;
        for (int step = 0; points && step < (int)steps; step++)
            *points++ = (WindowPoint){.time = piece.min + step * duration, .duration = duration};
        total += steps;
    } while (piece.max < records->time[row + 1]);
    return total;
}

double window_grid_steps(const Records *records, Windows windows, int substeps) {
    const double mean = window_grid_mean_interval(records);
    double steps = 0;
    for (const Span *span = windows.items; span < windows.items + windows.count; span++)
        for (int row = span->first; row + 1 < span->end; row++)
            steps += cut_interval(records, row, mean, substeps, NULL);
    return steps;
}

static int compare_lanes(const void *left, const void *right) {
    const WindowLane *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : a->window - b->window;
}

void window_grid_sort(WindowGrid grid) {
    qsort(grid.lanes, (size_t)grid.lane_count, sizeof *grid.lanes, compare_lanes);
}

WindowGrid window_grid_halve(Arena *arena, WindowGrid grid) {
    const WindowGrid fine = {RESERVE(arena, WindowPoint, 2 * grid.count), 2 * grid.count - grid.lane_count,
                             RESERVE(arena, WindowLane, grid.lane_count), grid.lane_count};
    for (int i = 0; i < grid.lane_count; i++) {
        const WindowLane lane = grid.lanes[i];
        fine.lanes[i] = (WindowLane){2 * lane.first - lane.window, 2 * lane.count - 1, lane.window};
        for (int k = 0; k < fine.lanes[i].count; k++) {
            WindowPoint point = grid.points[lane.first + k / 2];
            point.duration /= 2;
            fine.points[fine.lanes[i].first + k] = k % 2 ? window_point_after(point, point.duration) : point;
        }
    }
    return fine;
}

WindowGrid window_grid_create(Arena *arena, const Records *records, Windows windows, int substeps) {
    WindowGrid grid = {.lane_count = windows.count};
    const double mean = window_grid_mean_interval(records);
    grid.points = RESERVE(arena, WindowPoint, windows.count + window_grid_steps(records, windows, substeps));
    grid.lanes = RESERVE(arena, WindowLane, windows.count);
    for (int i = 0; i < windows.count; i++) {
        const Span span = windows.items[i];
        const int first = grid.count;
        for (int row = span.first; row < span.end; row++) {
            const bool last = row + 1 == span.end, anchor = windows.anchored && row == span.first;
            WindowPoint *points = grid.points + grid.count;
            *points = (WindowPoint){.time = records->time[row]};
            const int steps = last ? 1 : (int)cut_interval(records, row, mean, substeps, points);
            for (int step = 0; step < steps; step++) {
                points[step].row = row;
                points[step].age = row - span.first;
            }
            points->first = row == span.first;
            points->on_row = true;
            points->compared = !anchor && records_measured_count(records, row, false) > 0;
            grid.count += steps;
        }
        grid.lanes[i] = (WindowLane){first, grid.count - first, i};
    }
    window_grid_sort(grid);
    return grid;
}
