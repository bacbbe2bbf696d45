#include "algebraic/root_tracking.h"

#include "base/numbers.h"

enum {
    /* Where Newton's method converges quadratically, five steps take an error of 0.4 to rounding. */
    MOST_NEWTON_STEPS = 6,
    /* Calls between second opinions, each on a block of lanes. A round choice: more cost more time. */
    AUDIT_PERIOD = 32,
};
/* Once steps are below NEAR, the last two predict the error that is left, which should be rounding. */
static const double NEAR = 1e-7, LEFT = 1e-15;
/* A floor holds until its unknown has shrunk to this fraction of what the search found. A round choice. */
static const double STALE = 1e-3;
static const double SAME_ROOT = 1e4; /* in tolerances */

struct RootTracker {
    const EquationBlock *block;
    int argument_rows;
    RootSearch *search;
    /* unknowns, arguments, floors -> the unknowns after a step, its size, the orientation */
    Kernel step;
    double **inputs, **outputs, **arguments;
    FoundRoots last;
    Rows least; /* per unknown, the magnitude below which its floor is stale */
    Rows iterates[2], sizes, orientations, previous;
    int known; /* lanes of `last` */
    unsigned calls;
    bool refuted;      /* by an audit */
    int searches_left; /* calls left to the search alone, since it passed another branch */
    bool lost[TILE];
};

/* The step's size is the sum over the unknowns, each beside itself and its floor. */
static Kernel lower_step(Arena *arena, const EquationBlock *block, BlockArguments arguments) {
    const int n = block->size, first_floor = n + arguments.rows;
    TapeBuilder *builder;
    arguments.rows += n;
    Value *residuals = block_begin_tape(arena, block, arguments, n + block->pattern.count, &builder),
          *steps = RESERVE(arena, Value, n), *outputs = RESERVE(arena, Value, n + 2);
    const Value *factors = linear_system_lower_factors(block->jacobian, arena, builder, residuals + n);
    linear_system_lower_solve(block->jacobian, builder, factors, residuals, steps);
    for (int i = 0; i < n; i++) {
        tape_add_scaled(builder, 1, tape_input(i));
        tape_add_scaled(builder, -1, steps[i]);
        outputs[i] = tape_sum(builder);
        tape_add_scaled(builder, 1, tape_function(builder, OP_ABS, outputs[i], outputs[i]));
        tape_add_scaled(builder, 1 / ROOT_TOLERANCE, tape_input(first_floor + i));
        tape_add_scaled(builder, 1e-300, VALUE_ONE); /* for a root of exactly 0 */
        const Value ratio = tape_function(builder, OP_DIV, steps[i], tape_sum(builder));
        steps[i] = n == 1 ? ratio : tape_function(builder, OP_ABS, ratio, ratio);
    }
    for (int i = 0; i < n; i++)
        tape_add_scaled(builder, 1, steps[i]);
    outputs[n] = tape_sum(builder);
    outputs[n + 1] = factors[linear_system_factor_count(block->jacobian) - 1];
    return tape_finish(builder, outputs, n + 2);
}

static bool is_settled(double size, double previous) {
    return (size <= ROOT_TOLERANCE) | ((size <= NEAR) & (size * size * size <= LEFT * square(previous)));
}

static bool leaves(Interval range, double from, double to) {
    return ((to < range.min) & (from >= range.min)) | ((to > range.max) & (from <= range.max));
}

/* Marks the lanes that have not converged. Returns whether more steps may help any. */
static bool judge_steps(RootTracker *tracker, int lanes) {
    const double *sizes = tracker->sizes[0];
    double *previous = tracker->previous[0];
    bool open = false;
    for (int k = 0; k < lanes; k++) {
        const double size = fabs(sizes[k]);
        tracker->lost[k] = !is_settled(size, previous[k]);
        open |= tracker->lost[k] & (size < INFINITY);
        previous[k] = size;
    }
    return open;
}

static void track(RootTracker *tracker, int lanes) {
    const int n = tracker->block->size;
    Rows from = tracker->last.values;
    row_clear(tracker->previous[0], (size_t)lanes);
    bool open = true;
    for (int step = 0; step < MOST_NEWTON_STEPS && open; step++) {
        for (int i = 0; i < n; i++) {
            tracker->inputs[i] = from[i];
            tracker->outputs[i] = tracker->iterates[step % 2][i];
        }
        kernel_run(tracker->step, tracker->inputs, tracker->outputs, lanes);
        from = tracker->iterates[step % 2];
        open = judge_steps(tracker, lanes);
    }
    for (int k = 0; k < lanes; k++)
        tracker->lost[k] |= tracker->orientations[0][k] != tracker->last.orientations[k];
    for (int i = 0; i < n; i++) {
        const Interval range = tracker->block->unknowns[i].range;
        double *last = tracker->last.values[i];
        for (int k = 0; (range.min > -INFINITY || range.max < INFINITY) && k < lanes; k++)
            tracker->lost[k] |= leaves(range, last[k], from[i][k]);
        for (int k = 0; k < lanes; k++)
            tracker->lost[k] |= fabs(from[i][k]) < tracker->least[i][k];
        row_copy(last, from[i], (size_t)lanes);
    }
}

static bool repeats_lane_before(const RootTracker *tracker, int k) {
    bool same = k > 0 && tracker->lost[k - 1];
    for (int i = 0; same && i < tracker->argument_rows; i++)
        same = tracker->arguments[i][k] == tracker->arguments[i][k - 1];
    return same;
}

/* Spare lanes repeat the last one, and need no search of their own. */
static void search_lost(RootTracker *tracker, int lanes) {
    int list[TILE], count = 0;
    for (int k = 0; k < lanes; k++)
        if (tracker->lost[k] && !repeats_lane_before(tracker, k))
            list[count++] = k;
    if (count == 0)
        return;
    const FoundRoots last = tracker->last;
    if (root_search_run(tracker->search, tracker->arguments, list, count, last))
        tracker->searches_left = AUDIT_PERIOD;
    for (int k = list[0]; k < lanes; k++) {
        if (!tracker->lost[k])
            continue;
        const int from = k - repeats_lane_before(tracker, k);
        for (int i = 0; i < tracker->block->size; i++) {
            last.values[i][k] = last.values[i][from];
            last.floors[i][k] = last.floors[i][from];
            tracker->least[i][k] = STALE * fabs(last.values[i][k]);
        }
        last.orientations[k] = last.orientations[from];
    }
}

static bool is_trusted(const RootTracker *tracker) {
    return !tracker->refuted && tracker->searches_left == 0;
}

static void search_all(RootTracker *tracker, int lanes) {
    tracker->searches_left -= tracker->searches_left > 0;
    memset(tracker->lost, true, (size_t)lanes);
    search_lost(tracker, lanes);
}

/* Searches a block of lanes again, in turn. That also keeps their floors up to date. */
static void audit(RootTracker *tracker, int lanes) {
    const int blocks = round_up(lanes, LANE_BLOCK) / LANE_BLOCK, n = tracker->block->size;
    const int first = (int)(tracker->calls / AUDIT_PERIOD % (unsigned)blocks) * LANE_BLOCK,
              end = min_int(lanes, first + LANE_BLOCK);
    const Rows tracked = tracker->iterates[0], searched = tracker->last.values;
    for (int k = 0; k < lanes; k++)
        tracker->lost[k] = k >= first && k < end;
    for (int i = 0; i < n; i++)
        row_copy(tracked[i] + first, searched[i] + first, (size_t)(end - first));
    search_lost(tracker, lanes);
    for (int i = 0; i < n; i++)
        for (int k = first; k < end; k++) {
            const double tolerance = ROOT_TOLERANCE * fabs(searched[i][k]) + tracker->last.floors[i][k];
            tracker->refuted |= fabs(searched[i][k] - tracked[i][k]) > SAME_ROOT * tolerance;
            searched[i][k] = given_or(searched[i][k], tracked[i][k]);
        }
}

static void run_tile(RootTracker *tracker, int lanes) {
    if (is_trusted(tracker)) {
        const int known = min_int(tracker->known, lanes);
        if (known > 0)
            track(tracker, lanes);
        for (int k = known; k < lanes; k++)
            tracker->lost[k] = true;
        search_lost(tracker, lanes);
        if (++tracker->calls % AUDIT_PERIOD == 0)
            audit(tracker, lanes);
        tracker->known = max_int(tracker->known, lanes);
    }
    if (!is_trusted(tracker))
        search_all(tracker, lanes);
}

static void run(void *context, Rows inputs, Rows outputs, int lanes) {
    RootTracker *tracker = context;
    for (int first = 0; first < lanes; first += TILE) {
        const int count = min_int(TILE, lanes - first);
        for (int i = 0; i < tracker->argument_rows; i++)
            tracker->arguments[i] = inputs[i] + first;
        run_tile(tracker, count);
        for (int i = 0; i < tracker->block->size; i++)
            row_copy(outputs[i] + first, tracker->last.values[i], (size_t)count);
    }
}

RootTracker *root_tracker_of(Kernel kernel) {
    return kernel.run == run ? kernel.context : NULL;
}

Kernel root_tracker_tape(const RootTracker *tracker) {
    return tracker->step;
}

/* As track(), for the first lane. Returns whether it found the root. */
static bool track_point(const RootTracker *tracker, const RootTapeRunner *runner, const double *arguments) {
    const int n = tracker->block->size;
    const FoundRoots last = tracker->last;
    for (int i = 0; i < tracker->argument_rows; i++)
        runner->inputs[n + i] = arguments[i];
    for (int i = 0; i < n; i++)
        runner->inputs[n + tracker->argument_rows + i] = *last.floors[i];
    bool settled = false;
    double previous = 0;
    for (int step = 0; step < MOST_NEWTON_STEPS && !settled; step++) {
        for (int i = 0; i < n; i++)
            runner->inputs[i] = step == 0 ? *last.values[i] : runner->outputs[i];
        runner->run(runner->context);
        settled = is_settled(fabs(runner->outputs[n]), previous);
        previous = runner->outputs[n];
    }
    settled &= runner->outputs[n + 1] == *last.orientations;
    for (int i = 0; i < n; i++) {
        settled &= !leaves(tracker->block->unknowns[i].range, *last.values[i], runner->outputs[i]) &&
                   fabs(runner->outputs[i]) >= *tracker->least[i];
        *last.values[i] = runner->outputs[i];
    }
    return settled;
}

void root_tracker_run_point(RootTracker *tracker, const RootTapeRunner *runner, const double *arguments,
                            double *roots) {
    const bool tracked = tracker->known > 0 && is_trusted(tracker) && track_point(tracker, runner, arguments);
    const bool audited = ++tracker->calls % AUDIT_PERIOD == 0;
    if (!tracked || audited) {
        rows_list(tracker->arguments, arguments, tracker->argument_rows, 1);
        if (tracked)
            audit(tracker, 1);
        if (!tracked || !is_trusted(tracker))
            search_all(tracker, 1);
        tracker->known = max_int(tracker->known, 1);
    }
    for (int i = 0; i < tracker->block->size; i++)
        roots[i] = *tracker->last.values[i];
}

Kernel root_tracking_create(Arena *arena, const EquationBlock *block, BlockArguments arguments) {
    const int n = block->size;
    const Rows values = rows_create(arena, 4 * n + 4, TILE), floors = values + n, iterates = floors + n,
               single = iterates + 2 * (size_t)n;
    RootTracker *tracker = NEW(arena, RootTracker, 1);
    *tracker = (RootTracker){block,
                             arguments.rows,
                             root_search_create(arena, block, arguments),
                             lower_step(arena, block, arguments),
                             .inputs = NEW(arena, double *, 2 * n + arguments.rows),
                             .outputs = NEW(arena, double *, n + 2),
                             .least = rows_create(arena, n, TILE),
                             .last = {values, floors, single[0]},
                             .iterates = {iterates, iterates + n},
                             .sizes = single + 1,
                             .orientations = single + 2,
                             .previous = single + 3};
    tracker->arguments = tracker->inputs + n;
    memcpy(tracker->arguments + arguments.rows, floors, (size_t)n * sizeof *floors);
    tracker->outputs[n] = tracker->sizes[0];
    tracker->outputs[n + 1] = tracker->orientations[0];
    return (Kernel){run, tracker};
}
