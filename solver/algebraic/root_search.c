#include "algebraic/root_search.h"

#include <float.h>

#include "base/numbers.h"
#include "base/random.h"
#include "expr/lower.h"

/* Round choices, which trade the reach of a search against the time that it takes to fail. */
enum {
    MOST_STARTS = 24,   /* which go out to 4^8 times the guess */
    MOST_TRIALS = 150,  /* with the restrictions, and again without */
    MOST_REFUSALS = 30, /* of trials in a row, which shorten a step to 1e-33 */
    MOST_CLIPPED = 12,  /* steps, each of which goes CLIP of the way to a bound: 24 decades in all */
    MOST_IDLE = 4,      /* steps that leave more than IDLE of the way to go, as they do at a fold */
    MOST_STAGES = 200,  /* of a continuation */
    MOST_STAGE_TRIALS = 8,
};
/* Of a continuation's whole way; round choices. */
static const double FIRST_STRIDE = 1.0 / 16, LEAST_STRIDE = 1e-7;
static const double IDLE = 1 - 1e-6;
static const double CLIP = 0.99;
/* A step may be this many times the last, so that one from near a fold does not leap to another branch. */
static const double GROWTH = 4;
/* Far from its root, the next step down an exponential is as long as the last, and down a parabola half as
 * long. When more than this is left to go in the same direction, steps are doubled. */
static const double SLOW = 0.45;
static const double ROUNDING = 4 * DBL_EPSILON;

/* Moving the arguments from the block's anchor to their true values, in stages. */
typedef struct {
    int stages;             /* 0 until it is resorted to */
    double reached, stride; /* fractions of the way */
    double *root, *slope;   /* at the last stage that was solved, and its change with the fraction */
    double *target;         /* per row of arguments */
} RootContinuation;

/* The search in one lane. */
typedef struct {
    enum { SEEKING_START, STEPPING, ENDED } phase;
    bool restricted, clipped;
    bool met_reversal; /* of the orientation */
    int trials, refusals, clips, idle;
    double orientation, damping;
    double *point, *step; /* the last that was accepted, and Newton's step from there, to be subtracted */
    RootContinuation way;
} LaneSearch;

struct RootSearch {
    const EquationBlock *block;
    int argument_rows, factor_count;
    /* the trial, the arguments -> its steps, its floors, its residuals, their rounding errors, its factors */
    Kernel linearise;
    /* those residuals, the factors at the last accepted point -> the step that those factors would take */
    Kernel correct;
    double **trial, **steps, **floors, **residuals, **errors, **factors, **kept, **corrections;
    double *origin; /* per row of arguments, its value at the anchor */
    LaneSearch lanes[LANE_BLOCK];
    bool ambiguous;
};

Value *block_begin_tape(Arena *arena, const EquationBlock *block, BlockArguments arguments, int count,
                        TapeBuilder **builder) {
    *builder = tape_begin(arena, block->size + arguments.rows, arguments.monitor);
    Value *inputs = RESERVE(arena, Value, block->size + block->arguments);
    for (int i = 0, row = 0; i < block->size + block->arguments; i++) {
        const double constant = i < block->size ? NAN : arguments.constants[i - block->size];
        inputs[i] = isnan(constant) ? tape_input(row++) : tape_constant(*builder, constant);
    }
    return graph_lower_onto(arena, block->graph, *builder, inputs, block->nodes, count, &(CallKernels){0});
}

static Kernel lower_linearisation(Arena *arena, const EquationBlock *block, BlockArguments arguments) {
    const int n = block->size, factor_count = linear_system_factor_count(block->jacobian);
    TapeBuilder *builder;
    Value *residuals = block_begin_tape(arena, block, arguments, 2 * n + block->pattern.count, &builder),
          *errors = residuals + n + block->pattern.count,
          *outputs = RESERVE(arena, Value, 4 * n + factor_count);
    const Value *factors = linear_system_lower_factors(block->jacobian, arena, builder, residuals + n);
    for (int i = 0; i < n; i++) {
        outputs[2 * n + i] = residuals[i];
        outputs[3 * n + i] = errors[i];
    }
    for (int i = 0; i < factor_count; i++)
        outputs[4 * n + i] = factors[i];
    linear_system_lower_solve(block->jacobian, builder, factors, residuals, outputs);
    linear_system_lower_solve(block->jacobian, builder, factors, errors, outputs + n);
    return tape_finish_split(builder, outputs, 4 * n + factor_count, LANE_BLOCK).second;
}

static Kernel lower_correction(Arena *arena, const EquationBlock *block) {
    const int n = block->size, count = n + linear_system_factor_count(block->jacobian);
    TapeBuilder *builder = tape_begin(arena, count, NULL);
    Value *inputs = RESERVE(arena, Value, count), *outputs = RESERVE(arena, Value, n);
    for (int i = 0; i < count; i++)
        inputs[i] = tape_input(i);
    linear_system_lower_solve(block->jacobian, builder, inputs + n, inputs, outputs);
    return tape_finish_split(builder, outputs, n, LANE_BLOCK).second;
}

RootSearch *root_search_create(Arena *arena, const EquationBlock *block, BlockArguments arguments) {
    const int n = block->size, factors = linear_system_factor_count(block->jacobian);
    RootSearch *search = NEW(arena, RootSearch, 1);
    *search = (RootSearch){block,
                           arguments.rows,
                           factors,
                           lower_linearisation(arena, block, arguments),
                           lower_correction(arena, block),
                           .trial = rows_create(arena, n + arguments.rows, LANE_BLOCK),
                           .steps = rows_create(arena, 4 * n + factors, LANE_BLOCK),
                           .kept = rows_create(arena, n + factors, LANE_BLOCK),
                           .corrections = rows_create(arena, n, LANE_BLOCK)};
    search->floors = search->steps + n;
    search->residuals = search->floors + n;
    search->errors = search->residuals + n;
    search->factors = search->errors + n;
    for (int i = 0; i < n; i++)
        search->kept[i] = search->residuals[i];
    search->origin = RESERVE(arena, double, arguments.rows);
    for (int i = 0, row = 0; i < block->arguments; i++)
        if (isnan(arguments.constants[i]))
            search->origin[row++] = block->anchor[n + i];
    const size_t size = (size_t)n, each = 4 * size + (size_t)arguments.rows;
    double *own = NEW(arena, double, LANE_BLOCK *each);
    for (LaneSearch *lane = search->lanes; lane < search->lanes + LANE_BLOCK; lane++, own += each)
        *lane =
            (LaneSearch){.point = own,
                         .step = own + size,
                         .way = {.root = own + 2 * size, .slope = own + 3 * size, .target = own + 4 * size}};
    return search;
}

static double typical(const AlgebraicUnknown *unknown) {
    return unknown->guess == 0 ? 1 : fabs(unknown->guess);
}

static double clip(double from, double to, Interval range) {
    return clamp(to, from + CLIP * (range.min - from), from + CLIP * (range.max - from));
}

/* The guess, then ever further from it: upwards, downwards, and in a mix of the two. */
static void propose_start(const RootSearch *search, int k) {
    const LaneSearch *lane = &search->lanes[k];
    const int round = (lane->trials - 1) / 3, way = (lane->trials - 1) % 3;
    Random random = {(uint64_t)lane->trials};
    for (int i = 0; i < search->block->size; i++) {
        const AlgebraicUnknown *unknown = &search->block->unknowns[i];
        double start = unknown->guess;
        if (lane->trials > 0)
            start += typical(unknown) * ldexp(way == 2 ? random_uniform(&random, -2, 2)
                                                       : (way ? -1 : 1) * random_uniform(&random, 0.5, 1),
                                              2 * round);
        search->trial[i][k] = lane->restricted ? clip(unknown->guess, start, unknown->range) : start;
    }
}

static void propose_step(RootSearch *search, int k) {
    LaneSearch *lane = &search->lanes[k];
    lane->clipped = false;
    for (int i = 0; i < search->block->size; i++) {
        const double free = lane->point[i] - lane->damping * lane->step[i];
        search->trial[i][k] =
            lane->restricted ? clip(lane->point[i], free, search->block->unknowns[i].range) : free;
        lane->clipped |= search->trial[i][k] != free;
    }
}

static void begin_lane(LaneSearch *lane, bool restricted) {
    *lane =
        (LaneSearch){SEEKING_START, restricted, .point = lane->point, .step = lane->step, .way = lane->way};
}

/* Newton's method starts on the line through the last two stages' roots. */
static void begin_stage(RootSearch *search, int k) {
    RootContinuation *way = &search->lanes[k].way;
    const int n = search->block->size;
    begin_lane(&search->lanes[k], true);
    way->stages++;
    way->stride = lesser(way->stride, 1 - way->reached);
    const double left = 1 - way->reached - way->stride;
    for (int i = 0; i < n; i++)
        search->trial[i][k] =
            clip(way->root[i], way->root[i] + way->stride * way->slope[i], search->block->unknowns[i].range);
    for (int i = 0; i < search->argument_rows; i++)
        search->trial[n + i][k] = way->target[i] + left * (search->origin[i] - way->target[i]);
}

static void begin_continuation(RootSearch *search, int k) {
    RootContinuation *way = &search->lanes[k].way;
    const int n = search->block->size;
    way->reached = 0;
    way->stride = FIRST_STRIDE;
    row_copy(way->root, search->block->anchor, (size_t)n);
    row_clear(way->slope, (size_t)n);
    for (int i = 0; i < search->argument_rows; i++)
        way->target[i] = search->trial[n + i][k];
    begin_stage(search, k);
}

/* After a stage short of the end. False if it is time to give up. */
static bool next_stage(RootSearch *search, int k, bool solved) {
    RootContinuation *way = &search->lanes[k].way;
    for (int i = 0; solved && i < search->block->size; i++) {
        way->slope[i] = (search->trial[i][k] - way->root[i]) / way->stride;
        way->root[i] = search->trial[i][k];
    }
    way->reached += solved ? way->stride : 0;
    way->stride *= solved ? 2 : 0.25;
    begin_stage(search, k);
    return way->stages <= MOST_STAGES && (solved || way->stride >= LEAST_STRIDE);
}

static double orientation_of(const RootSearch *search, int k) {
    return search->factors[search->factor_count - 1][k];
}

static double floor_of(const RootSearch *search, int i, int k) {
    return isfinite(search->floors[i][k]) ? ROUNDING * fabs(search->floors[i][k]) : 0;
}

static double tolerance_of(const RootSearch *search, int i, int k) {
    return ROOT_TOLERANCE * fabs(search->trial[i][k]) + floor_of(search, i, k);
}

static bool has_step(const RootSearch *search, int k) {
    bool finite = true;
    for (int i = 0; i < search->block->size; i++)
        finite &= isfinite(search->steps[i][k]) && isfinite(search->errors[i][k]);
    return finite && fabs(orientation_of(search, k)) == 1;
}

/* Either its step is negligible, or its residuals are mere rounding, as they may be at a singular root. */
static bool is_root(const RootSearch *search, int k) {
    bool settled = has_step(search, k), rounding = true, vanished = false, at_zero = false;
    for (int i = 0; i < search->block->size; i++) {
        settled &= fabs(search->steps[i][k]) <= tolerance_of(search, i, k);
        rounding &= isfinite(search->errors[i][k]) &&
                    fabs(search->residuals[i][k]) <= ROUNDING * search->errors[i][k];
        vanished |= search->errors[i][k] == 0;
        at_zero |= search->trial[i][k] == 0;
    }
    return settled || (rounding && (at_zero || !vanished)); /* exp(-1000) is 0 only by underflow */
}

static double weight_of(const RootSearch *search, int i, int k) {
    return 1 / greater(fabs(search->lanes[k].point[i]), typical(&search->block->unknowns[i]));
}

/* For Deuflhard's natural monotonicity test, which the equations' scales do not affect: the step that the
 * same factors would take from the trial, over the last one. Unknowns that have settled do not count. */
static double way_left(const RootSearch *search, int k) {
    const LaneSearch *lane = &search->lanes[k];
    double before = 0, after = 0;
    for (int i = 0; i < search->block->size; i++) {
        const double weight = weight_of(search, i, k), tolerance = ROOT_TOLERANCE * fabs(lane->point[i]);
        before += weight * greater(0, fabs(lane->step[i]) - tolerance);
        after += weight * greater(0, fabs(search->corrections[i][k]) - tolerance -
                                         lesser(floor_of(search, i, k), fabs(lane->step[i])));
    }
    return after == 0 ? 0 : after / before;
}

static double next_damping(const RootSearch *search, int k) {
    const LaneSearch *lane = &search->lanes[k];
    double last = 0, next = 0, along = 0;
    for (int i = 0; i < search->block->size; i++) {
        const double weight = weight_of(search, i, k), a = weight * lane->step[i],
                     b = weight * search->steps[i][k];
        last += a * a;
        next += b * b;
        along += a * b;
    }
    const double wanted = lane->damping >= 1 && along > SLOW * last ? 2 * lane->damping : 1;
    return lesser(GROWTH * lane->damping * sqrt(last / next), wanted);
}

static void accept(RootSearch *search, int k) {
    LaneSearch *lane = &search->lanes[k];
    const int n = search->block->size;
    lane->damping = lane->phase == STEPPING ? next_damping(search, k) : 1;
    lane->phase = STEPPING;
    lane->orientation = orientation_of(search, k);
    lane->refusals = 0;
    lane->clips += lane->clipped;
    for (int i = 0; i < n; i++) {
        lane->point[i] = search->trial[i][k];
        lane->step[i] = search->steps[i][k];
    }
    for (int i = 0; i < search->factor_count; i++)
        search->kept[n + i][k] = search->factors[i][k];
}

static void end_lane(RootSearch *search, int k, bool solved, FoundRoots found, int place) {
    const bool steps = solved && has_step(search, k);
    for (int i = 0; i < search->block->size; i++) {
        const bool small = steps && fabs(search->steps[i][k]) <= tolerance_of(search, i, k);
        found.values[i][place] = solved ? search->trial[i][k] - (small ? search->steps[i][k] : 0) : NAN;
        found.floors[i][place] = floor_of(search, i, k);
    }
    found.orientations[place] = steps ? orientation_of(search, k) : 0;
    search->lanes[k].phase = ENDED;
}

/* Judges a lane's trial, and makes the next. */
static void advance(RootSearch *search, int k, FoundRoots found, int place) {
    LaneSearch *lane = &search->lanes[k];
    const double wanted = lane->phase == STEPPING ? lane->orientation : search->block->orientation;
    const bool reversed = wanted * orientation_of(search, k) < 0, allowed = !(reversed && lane->restricted);
    lane->met_reversal |= reversed;
    const bool staged = lane->way.stages > 0;
    if (allowed && is_root(search, k)) {
        const bool arrived = !staged || lane->way.stride == 1 - lane->way.reached;
        search->ambiguous |= arrived && lane->restricted && lane->met_reversal;
        if (arrived || !next_stage(search, k, true))
            end_lane(search, k, arrived, found, place);
        return;
    }
    const double left = !allowed || !has_step(search, k) ? INFINITY
                        : lane->phase == STEPPING        ? way_left(search, k)
                                                         : 0;
    if (left < 1 || (left == 1 && lane->clipped)) {
        lane->idle += left > IDLE && !lane->clipped;
        accept(search, k);
    } else {
        lane->damping = lane->damping > 1 ? 1 : ldexp(lane->damping, -min_int(++lane->refusals, 4));
    }
    const bool lost = ++lane->trials > (lane->phase == STEPPING ? MOST_TRIALS : MOST_STARTS) ||
                      lane->refusals > MOST_REFUSALS || lane->clips > MOST_CLIPPED || lane->idle > MOST_IDLE;
    if (staged && (lane->phase == SEEKING_START || lane->trials > MOST_STAGE_TRIALS)) {
        if (!next_stage(search, k, false))
            end_lane(search, k, false, found, place);
        return;
    }
    if (lost && !staged && !lane->restricted) {
        begin_continuation(search, k);
        return;
    }
    if (lost && !staged)
        begin_lane(lane, false);
    if (lane->phase == STEPPING)
        propose_step(search, k);
    else
        propose_start(search, k);
}

static void search_block(RootSearch *search, Rows arguments, const int *places, int count, FoundRoots found) {
    const int n = search->block->size;
    int open = 0;
    for (int k = 0; k < count; k++) {
        search->lanes[k].way.stages = 0;
        begin_lane(&search->lanes[k], true);
        propose_start(search, k);
        bool defined = true;
        for (int i = 0; i < search->argument_rows; i++)
            defined &= !isnan(search->trial[n + i][k] = arguments[i][places[k]]);
        if (!defined)
            end_lane(search, k, false, found, places[k]);
        open += defined;
    }
    for (int i = 0; i < n + search->argument_rows; i++)
        row_pad(search->trial[i], count);
    while (open > 0) {
        kernel_run(search->linearise, search->trial, search->steps, LANE_BLOCK);
        kernel_run(search->correct, search->kept, search->corrections, LANE_BLOCK);
        for (int k = 0; k < count; k++)
            if (search->lanes[k].phase != ENDED) {
                advance(search, k, found, places[k]);
                open -= search->lanes[k].phase == ENDED;
            }
    }
}

bool root_search_run(RootSearch *search, Rows arguments, const int *lanes, int count, FoundRoots found) {
    search->ambiguous = false;
    for (int first = 0; first < count; first += LANE_BLOCK)
        search_block(search, arguments, lanes + first, min_int(LANE_BLOCK, count - first), found);
    return search->ambiguous;
}
