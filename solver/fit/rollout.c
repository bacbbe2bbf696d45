#include "fit/rollout.h"

#include <string.h>

#include "base/blas.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/small_product.h"
#include "data/logged_delays.h"
#include "fit/step_control.h"

enum { POLL_EVERY = 32 };        /* steps between looks at the clock */
static const double BLOWN = 1e8; /* an error of this many spreads counts as a blow-up */

/* What one thread works in. Sensitivities have a row per state, and a column per unknown of their window. */
typedef struct {
    Flow flow;
    double *in_states, *in_unknowns; /* per lane, as flow_differentiate() writes them */
    double *carried;                 /* the sensitivity at a tile's first point */
} RolloutSlot;

typedef struct RolloutWork {
    StepControl *control; /* NULL if the grid is fixed */
    WindowGrid grid;
    int *firsts;    /* per window, its first point; and then the end */
    double *states; /* per point */
    double *starts; /* per window, if the flow knows any */
    double *units;  /* per residual */

    /* Where dead times are learned, the grid is cut anew as they change. */
    Integration integration;
    Arena *recut;
    double *dead_times; /* for which it was cut */

    size_t width;         /* of a sensitivity */
    double *at_start;     /* that at a window's first point, */
    double *known_slopes; /* or one for each window, if the flow knows any starts */

    RolloutSlot slots[MOST_THREADS];
    int slot_count;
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

static void find_firsts(RolloutWork *work) {
    for (int i = 0; i < work->grid.lane_count; i++)
        work->firsts[work->grid.lanes[i].window] = work->grid.lanes[i].first;
    work->firsts[work->grid.lane_count] = work->grid.count;
}

static double run_seconds(const Rollout *rollout) {
    return rollout->flow->step_seconds * rollout->work->grid.count;
}

static void list_residuals(Arena *arena, Rollout *rollout) {
    const Records *records = rollout->flow->records;
    RolloutWork *work = rollout->work;
    int *ends = RESERVE(arena, int, rollout->windows.count), count = 0;
    work->firsts = RESERVE(arena, int, rollout->windows.count + 1);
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
    find_firsts(work);
    rollout->errors = RESERVE(arena, double, count);
    const Flow *flow = rollout->flow;
    rollout->structure = (BlockStructure){flow->parameters,
                                          rollout->windows.count,
                                          rollout->windows.anchored ? 0 : flow->states,
                                          count,
                                          ends,
                                          records_constant_states(records),
                                          windows_continuing(arena, records, rollout->windows),
                                          flow_parts_for(run_seconds(rollout) * (1 + flow->states))};
}

/* Radau's steps build on the factors of the step before, so they keep to one thread. */
static void create_slots(Arena *arena, const Rollout *rollout) {
    const Flow *flow = rollout->flow;
    RolloutWork *work = rollout->work;
    const size_t n = (size_t)flow->states, lanes = (size_t)flow->derivative_lanes;
    work->slot_count =
        rollout->integrator == INTEGRATOR_RADAU ? 1 : min_int(1 + flow->copy_count, rollout->structure.parts);
    for (int i = 0; i < work->slot_count; i++) {
        RolloutSlot *slot = &work->slots[i];
        *slot = (RolloutSlot){i > 0 ? *flow->copies[i - 1] : *flow, RESERVE(arena, double, (lanes * n * n)),
                              RESERVE(arena, double, (lanes * n * work->width)),
                              RESERVE(arena, double, (n * work->width))};
        slot->flow.records = flow->records;
    }
}

static bool has_known_starts(const Rollout *rollout) {
    return rollout->flow->starts && !rollout->windows.anchored;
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
    work->known_slopes =
        RESERVE(arena, double, has_known_starts(rollout) ? n * work->width *windows.count : 0);
    create_slots(arena, rollout);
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

int rollout_slots(const Rollout *rollout) {
    return rollout->work->slot_count;
}

const Flow *rollout_flow_in(const Rollout *rollout, int slot) {
    return &rollout->work->slots[slot].flow;
}

int rollout_first_point(const Rollout *rollout, int window) {
    return rollout->work->firsts[window];
}

WindowGrid rollout_grid(const Rollout *rollout) {
    return rollout->work->grid;
}

static double *states_at(const Rollout *rollout, int point) {
    return rollout->work->states + (size_t)point * rollout->flow->states;
}

/* Puts points in the flow's lanes, repeating the last to fill its block. Returns how many lanes that is. */
static int load_points(const Rollout *rollout, const Flow *flow, const int *points, int count) {
    const int lanes = round_up(count, LANE_BLOCK);
    for (int k = 0; k < lanes; k++) {
        const int at = points[min_int(k, count - 1)];
        flow_load(flow, k, rollout->work->grid.points[at], states_at(rollout, at));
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

static bool run_side_by_side(const Rollout *rollout, const Flow *flow, const WindowLane *lanes, int count,
                             const double *starts) {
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
        flow_advance(flow, rollout->integrator, load_points(rollout, flow, points, count));
        for (int k = 0; k < count; k++) {
            double *next = states_at(rollout, ++points[k]);
            for (size_t i = 0; i < n; i++)
                next[i] = flow->next[i][k];
        }
    }
}

static int first_residual(const Rollout *rollout, int window) {
    return window > 0 ? rollout->structure.block_ends[window - 1] : 0;
}

/* Points that wait to be compared, and the first residual of each. */
typedef struct {
    int points[TILE], residuals[TILE];
    int count;
} ComparedTile;

static bool compare_tile(const Rollout *rollout, const Flow *flow, ComparedTile *tile) {
    const Records *records = flow->records;
    bool finite = true;
    flow_sense(flow, load_points(rollout, flow, tile->points, tile->count), false);
    for (int k = 0; k < tile->count; k++) {
        const double *measured = records_measured(records, rollout->work->grid.points[tile->points[k]].row);
        for (int i = 0, at = tile->residuals[k]; i < records->channel_count; i++)
            if (!isnan(measured[i])) {
                rollout->errors[at] =
                    channel_error(&records->channels[i], flow->readings[i][k], measured[i]) /
                    rollout->work->units[at];
                finite &= fabs(rollout->errors[at++]) < BLOWN;
            }
    }
    tile->count = 0;
    return finite;
}

/* Sets the errors of some windows. False if any blew up. */
static bool compare(const Rollout *rollout, const Flow *flow, const WindowLane *lanes, int count) {
    const WindowPoint *points = rollout->work->grid.points;
    ComparedTile tile = {.count = 0};
    bool finite = true;
    for (const WindowLane *lane = lanes; lane < lanes + count; lane++) {
        int residual = first_residual(rollout, lane->window);
        for (int at = lane->first; at < lane->first + lane->count; at++) {
            if (!points[at].compared)
                continue;
            tile.points[tile.count] = at;
            tile.residuals[tile.count++] = residual;
            const double *measured = records_measured(flow->records, points[at].row);
            for (int i = 0; i < flow->records->channel_count; i++)
                residual += !isnan(measured[i]);
            if (tile.count == TILE)
                finite &= compare_tile(rollout, flow, &tile);
        }
    }
    return (tile.count == 0 || compare_tile(rollout, flow, &tile)) && finite;
}

typedef struct {
    const Rollout *rollout;
    const double *starts;
    int width; /* of a tile of windows */
    atomic_bool failed;
} TiledRun;

static void run_tile(void *context, int item, int slot) {
    TiledRun *run = context;
    const RolloutWork *work = run->rollout->work;
    const Flow *flow = &work->slots[slot].flow;
    const int first = item * run->width, count = min_int(run->width, work->grid.lane_count - first);
    if (!run_side_by_side(run->rollout, flow, work->grid.lanes + first, count, run->starts) ||
        !compare(run->rollout, flow, work->grid.lanes + first, count))
        run->failed = true;
}

/* A run that is worth sharing gets an even number of tiles. They are not narrowed so far that dispatch
 * outweighs their arithmetic, which for a network is heavy. */
static bool run_tiles(const Rollout *rollout, const double *starts) {
    const int windows = rollout->windows.count, narrowest = (rollout->flow->network ? 1 : 4) * LANE_BLOCK;
    const bool shared = flow_parts_for(run_seconds(rollout)) > 1;
    const int fewest = (windows + TILE - 1) / TILE, tiles = max_int(1, shared ? round_up(fewest, 2) : fewest);
    TiledRun run = {rollout, starts, max_int(narrowest, round_up((windows + tiles - 1) / tiles, LANE_BLOCK)),
                    false};
    parallel_for((windows + run.width - 1) / run.width, shared ? rollout->work->slot_count : 1, run_tile,
                 &run);
    return !run.failed;
}

static const double *with_known_starts(const Rollout *rollout, const double *parameters,
                                       const double *starts) {
    const size_t n = (size_t)rollout->flow->states;
    if (!has_known_starts(rollout))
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
    find_firsts(work);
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
        find_firsts(work);
        return compare(rollout, rollout->flow, work->grid.lanes, work->grid.lane_count);
    }
    return run_tiles(rollout, starts);
}

const double *rollout_states(const Rollout *rollout, int point) {
    return states_at(rollout, point);
}

bool rollout_blew_up(const Rollout *rollout, int window) {
    for (int i = first_residual(rollout, window); i < rollout->structure.block_ends[window]; i++)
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
typedef void Visit(void *context, const Flow *flow, const WindowPoint *point, int lane,
                   const double *sensitivity);

/* next += A S. A row at a time is several times slower than a whole product, but skips A's zeros. */
static void add_carried(int n, int width, const double *a, const double *now, double *next) {
    enum { ROW_SLOWNESS = 5, FEWEST_STATES = 32 }; /* with fewer, the calls outweigh the arithmetic */
    int entries = 0;
    for (int i = 0; n >= FEWEST_STATES && i < n * n; i++)
        entries += a[i] != 0;
    if (n < FEWEST_STATES || ROW_SLOWNESS * entries > n * n) {
        small_product((SmallProduct){n, n, width, a, now, next, .add = true});
        return;
    }
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = 0; j < n; j++)
            if (a[i * n + j] != 0)
                cblas_daxpy(width, a[i * n + j], now + j * width, 1, next + i * width, 1);
}

/* The sensitivity just after the edge that is at a lane's point. */
static const double *cross_edge(const RolloutSlot *slot, size_t width, int lane, const double *now) {
    const size_t n = (size_t)slot->flow.states, count = (size_t)slot->flow.parameters;
    const double *jump = slot->flow.edges->jumps + lane * n * count;
    memmove(slot->carried, now, n * width * sizeof *now);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < count; j++)
            slot->carried[i * width + j] += jump[i * count + j];
    return slot->carried;
}

/* Before any sweep, on one thread. */
static void prepare_sweeps(const Rollout *rollout) {
    const RolloutWork *work = rollout->work;
    const size_t size = rollout->flow->states * work->width;
    flow_watch(rollout->flow, rollout->monitor);
    for (int i = 0; has_known_starts(rollout) && i < rollout->windows.count; i++)
        row_copy(
            work->known_slopes + i * size,
            known_starts_sensitivity(rollout->flow->starts, rollout->windows.items[i].first, work->at_start),
            size);
}

/* Carries the sensitivity S along some windows: after a step with derivatives A and B, it is A S + B. */
static bool sweep(const Rollout *rollout, const RolloutSlot *slot, int window, int end_window, Visit *visit,
                  void *context) {
    const RolloutWork *work = rollout->work;
    const Flow *flow = &slot->flow;
    const int n = flow->states, width = (int)work->width;
    const size_t size = n * work->width;
    const int end = work->firsts[end_window];
    for (int first = work->firsts[window]; first < end; first += flow->derivative_lanes) {
        const int count = min_int(flow->derivative_lanes, end - first);
        int points[TILE];
        for (int k = 0; k < TILE; k++)
            points[k] = first + k;
        const int lanes = load_points(rollout, flow, points, count);
        flow_sense(flow, lanes, true);
        flow_differentiate(flow, rollout->integrator, lanes, slot->in_states, slot->in_unknowns, work->width);
        if (flow->edges)
            moving_edges_differentiate(flow->edges, flow->state, work->grid.points + first, count);
        if (monitor_stopped(rollout->monitor))
            return false;

        const double *now = slot->carried;
        for (int k = 0; k < count; k++) {
            const WindowPoint *point = &work->grid.points[first + k];
            double *next = slot->in_unknowns + k * size;
            if (point->first)
                now = has_known_starts(rollout) ? work->known_slopes + size * window++ : work->at_start;
            if (point->compared)
                visit(context, flow, point, k, now);
            if (point->duration == 0) /* a repeated time, or the window's end */
                continue;
            for (int i = 0; i < n; i++)
                row_fill(next + i * work->width + flow->parameters, width - flow->parameters, 0);
            const bool edge = flow->edges && flow->edges->jumped[k];
            now = edge ? cross_edge(slot, work->width, k, now) : now;
            if (edge || !(point->first && rollout->windows.anchored))
                add_carried(n, width, slot->in_states + (size_t)k * n * n, now, next);
            now = next;
        }
        memmove(slot->carried, now, size * sizeof *now);
    }
    return true;
}

typedef struct {
    const Rollout *rollout;
    const double *weights;
    NormalPart *part;
    int count; /* of residuals so far */
} Linearization;

static void add_rows(void *context, const Flow *flow, const WindowPoint *point, int lane,
                     const double *sensitivity) {
    Linearization *to = context;
    const Records *records = flow->records;
    const size_t width = to->rollout->work->width;
    const Pattern *slopes = &flow->sensor_jacobian;
    for (int i = 0, at = 0; i < records->channel_count; i++) {
        const bool measured = !isnan(records_measured(records, point->row)[i]);
        const int residual = to->count;
        to->count += measured;
        double *row =
            measured ? normal_part_add_row(to->part, to->weights[residual] * to->rollout->errors[residual])
                     : NULL;
        const double gain = measured ? to->weights[residual] / to->rollout->work->units[residual] : 0;
        if (row && flow->sensor_in_weights)
            cblas_daxpy(flow->parameters, gain,
                        flow->sensor_in_weights +
                            ((size_t)lane * records->channel_count + i) * flow->parameters,
                        1, row, 1);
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

static bool linearize_part(void *context, NormalPart *part, int first_window, int end_window, int slot) {
    const Linearization *whole = context;
    const Rollout *rollout = whole->rollout;
    return sweep(rollout, &rollout->work->slots[slot], first_window, end_window, add_rows,
                 &(Linearization){rollout, whole->weights, part, first_residual(rollout, first_window)});
}

bool rollout_linearize(const Rollout *rollout, const double *weights, NormalEquations *normal) {
    prepare_sweeps(rollout);
    return normal_fill_parts(normal, rollout->work->slot_count, linearize_part,
                             &(Linearization){rollout, weights, NULL, 0});
}

typedef struct {
    const Rollout *rollout;
    double most;
} Amplification;

/* A state's sensitivity to its own start has no unit. */
static void note_amplification(void *context, const Flow *flow, const WindowPoint *point, int lane,
                               const double *sensitivity) {
    (void)flow, (void)point, (void)lane;
    Amplification *found = context;
    const BlockStructure structure = found->rollout->structure;
    for (int i = 0; i < structure.block_size; i++)
        found->most =
            greater(fabs(sensitivity[i * found->rollout->work->width + structure.shared + i]), found->most);
}

static void amplify_part(void *context, int item, int slot) {
    Amplification *part = (Amplification *)context + item, found = *part;
    const Rollout *rollout = found.rollout;
    const Span windows = rollout_part(rollout, item);
    const bool swept =
        sweep(rollout, &rollout->work->slots[slot], windows.first, windows.end, note_amplification, &found);
    part->most = swept ? found.most : INFINITY;
}

double rollout_amplification(const Rollout *rollout) {
    Amplification parts[MOST_THREADS];
    for (int i = 0; i < MOST_THREADS; i++)
        parts[i] = (Amplification){rollout, 0};
    prepare_sweeps(rollout);
    parallel_for(rollout->structure.parts, rollout->work->slot_count, amplify_part, parts);
    double most = 0;
    for (int i = 0; i < MOST_THREADS; i++)
        most = greater(parts[i].most, most);
    return most;
}
