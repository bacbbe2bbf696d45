#include "learn/rollout.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { POLL_EVERY = 32 };        /* steps */
static const double BLOWN = 1e8; /* an error of this many spreads is as good as infinite */

/* A point on a window's time grid. */
typedef struct {
    double time, duration; /* of the step from here, which is 0 at a window's end */
    int row;               /* whose controls hold */
    bool first, on_row;    /* in its window; and at the row's own time, rather than between rows */
    bool compared;         /* with the row's measurements */
} GridPoint;

typedef struct {
    int first, count; /* a window's points */
    int window;
} Lane;

typedef struct RolloutWork {
    GridPoint *points;
    int point_count;
    double *states; /* per point */
    int *compared, compared_count;
    Lane *lanes; /* longest first, so that those side by side end together */

    /* Sensitivities have a row per state, and a column per unknown of their window. */
    size_t width;
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    double *at_start, *carried;      /* at a window's first point, and at a tile's */
} RolloutWork;

static double mean_interval(const Records *records) {
    double span = 0;
    int intervals = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        for (int row = run->first + 1; row < run->end; row++) {
            span += records->time[row] - records->time[row - 1];
            intervals += records->time[row] > records->time[row - 1];
        }
    return intervals > 0 ? span / intervals : 1;
}

static double steps_after(const Records *records, int row, double mean, int substeps) {
    const double interval = records->time[row + 1] - records->time[row];
    return records->system->spec.discrete ? greater(1, interval)
                                          : substeps * greater(1, rint(interval / mean));
}

static double count_steps(const Records *records, const Span *spans, int count, int substeps) {
    const double mean = mean_interval(records);
    double steps = 0;
    for (const Span *span = spans; span < spans + count; span++)
        for (int row = span->first; row + 1 < span->end; row++)
            steps += steps_after(records, row, mean, substeps);
    return steps;
}

double rollout_step_count(const Records *records, int substeps) {
    return count_steps(records, records->runs, records->run_count, substeps);
}

static int compare_lanes(const void *left, const void *right) {
    const Lane *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : a->window - b->window;
}

static void lay_grid(Arena *arena, const Rollout *rollout, int substeps) {
    const Records *records = rollout->flow->records;
    const Windows windows = rollout->windows;
    RolloutWork *work = rollout->work;
    const double mean = mean_interval(records);
    work->points = RESERVE(arena, GridPoint,
                           windows.count + count_steps(records, windows.items, windows.count, substeps));
    work->lanes = RESERVE(arena, Lane, windows.count);
    for (int i = 0; i < windows.count; i++) {
        const Span span = windows.items[i];
        const int first = work->point_count;
        for (int row = span.first; row < span.end; row++) {
            const bool last = row + 1 == span.end, anchor = windows.anchored && row == span.first;
            const int steps = last ? 1 : (int)steps_after(records, row, mean, substeps);
            const double duration = last ? 0 : (records->time[row + 1] - records->time[row]) / steps;
            for (int step = 0; step < steps; step++)
                work->points[work->point_count++] = (GridPoint){
                    .time = records->time[row] + step * duration,
                    .duration = duration,
                    .row = row,
                    .first = step == 0 && row == span.first,
                    .on_row = step == 0,
                    .compared = step == 0 && !anchor && records_measured_count(records, row, false) > 0};
        }
        work->lanes[i] = (Lane){first, work->point_count - first, i};
    }
    qsort(work->lanes, (size_t)windows.count, sizeof *work->lanes, compare_lanes);
}

static void list_residuals(Arena *arena, Rollout *rollout) {
    const Records *records = rollout->flow->records;
    RolloutWork *work = rollout->work;
    int *ends = RESERVE(arena, int, rollout->windows.count), count = 0;
    work->compared = RESERVE(arena, int, records->rows);
    rollout->channels = RESERVE(arena, int, (size_t)records->rows * records->channel_count);
    for (int at = 0, window = -1; at < work->point_count; at++) {
        const GridPoint *point = &work->points[at];
        if (point->compared)
            work->compared[work->compared_count++] = at;
        for (int i = 0; point->compared && i < records->channel_count; i++)
            if (!isnan(records_measured(records, point->row)[i]))
                rollout->channels[count++] = i;
        window += point->first;
        ends[window] = count;
    }
    rollout->errors = RESERVE(arena, double, count);
    const Flow *flow = rollout->flow;
    rollout->structure = (Structure){flow->parameters, rollout->windows.count,
                                     rollout->windows.anchored ? 0 : flow->states, count, ends};
}

Rollout *rollout_create(Arena *arena, const Flow *flow, Windows windows, int substeps,
                        const Monitor *monitor) {
    Rollout *rollout = NEW(arena, Rollout, 1);
    RolloutWork *work = NEW(arena, RolloutWork, 1);
    *rollout = (Rollout){.flow = flow, .windows = windows, .monitor = monitor, .work = work};
    lay_grid(arena, rollout, substeps);
    list_residuals(arena, rollout);

    const size_t n = (size_t)flow->states, lanes = (size_t)flow->derivative_lanes;
    work->width = (size_t)flow->parameters + rollout->structure.block_size;
    work->states = RESERVE(arena, double, (n * work->point_count));
    work->in_states = RESERVE(arena, double, (lanes * n * n));
    work->in_unknowns = RESERVE(arena, double, (lanes * n * work->width));
    work->carried = RESERVE(arena, double, (n * work->width));
    work->at_start = NEW(arena, double, (n * work->width));
    for (int i = 0; i < rollout->structure.block_size; i++)
        work->at_start[i * work->width + flow->parameters + i] = 1;
    return rollout;
}

static double *states_at(const Rollout *rollout, int point) {
    return rollout->work->states + (size_t)point * rollout->flow->states;
}

/* Puts points in the flow's lanes, repeating the last to fill its block. Returns how many lanes that is. */
static int load_points(const Rollout *rollout, const int *points, int count) {
    const Flow *flow = rollout->flow;
    const int lanes = round_up(count, LANE_BLOCK), n = flow->states, drive_count = flow->records->drive_count;
    for (int k = 0; k < lanes; k++) {
        const int at = points[min_int(k, count - 1)];
        const GridPoint *point = &rollout->work->points[at];
        const double *states = states_at(rollout, at), *drives = records_drives(flow->records, point->row);
        for (int i = 0; i < n; i++)
            flow->state[i][k] = states[i];
        for (int i = 0; i < drive_count; i++)
            flow->drives[i][k] = drives[i];
        flow->time[k] = point->time;
        flow->duration[k] = point->duration;
    }
    return lanes;
}

static bool run_side_by_side(const Rollout *rollout, const Lane *lanes, int count, const double *starts) {
    const Flow *flow = rollout->flow;
    const size_t n = (size_t)flow->states;
    int points[TILE];
    for (int k = 0; k < count; k++) {
        points[k] = lanes[k].first;
        memcpy(states_at(rollout, points[k]), starts + lanes[k].window * n, n * sizeof *starts);
    }
    for (int step = 0;; step++) {
        while (count > 0 && lanes[count - 1].count == step + 1)
            count--;
        if (count <= 0)
            return true;
        if (step % POLL_EVERY == 0 && monitor_stopped(rollout->monitor))
            return false;
        flow_advance(flow, load_points(rollout, points, count));
        for (int k = 0; k < count; k++) {
            double *next = states_at(rollout, ++points[k]);
            for (size_t i = 0; i < n; i++)
                next[i] = flow->next[i][k];
        }
    }
}

static bool compare(const Rollout *rollout) {
    const RolloutWork *work = rollout->work;
    const Flow *flow = rollout->flow;
    const Records *records = flow->records;
    double *error = rollout->errors;
    bool sound = true;
    for (int first = 0; first < work->compared_count; first += TILE) {
        const int *points = work->compared + first, count = min_int(TILE, work->compared_count - first);
        flow_sense(flow, load_points(rollout, points, count), false);
        for (int k = 0; k < count; k++) {
            const double *measured = records_measured(records, work->points[points[k]].row);
            for (int i = 0; i < records->channel_count; i++)
                if (!isnan(measured[i])) {
                    *error = (flow->readings[i][k] - measured[i]) / records->channels[i].spread;
                    sound &= fabs(*error++) < BLOWN;
                }
        }
    }
    return sound;
}

bool rollout_run(const Rollout *rollout, const double *parameters, const double *starts) {
    flow_set_parameters(rollout->flow, parameters);
    for (int first = 0; first < rollout->windows.count; first += TILE)
        if (!run_side_by_side(rollout, rollout->work->lanes + first,
                              min_int(TILE, rollout->windows.count - first), starts))
            return false;
    return compare(rollout);
}

bool rollout_blew_up(const Rollout *rollout, int window) {
    const int *ends = rollout->structure.block_ends;
    for (int i = window > 0 ? ends[window - 1] : 0; i < ends[window]; i++)
        if (!(fabs(rollout->errors[i]) < BLOWN))
            return true;
    return false;
}

void rollout_get_path(const Rollout *rollout, double *path) {
    const RolloutWork *work = rollout->work;
    const size_t n = (size_t)rollout->flow->states;
    for (int at = 0; at < work->point_count; at++)
        if (work->points[at].on_row)
            memcpy(path + work->points[at].row * n, states_at(rollout, at), n * sizeof *path);
}

/* Called at each point that is compared, with the lane of the flow that holds it. */
typedef void Visit(void *context, const GridPoint *point, int lane, const double *sensitivity);

/* Carries the sensitivity S along every window: after a step with derivatives A and B, it is A S + B. */
static bool sweep(const Rollout *rollout, Visit *visit, void *context) {
    const RolloutWork *work = rollout->work;
    const Flow *flow = rollout->flow;
    const int n = flow->states, width = (int)work->width;
    const size_t size = n * work->width;
    for (int first = 0; first < work->point_count; first += flow->derivative_lanes) {
        if (monitor_stopped(rollout->monitor))
            return false;
        const int count = min_int(flow->derivative_lanes, work->point_count - first);
        int points[TILE];
        for (int k = 0; k < TILE; k++)
            points[k] = first + k;
        const int lanes = load_points(rollout, points, count);
        flow_sense(flow, lanes, true);
        flow_differentiate(flow, lanes, work->in_states, work->in_unknowns, work->width);

        const double *now = work->carried;
        for (int k = 0; k < count; k++) {
            const GridPoint *point = &work->points[first + k];
            double *next = work->in_unknowns + k * size;
            now = point->first ? work->at_start : now;
            if (point->compared)
                visit(context, point, k, now);
            if (point->duration == 0) /* a repeated time, or the window's end */
                continue;
            for (int i = 0; i < n; i++)
                row_fill(next + i * work->width + flow->parameters, width - flow->parameters, 0);
            if (!(point->first && rollout->windows.anchored))
                cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, width, n, 1,
                            work->in_states + (size_t)k * n * n, n, now, width, 1, next, width);
            now = next;
        }
        memmove(work->carried, now, size * sizeof *now);
    }
    return true;
}

typedef struct {
    const Rollout *rollout;
    const double *weights, *error;
    Normal *normal;
} Linearization;

static void add_rows(void *context, const GridPoint *point, int lane, const double *sensitivity) {
    Linearization *to = context;
    const Flow *flow = to->rollout->flow;
    const Records *records = flow->records;
    const size_t width = to->rollout->work->width;
    const Pattern *slopes = &flow->sensor_slopes;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const bool measured = !isnan(records_measured(records, point->row)[i]);
        double *row = measured ? normal_add_row(to->normal, to->weights[i] * *to->error++) : NULL;
        const double gain = to->weights[i] / records->channels[i].spread;
        for (; at < slopes->count && slopes->items[at].row == i; at++) {
            const int column = slopes->items[at].column;
            const double slope = gain * flow->readings[records->channel_count + at][lane];
            if (row && column < flow->states)
                cblas_daxpy((int)width, slope, sensitivity + column * width, 1, row, 1);
            else if (row)
                row[column - flow->states] += slope;
        }
    }
}

bool rollout_linearize(const Rollout *rollout, const double *weights, Normal *normal) {
    return sweep(rollout, add_rows, &(Linearization){rollout, weights, rollout->errors, normal});
}

typedef struct {
    const Rollout *rollout;
    double most;
} Amplification;

/* A state's sensitivity to its own start has no unit. */
static void note_amplification(void *context, const GridPoint *point, int lane, const double *sensitivity) {
    (void)point, (void)lane;
    Amplification *found = context;
    const Structure structure = found->rollout->structure;
    for (int i = 0; i < structure.block_size; i++)
        found->most =
            greater(fabs(sensitivity[i * found->rollout->work->width + structure.shared + i]), found->most);
}

double rollout_amplification(const Rollout *rollout) {
    Amplification found = {rollout, 0};
    return sweep(rollout, note_amplification, &found) ? found.most : INFINITY;
}
