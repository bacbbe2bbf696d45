#include "calibrate/dead_time_scan.h"

#include "base/numbers.h"
#include "data/likely_lag.h"
#include "data/logged_delays.h"

enum { MOST_LAGS = 4096, MOST_CHANNELS = 8 }; /* round choices, which bound the work on a large log */
static const int SPANS[] = {2, 8, 32};        /* see LagQuery */
static const double LAG_RATIO = 1.6;          /* from one dead time that is tried to the next */
static const double REACH = 0.75; /* of the longest trajectory: a longer dead time leaves little to fit */
/* To find the parameter that gives a dead time. One is enough where that is linear in it. */
enum { NEWTON_STEPS = 30 };

typedef struct {
    Arena *arena;
    const Fitter *fitter;
    const MovingEdges *edges;
    const double *others; /* where the parameters of no dead time start */
    StartTrial trial;
    double interval; /* between rows */
    int lags;
    double *start;
} DeadTimeScan;

/* The first fitted parameter that moves a dead time, or -1. */
static int find_parameter(const MovingEdges *edges, int delay) {
    for (int i = 0; i < edges->parameters; i++)
        if (edges->slopes[delay * edges->parameters + i] != 0)
            return i;
    return -1;
}

/* By Newton's method, as the dead time may be a formula such as length / speed. False if it is out of reach.
 */
static bool aim(const DeadTimeScan *scan, int delay, double wanted) {
    const MovingEdges *edges = scan->edges;
    const int parameter = moving_edges_set(edges, scan->start) ? find_parameter(edges, delay) : -1;
    for (int step = 0; parameter >= 0 && step < NEWTON_STEPS; step++) {
        const double miss = wanted - edges->records->delays->times[delay], before = scan->start[parameter];
        if (fabs(miss) < scan->interval / 8)
            return true;
        scan->start[parameter] = clamp(before + miss / edges->slopes[delay * edges->parameters + parameter],
                                       scan->fitter->lower[parameter], scan->fitter->upper[parameter]);
        if (!moving_edges_set(edges, scan->start)) {
            scan->start[parameter] = before / 2;
            moving_edges_set(edges, scan->start);
        }
    }
    return false;
}

/* With the other dead times at their best so far. The edges go halfway between rows, where the fit has no
 * kink. True once there is no need to go on. */
static bool try_lag(const DeadTimeScan *scan, int delay, int lag) {
    const MovingEdges *edges = scan->edges;
    for (int i = 0; i < edges->parameters; i++)
        scan->start[i] = delays_use_parameter(&edges->records->system->delays, edges->fitted[i])
                             ? scan->trial.best->parameters[i]
                             : scan->others[i];
    return monitor_stopped(scan->fitter->monitor) ||
           (aim(scan, delay, (lag + 0.5) * scan->interval) &&
            scan->trial.try_start(scan->trial.context, scan->start));
}

static bool try_likely_lags(const DeadTimeScan *scan, int delay) {
    const Records *records = scan->edges->records;
    const int source = records->delays->sources[delay];
    for (int channel = 0; source >= 0 && channel < min_int(records->channel_count, MOST_CHANNELS); channel++)
        for (int i = 0, tried = -1; i < COUNT_OF(SPANS) && SPANS[i] < scan->lags; i++) {
            const int lag =
                likely_lag(scan->arena, records, (LagQuery){source, channel, SPANS[i], scan->lags});
            if (lag != tried && try_lag(scan, delay, lag))
                return true;
            tried = lag;
        }
    return false;
}

static bool try_geometric_lags(const DeadTimeScan *scan, int delay, int longest) {
    for (int lag = 0; lag < longest; lag = (int)(LAG_RATIO * lag) + 1)
        if (try_lag(scan, delay, lag))
            return true;
    return false;
}

/* The loss has a kink wherever the edges pass the rows, and noise can make a minimum on the wrong side of
 * one. */
static void try_neighbours(const DeadTimeScan *scan, int delay) {
    if (!moving_edges_set(scan->edges, scan->trial.best->parameters))
        return;
    const int lag =
        clamp_to_int(scan->edges->records->delays->times[delay] / scan->interval, 0, MAX_LEARNING_ROWS);
    if (lag > 0)
        try_lag(scan, delay, lag - 1);
    try_lag(scan, delay, lag + 1);
}

void dead_time_scan(Arena *arena, const Fitter *fitter, const double *guess, StartTrial trial) {
    const MovingEdges *edges = fitter->flow->edges;
    const Records *records = edges->records;
    int longest = 0;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
        longest = max_int(longest, (int)(REACH * (run->end - run->first)));
    const ArenaMark mark = arena_mark(arena);
    DeadTimeScan scan = {arena,
                         fitter,
                         edges,
                         guess,
                         trial,
                         window_grid_mean_interval(records),
                         min_int(longest, MOST_LAGS),
                         RESERVE(arena, double, edges->parameters)};
    const int count = records->delays->count;
    bool done = trial.try_start(trial.context, guess);
    for (int i = 0; !done && i < count; i++)
        done = try_likely_lags(&scan, i);
    /* A dead time may show only once the gains, or the other dead times, are right. */
    scan.others = trial.best->parameters;
    for (int i = 0; !done && i < count; i++)
        done = try_likely_lags(&scan, i);
    scan.others = guess;
    for (int i = 0; !done && i < count; i++)
        done = try_geometric_lags(&scan, i, longest);
    scan.others = trial.best->parameters;
    for (int i = 0; trial.best->loss > NOISELESS && i < count; i++)
        try_neighbours(&scan, i);
    arena_rewind(arena, mark);
}
