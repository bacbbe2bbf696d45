#include "fit/step_control.h"

#include <float.h>
#include <limits.h>

#include "base/footprint.h"
#include "base/numbers.h"

/* The usual controller (Hairer and Wanner, Solving ODEs II, IV.8), for an estimate of this order. */
static const double SAFETY = 0.8, MOST_GROWTH = 8, MOST_SHRINKAGE = 0.125, ERROR_ORDER = 4;
/* A step of the run before still suits while its error is at most this many tolerances, and has not fallen
 * from near one to nearly nothing. A wider band changes the steps less often, but fits them less well. */
static const double KEPT_ERROR = 3, NEAR_TOLERANCE = 0.02, NEARLY_NOTHING = 1e-3;
/* Of the largest state: the least that another counts as. One that starts from zero has no size of its own.
 */
static const double LEAST_SCALE = 1e-8;
/* Round choices, which bound the time spent on a wild model. For each substep that RK4 may take, the windows
 * share SHARED_STEPS for their transients. A run may also take only GROWTH times the steps of the one before,
 * which is a trust region on the parameters. */
enum { SHARED_STEPS = 256, LEAST_STEPS = 256, GROWTH = 4 };

typedef struct {
    WindowPoint point;
    int window;
    double error; /* over the tolerance, when the step was chosen */
} TakenStep;

/* A window under way. */
typedef struct {
    int window;
    const WindowPoint *interval, *last; /* points of the coarse grid */
    double offset;                      /* into that interval */
    double wanted, length;              /* of the next step, and as it is tried */
    int kept;                           /* the step of the run before that it follows, or -1 */
    int tries_left;
    double *states, *scales;
} WindowCursor;

struct StepControl {
    Arena *arena;
    const Flow *flow;
    WindowGrid coarse;
    Integration integration;
    const Monitor *monitor;
    WindowCursor cursors[TILE];
    int most_steps; /* that memory allows */

    /* The run under way, in the order of its steps. */
    int count, capacity;
    TakenStep *taken;
    double *taken_states;
    bool failed;

    /* The run before, window by window. */
    bool has_run; /* and nothing failed in it */
    WindowGrid grid;
    int grid_capacity;
    double *states, *errors;
    int *firsts; /* per window, and then the end */
    int *counts;
};

StepControl *step_control_create(Arena *arena, const Flow *flow, WindowGrid coarse, Integration integration,
                                 const Monitor *monitor) {
    /* Two copies of each step, and as much again that was outgrown. */
    const double numbers_per_step = 4 * (flow->states + (double)sizeof(TakenStep) / sizeof(double));
    StepControl *control = NEW(arena, StepControl, 1);
    *control = (StepControl){arena,
                             flow,
                             coarse,
                             integration,
                             monitor,
                             .most_steps = clamp_to_int(footprint_spare_numbers(arena) / numbers_per_step,
                                                        2 * coarse.count, INT_MAX / 4),
                             .grid.lanes = RESERVE(arena, WindowLane, coarse.lane_count),
                             .grid.lane_count = coarse.lane_count,
                             .firsts = NEW(arena, int, coarse.lane_count + 1),
                             .counts = NEW(arena, int, coarse.lane_count)};
    for (int k = 0; k < min_int(TILE, coarse.lane_count); k++)
        control->cursors[k] = (WindowCursor){.states = RESERVE(arena, double, flow->states),
                                             .scales = RESERVE(arena, double, flow->states)};
    return control;
}

static WindowPoint point_of(const WindowCursor *cursor) {
    WindowPoint point =
        cursor->offset > 0 ? window_point_after(*cursor->interval, cursor->offset) : *cursor->interval;
    point.duration = cursor->length;
    return point;
}

/* Notes the cursor's point and states. */
static void take(StepControl *control, const WindowCursor *cursor, double error) {
    const size_t n = (size_t)control->flow->states, count = (size_t)control->count++;
    if (control->count > control->capacity) {
        const int capacity = control->capacity = max_int(2 * control->capacity, 2 * control->coarse.count);
        TakenStep *taken = RESERVE(control->arena, TakenStep, capacity);
        double *states = RESERVE(control->arena, double, (n * capacity));
        if (count > 0) {
            memcpy(taken, control->taken, count * sizeof *taken);
            row_copy(states, control->taken_states, count * n);
        }
        control->taken = taken;
        control->taken_states = states;
    }
    control->taken[count] = (TakenStep){point_of(cursor), cursor->window, error};
    row_copy(control->taken_states + count * n, cursor->states, n);
    control->counts[cursor->window]++;
}

static void begin(const StepControl *control, WindowCursor *cursor, WindowLane lane, const double *starts) {
    const Records *records = control->flow->records;
    const size_t n = (size_t)control->flow->states;
    const double most = control->integration.most_substeps;
    double tries =
        most * lane.count / 2 + greater(LEAST_STEPS, most * SHARED_STEPS / control->coarse.lane_count);
    const int *before = control->firsts + lane.window;
    if (before[1] > 0)
        tries = lesser(tries, GROWTH * (before[1] - before[0]) + LEAST_STEPS);
    const WindowPoint *first = control->coarse.points + lane.first;
    *cursor = (WindowCursor){.window = lane.window,
                             .interval = first,
                             .last = first + lane.count - 1,
                             .wanted = INFINITY,
                             .kept = control->has_run ? before[0] : -1,
                             .tries_left = clamp_to_int(tries, 1, INT_MAX),
                             .states = cursor->states,
                             .scales = cursor->scales};
    row_copy(cursor->states, starts + lane.window * n, n);
    for (size_t i = 0; i < n; i++)
        cursor->scales[i] = fabs(cursor->states[i]);
    for (const Channel *of = records->channels; of < records->channels + records->channel_count; of++)
        if (of->state != NOT_A_STATE)
            cursor->scales[of->state] = greater(of->spread, cursor->scales[of->state]);
}

/* Sets the length of the next step, so that equal ones would end with the interval. */
static void choose_length(const StepControl *control, WindowCursor *cursor) {
    const double left = cursor->interval->duration - cursor->offset;
    cursor->length = cursor->kept >= 0 ? control->grid.points[cursor->kept].duration
                                       : left / greater(1, ceil(left / cursor->wanted));
}

/* Of the step in a lane, over the tolerance: NAN if the step failed. */
static double error_in(const StepControl *control, const WindowCursor *cursor, int lane) {
    const Flow *flow = control->flow;
    double largest = DBL_MIN / LEAST_SCALE, worst = 0;
    for (int i = 0; i < flow->states; i++) {
        if (!isfinite(flow->next[i][lane] + flow->errors[i][lane]))
            return NAN;
        largest = greater(greater(cursor->scales[i], fabs(flow->next[i][lane])), largest);
    }
    for (int i = 0; i < flow->states; i++) {
        const double scale =
            greater(greater(cursor->scales[i], fabs(flow->next[i][lane])), LEAST_SCALE * largest);
        worst = greater(fabs(flow->errors[i][lane]) / scale, worst);
    }
    return worst / control->integration.tolerance;
}

static void give_up(StepControl *control, WindowCursor *cursor) {
    control->failed = true;
    for (; cursor->interval < cursor->last; cursor->interval++) {
        cursor->length = cursor->interval->duration - cursor->offset;
        take(control, cursor, 0);
        row_fill(cursor->states, control->flow->states, NAN);
        cursor->offset = 0;
    }
}

static void accept(StepControl *control, WindowCursor *cursor, int lane, double error) {
    const Flow *flow = control->flow;
    take(control, cursor, error);
    for (int i = 0; i < flow->states; i++) {
        cursor->states[i] = flow->next[i][lane];
        cursor->scales[i] = greater(fabs(cursor->states[i]), cursor->scales[i]);
    }
    cursor->offset += cursor->length;
    if (cursor->interval->duration - cursor->offset <=
        cursor->length / 4) { /* or else a whole step is left */
        cursor->interval++;
        cursor->offset = 0;
    }
}

/* Accepts or rejects the step that was tried in a lane. */
static void judge(StepControl *control, WindowCursor *cursor, int lane) {
    const double error = error_in(control, cursor, lane);
    const bool kept = cursor->kept >= 0;
    const double chosen = kept ? control->errors[cursor->kept] : error;
    const bool accepted = error <= (kept ? KEPT_ERROR : 1);
    const bool outgrown = chosen > NEAR_TOLERANCE && error < NEARLY_NOTHING * chosen;
    cursor->kept = kept && accepted && !outgrown ? cursor->kept + 1 : -1;
    if (cursor->length > 0)
        cursor->wanted = cursor->length * (isnan(error) ? MOST_SHRINKAGE
                                                        : clamp(SAFETY * pow(error, -1 / ERROR_ORDER),
                                                                MOST_SHRINKAGE, MOST_GROWTH));
    if (accepted)
        accept(control, cursor, lane, chosen);
    const bool vanishing =
        !(cursor->wanted >
          DBL_EPSILON * greater(16 * cursor->offset, DBL_EPSILON * cursor->interval->duration));
    if (cursor->interval < cursor->last &&
        (--cursor->tries_left <= 0 || control->count >= control->most_steps ||
         (!accepted && (vanishing || cursor->length == 0))))
        give_up(control, cursor);
}

/* Sorts the steps that were taken by their windows. */
static void gather(StepControl *control) {
    const size_t n = (size_t)control->flow->states;
    WindowGrid *grid = &control->grid;
    if (control->grid_capacity < control->count) {
        const int capacity = control->grid_capacity = control->capacity;
        grid->points = RESERVE(control->arena, WindowPoint, capacity);
        control->errors = RESERVE(control->arena, double, capacity);
        control->states = RESERVE(control->arena, double, (n * capacity));
    }
    grid->count = 0;
    for (int window = 0; window < grid->lane_count; window++) {
        grid->lanes[window] = (WindowLane){grid->count, 0, window};
        grid->count += control->counts[window];
        control->firsts[window + 1] = control->failed ? control->firsts[window + 1] : grid->count;
    }
    for (size_t i = 0; i < (size_t)control->count; i++) {
        WindowLane *lane = &grid->lanes[control->taken[i].window];
        const int at = lane->first + lane->count++;
        grid->points[at] = control->taken[i].point;
        control->errors[at] = control->taken[i].error;
        row_copy(control->states + at * n, control->taken_states + i * n, n);
    }
    window_grid_sort(*grid);
    control->has_run = !control->failed;
}

bool step_control_run(StepControl *control, const double *starts, WindowGrid *grid, double **states) {
    const Flow *flow = control->flow;
    WindowCursor *cursors = control->cursors;
    control->count = 0;
    control->failed = false;
    memset(control->counts, 0, (size_t)control->coarse.lane_count * sizeof *control->counts);
    for (int active = 0, begun = 0; active > 0 || begun < control->coarse.lane_count;) {
        while (active < TILE && begun < control->coarse.lane_count)
            begin(control, &cursors[active++], control->coarse.lanes[begun++], starts);
        for (int k = active - 1; k >= 0; k--) {
            choose_length(control, &cursors[k]);
            if (cursors[k].interval == cursors[k].last) {
                take(control, &cursors[k], 0);
                const WindowCursor ended = cursors[k];
                cursors[k] = cursors[--active];
                cursors[active] = ended;
            }
        }
        if (active == 0)
            continue;
        const int lanes = round_up(active, LANE_BLOCK);
        for (int k = 0; k < lanes; k++) {
            const WindowCursor *cursor = &cursors[min_int(k, active - 1)];
            flow_load(flow, k, point_of(cursor), cursor->states);
        }
        flow_advance_checked(flow, lanes);
        if (monitor_stopped(control->monitor))
            return false;
        for (int k = 0; k < active; k++)
            judge(control, &cursors[k], k);
    }
    gather(control);
    *grid = control->grid;
    *states = control->states;
    return true;
}
