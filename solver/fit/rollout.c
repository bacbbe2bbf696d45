#include "fit/rollout.h"

#include <string.h>

#include "base/blas.h"
#include "base/numbers.h"
#include "data/logged_delays.h"
#include "fit/step_control.h"

enum { POLL_EVERY = 32 };        /* steps between looks at the clock */
static const double BLOWN = 1e8; /* an error of this many spreads counts as a blow-up */

typedef struct RolloutWork {
    StepControl *control; /* NULL if the grid is fixed */
    WindowGrid grid;
    double *states; /* per point */
    double *starts; /* per window, if the flow knows any */
    int *compared, compared_count;
    double *units; /* per residual */

    /* Where dead times are learned, the grid is cut anew as they change. */
    Integration integration;
    Arena *recut;
    double *dead_times; /* for which it was cut */

    /* Sensitivities have a row per state, and a column per unknown of their window. */
    size_t width;
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    double *at_start, *carried;      /* at a window's first point, and at a tile's */
} RolloutWork;

/* A state that a network sees through asinh matters as much when it is small, so single steps are judged on
 * that scale. Longer windows are for noisy data, in which small values say little. */
static double unit_of(const Rollout *rollout, int channel, double measured) {
    const Channel *of = &rollout->flow->records->channels[channel];
    const Network *network = rollout->flow->network;
    if (!rollout->windows.anchored || !network || !network->asinh_scale || !network->input_scale)
        return of->spread;
    const int i = names_find(NAMES(network->states, network->state_count), of->name);
    return i < 0 || isnan(network->asinh_scale[i])
               ? of->spread
               : fabs(network->input_scale[i]) * hypot(measured, network->asinh_scale[i]);
}

static void list_compared(RolloutWork *work) {
    work->compared_count = 0;
    for (int at = 0; at < work->grid.count; at++)
        if (work->grid.points[at].compared)
            work->compared[work->compared_count++] = at;
}

static void list_residuals(Arena *arena, Rollout *rollout) {
    const Records *records = rollout->flow->records;
    RolloutWork *work = rollout->work;
    int *ends = RESERVE(arena, int, rollout->windows.count), count = 0;
    work->compared = RESERVE(arena, int, records->rows);
    const size_t room = (size_t)min_int(records->rows, work->grid.count) * records->channel_count;
    rollout->channels = RESERVE(arena, int, room);
    work->units = RESERVE(arena, double, room);
    rollout->ages = RESERVE(arena, int, room);
    for (int at = 0, window = -1; at < work->grid.count; at++) {
        const WindowPoint *point = &work->grid.points[at];
        for (int i = 0; point->compared && i < records->channel_count; i++)
            if (!isnan(records_measured(records, point->row)[i])) {
                work->units[count] = unit_of(rollout, i, records_measured(records, point->row)[i]);
                rollout->ages[count] = point->age;
                rollout->channels[count++] = i;
            }
        window += point->first;
        ends[window] = count;
    }
    list_compared(work);
    rollout->errors = RESERVE(arena, double, count);
    const Flow *flow = rollout->flow;
    rollout->structure = (BlockStructure){flow->parameters,
                                          rollout->windows.count,
                                          rollout->windows.anchored ? 0 : flow->states,
                                          count,
                                          ends,
                                          records_constant_states(records),
                                          windows_continuing(arena, records, rollout->windows)};
}

static Rollout *create_on(Arena *arena, const Flow *flow, Windows windows, Integrator integrator,
                          WindowGrid grid, const Monitor *monitor) {
    Rollout *rollout = NEW(arena, Rollout, 1);
    RolloutWork *work = NEW(arena, RolloutWork, 1);
    *rollout = (Rollout){
        .flow = flow, .windows = windows, .integrator = integrator, .monitor = monitor, .work = work};
    work->grid = grid;
    if (flow->edges) {
        work->recut = arena_create_child(arena);
        work->dead_times = COPY(arena, double, flow->records->delays->times, flow->records->delays->count);
    }
    list_residuals(arena, rollout);

    const size_t n = (size_t)flow->states, lanes = (size_t)flow->derivative_lanes;
    work->width = lanes > 0 ? (size_t)flow->parameters + rollout->structure.block_size : 0;
    work->states = RESERVE(arena, double, (n * work->grid.count));
    work->starts = RESERVE(arena, double, flow->starts ? n *windows.count : 0);
    work->in_states = RESERVE(arena, double, (lanes * n * n));
    work->in_unknowns = RESERVE(arena, double, (lanes * n * work->width));
    work->carried = RESERVE(arena, double, (n * work->width));
    work->at_start = NEW(arena, double, (n * work->width));
    for (int i = 0; lanes > 0 && i < rollout->structure.block_size; i++)
        work->at_start[i * work->width + flow->parameters + i] = 1;
    return rollout;
}

Rollout *rollout_create(Arena *arena, const Flow *flow, Windows windows, Integration integration,
                        const Monitor *monitor) {
    const WindowGrid grid = window_grid_create(arena, flow->records, windows, integration.substeps);
    Rollout *rollout = create_on(arena, flow, windows, integration.integrator, grid, monitor);
    rollout->work->integration = integration;
    if (integration.integrator == INTEGRATOR_RADAU)
        rollout->work->control = step_control_create(arena, flow, grid, integration, monitor);
    return rollout;
}

Rollout *rollout_halve(Arena *arena, const Rollout *rollout) {
    return create_on(arena, rollout->flow, rollout->windows, rollout->integrator,
                     window_grid_halve(arena, rollout->work->grid), rollout->monitor);
}

WindowGrid rollout_grid(const Rollout *rollout) {
    return rollout->work->grid;
}

static double *states_at(const Rollout *rollout, int point) {
    return rollout->work->states + (size_t)point * rollout->flow->states;
}

/* Puts points in the flow's lanes, repeating the last to fill its block. Returns how many lanes that is. */
static int load_points(const Rollout *rollout, const int *points, int count) {
    const int lanes = round_up(count, LANE_BLOCK);
    for (int k = 0; k < lanes; k++) {
        const int at = points[min_int(k, count - 1)];
        flow_load(rollout->flow, k, rollout->work->grid.points[at], states_at(rollout, at));
    }
    return lanes;
}

static bool have_all_blown_up(const Rollout *rollout, const int *points, int count) {
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < rollout->flow->states; i++)
            if (isfinite(states_at(rollout, points[k])[i]))
                return false;
    }
    return true;
}

static bool run_side_by_side(const Rollout *rollout, const WindowLane *lanes, int count,
                             const double *starts) {
    const Flow *flow = rollout->flow;
    const size_t n = (size_t)flow->states;
    int points[TILE];
    for (int k = 0; k < count; k++) {
        points[k] = lanes[k].first;
        row_copy(states_at(rollout, points[k]), starts + lanes[k].window * n, n);
    }
    for (int step = 0;; step++) {
        while (count > 0 && lanes[count - 1].count == step + 1)
            count--;
        if (count <= 0)
            return true;
        if (step % POLL_EVERY == 0 && monitor_stopped(rollout->monitor))
            return false;
        if (step % POLL_EVERY == 0 &&
            have_all_blown_up(rollout, points, count)) { /* as RK4 does when stiff */
            for (int k = 0; k < count; k++)
                row_fill(states_at(rollout, points[k]), (lanes[k].count - step) * flow->states, NAN);
            return true;
        }
        flow_advance(flow, rollout->integrator, load_points(rollout, points, count));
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
    bool finite = true;
    for (int first = 0; first < work->compared_count; first += TILE) {
        const int *points = work->compared + first, count = min_int(TILE, work->compared_count - first);
        flow_sense(flow, load_points(rollout, points, count), false);
        for (int k = 0; k < count; k++) {
            const double *measured = records_measured(records, work->grid.points[points[k]].row);
            for (int i = 0; i < records->channel_count; i++)
                if (!isnan(measured[i])) {
                    *error = channel_error(&records->channels[i], flow->readings[i][k], measured[i]) /
                             work->units[error - rollout->errors];
                    finite &= fabs(*error++) < BLOWN;
                }
        }
    }
    return finite;
}

static const double *with_known_starts(const Rollout *rollout, const double *parameters,
                                       const double *starts) {
    const size_t n = (size_t)rollout->flow->states;
    if (!rollout->flow->starts || rollout->windows.anchored)
        return starts;
    row_copy(rollout->work->starts, starts, n * rollout->windows.count);
    for (int i = 0; i < rollout->windows.count; i++)
        known_starts_write(rollout->flow->starts, rollout->windows.items[i].first, parameters,
                           rollout->work->starts + i * n);
    return rollout->work->starts;
}

static void follow_edges(const Rollout *rollout) {
    RolloutWork *work = rollout->work;
    const Flow *flow = rollout->flow;
    const LoggedDelays *delays = flow->records->delays;
    if (memcmp(work->dead_times, delays->times, (size_t)delays->count * sizeof(double)) == 0)
        return;
    row_copy(work->dead_times, delays->times, (size_t)delays->count);
    arena_rewind(work->recut, (ArenaMark){0});
    work->grid = window_grid_create(work->recut, flow->records, rollout->windows, work->integration.substeps);
    work->states = RESERVE(work->recut, double, (size_t)flow->states * work->grid.count);
    if (work->control)
        work->control =
            step_control_create(work->recut, flow, work->grid, work->integration, rollout->monitor);
    list_compared(work);
}

bool rollout_run(const Rollout *rollout, const double *parameters, const double *starts) {
    flow_watch(rollout->flow, rollout->monitor);
    if (!flow_set_parameters(rollout->flow, parameters)) {
        row_fill(rollout->errors, rollout->structure.residuals, NAN);
        return false;
    }
    if (rollout->flow->edges)
        follow_edges(rollout);
    starts = with_known_starts(rollout, parameters, starts);
    RolloutWork *work = rollout->work;
    if (work->control) {
        if (!step_control_run(work->control, starts, &work->grid, &work->states))
            return false;
        list_compared(work);
        return compare(rollout);
    }
    for (int first = 0; first < rollout->windows.count; first += TILE)
        if (!run_side_by_side(rollout, work->grid.lanes + first,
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
    for (int at = 0; at < work->grid.count; at++)
        if (work->grid.points[at].on_row)
            row_copy(path + work->grid.points[at].row * n, states_at(rollout, at), n);
}

/* Called at each point that is compared, with the lane of the flow that holds it. */
typedef void Visit(void *context, const WindowPoint *point, int lane, const double *sensitivity);

/* next += A S. A row at a time is several times slower than a whole product, but skips A's zeros. */
static void add_carried(int n, int width, const double *a, const double *now, double *next) {
    enum { ROW_SLOWNESS = 5, FEWEST_STATES = 32 }; /* with fewer, the calls outweigh the arithmetic */
    int entries = 0;
    for (int i = 0; n >= FEWEST_STATES && i < n * n; i++)
        entries += a[i] != 0;
    if (n < FEWEST_STATES || ROW_SLOWNESS * entries > n * n) {
        WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, width, n, 1, a, n, now,
                                     width, 1, next, width));
        return;
    }
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < n; j++)
            if (a[i * n + j] != 0)
                cblas_daxpy(width, a[i * n + j], now + j * width, 1, next + i * width, 1);
}

/* The sensitivity just after the edge that is at a lane's point. */
static const double *cross_edge(const Rollout *rollout, int lane, const double *now) {
    const RolloutWork *work = rollout->work;
    const size_t n = (size_t)rollout->flow->states, count = (size_t)rollout->flow->parameters;
    const double *jump = rollout->flow->edges->jumps + lane * n * count;
    memmove(work->carried, now, n * work->width * sizeof *now);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < count; j++)
            work->carried[i * work->width + j] += jump[i * count + j];
    return work->carried;
}

/* Carries the sensitivity S along every window: after a step with derivatives A and B, it is A S + B. */
static bool sweep(const Rollout *rollout, Visit *visit, void *context) {
    const RolloutWork *work = rollout->work;
    const Flow *flow = rollout->flow;
    const int n = flow->states, width = (int)work->width;
    const size_t size = n * work->width;
    flow_watch(flow, rollout->monitor);
    for (int first = 0; first < work->grid.count; first += flow->derivative_lanes) {
        const int count = min_int(flow->derivative_lanes, work->grid.count - first);
        int points[TILE];
        for (int k = 0; k < TILE; k++)
            points[k] = first + k;
        const int lanes = load_points(rollout, points, count);
        flow_sense(flow, lanes, true);
        flow_differentiate(flow, rollout->integrator, lanes, work->in_states, work->in_unknowns, work->width);
        if (flow->edges)
            moving_edges_differentiate(flow->edges, flow->state, work->grid.points + first, count);
        if (monitor_stopped(rollout->monitor))
            return false;

        const double *now = work->carried;
        for (int k = 0; k < count; k++) {
            const WindowPoint *point = &work->grid.points[first + k];
            double *next = work->in_unknowns + k * size;
            now = point->first ? work->at_start : now;
            if (point->first && flow->starts && !rollout->windows.anchored)
                now = known_starts_sensitivity(flow->starts, point->row, now);
            if (point->compared)
                visit(context, point, k, now);
            if (point->duration == 0) /* a repeated time, or the window's end */
                continue;
            for (int i = 0; i < n; i++)
                row_fill(next + i * work->width + flow->parameters, width - flow->parameters, 0);
            const bool edge = flow->edges && flow->edges->jumped[k];
            now = edge ? cross_edge(rollout, k, now) : now;
            if (edge || !(point->first && rollout->windows.anchored))
                add_carried(n, width, work->in_states + (size_t)k * n * n, now, next);
            now = next;
        }
        memmove(work->carried, now, size * sizeof *now);
    }
    return true;
}

typedef struct {
    const Rollout *rollout;
    const double *weights;
    NormalEquations *normal;
    int count; /* of residuals so far */
} Linearization;

static void add_rows(void *context, const WindowPoint *point, int lane, const double *sensitivity) {
    Linearization *to = context;
    const Flow *flow = to->rollout->flow;
    const Records *records = flow->records;
    const size_t width = to->rollout->work->width;
    const Pattern *slopes = &flow->sensor_jacobian;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const bool measured = !isnan(records_measured(records, point->row)[i]);
        const int residual = to->count;
        to->count += measured;
        double *row = measured
                          ? normal_add_row(to->normal, to->weights[residual] * to->rollout->errors[residual])
                          : NULL;
        const double gain = measured ? to->weights[residual] / to->rollout->work->units[residual] : 0;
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

bool rollout_linearize(const Rollout *rollout, const double *weights, NormalEquations *normal) {
    return sweep(rollout, add_rows, &(Linearization){rollout, weights, normal, 0});
}

typedef struct {
    const Rollout *rollout;
    double most;
} Amplification;

/* A state's sensitivity to its own start has no unit. */
static void note_amplification(void *context, const WindowPoint *point, int lane, const double *sensitivity) {
    (void)point, (void)lane;
    Amplification *found = context;
    const BlockStructure structure = found->rollout->structure;
    for (int i = 0; i < structure.block_size; i++)
        found->most =
            greater(fabs(sensitivity[i * found->rollout->work->width + structure.shared + i]), found->most);
}

double rollout_amplification(const Rollout *rollout) {
    Amplification found = {rollout, 0};
    return sweep(rollout, note_amplification, &found) ? found.most : INFINITY;
}
