#include "fit/rollout.h"

#include <string.h>

#include "base/numbers.h"
#include "base/parallel.h"
#include "data/logged_delays.h"
#include "fit/rollout_work.h"

enum { POLL_EVERY = 32 };        /* steps between looks at the clock */
static const double BLOWN = 1e8; /* an error of this many spreads counts as a blow-up */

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
        if (count == 1 && rollout->integrator == INTEGRATOR_RK4 &&
            flow_advance_alone(flow, rollout->work->grid.points[*points], states_at(rollout, *points),
                               states_at(rollout, *points + 1))) {
            ++*points;
            continue;
        }
        flow_advance(flow, rollout->integrator, load_points(rollout, flow, points, count));
        for (int k = 0; k < count; k++) {
            double *next = states_at(rollout, ++points[k]);
            for (size_t i = 0; i < n; i++)
                next[i] = flow->next[i][k];
        }
    }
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
