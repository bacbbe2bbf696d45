/* A margin's least value lies at a sample, or next to one that is below its neighbours. A bound is as smooth
 * as the motion, so a parabola finds it. A constraint may be any function of the motion, such as the distance
 * from a small obstacle, so the dip is followed down by integrating to further points. */
#include "search/margins.h"

#include <float.h>
#include <string.h>

#include "base/simd.h"
#include "transcribe/builder.h"

enum { MOST_PROBES = 30 }; /* golden section alone narrows a dip a millionfold in that many */
enum { DEPTH_MOVES = 24 }; /* halvings of a variable's scale, down to 1e-7 of it */
enum { NEAR_MOVE = 7 };    /* the first of those that is under 1% */
/* A motion may later stray far from a limit, which should not loosen it. So its range counts for no more than
 * this round number of times the margin at the start. */
static const double STARTS_OF_RANGE = 10;
static const double SETTLED = 1e-4; /* of a dip's first depth: a tenth of MARGIN_TOLERANCE */

/* Three moments, with the least margin at the middle one. They are fractions of the window, since a clock
 * that counts from 1970 could not tell them apart. */
typedef struct {
    int limit, lane, sample; /* the sample is the one that probes start from */
    double at[3], margin[3], depth, expected;
} Dip;

struct MarginScan {
    Dense *dense;
    const Shooting *shooting;
    int states, count; /* the system's states, and the limits */
    const Map *map;    /* the values of the limits that are not states' */
    Rows values[WINDOW_SAMPLES], inputs, reached, probed;
    Dip dips[TILE];
    int dip_count;
    bool keeps_curves;

    Arena *arena;
    const double *w;
    Margins margins;
    double *highest, *first; /* per limit: of its margin, and that at the start */
    Rows worst;              /* per limit: the map's inputs near its least margin */
};

MarginScan *margins_create(Arena *arena, Dense *dense) {
    const System *system = dense->shooting->scenario->system;
    const int n = system->first_control, m = system->spec.control_count,
              computed = m + system->spec.constraint_count;
    Node *nodes = NEW(arena, Node, computed);
    for (int i = 0; i < computed; i++)
        nodes[i] = i < m ? system->controls[i] : system->constraints[i - m].value;
    MarginScan *scan = NEW(arena, MarginScan, 1);
    scan->dense = dense;
    scan->shooting = dense->shooting;
    scan->states = n;
    scan->count = n + computed;
    scan->map = builder_compile(arena, dense->shooting, nodes, computed);
    for (int s = 0; s < WINDOW_SAMPLES; s++)
        scan->values[s] = rows_create(arena, computed, TILE);
    scan->inputs = rows_create(arena, dense->fine.map->shape.inputs, TILE);
    scan->reached = rows_create(arena, dense->fine.map->outputs, TILE);
    scan->probed = rows_create(arena, computed, TILE);
    return scan;
}

void margins_keep_curves(MarginScan *scan) {
    scan->keeps_curves = true;
}

static Margin describe(const Scenario *scenario, int limit) {
    const System *system = scenario->system;
    const Interval unbounded = {-INFINITY, INFINITY};
    if (limit >= system->first_setting) {
        const Constraint *constraint = &system->constraints[limit - system->first_setting];
        return (Margin){constraint->first_nodes > 0 ? NULL : constraint->text,
                        ROW_CONSTRAINT,
                        .equality = constraint->min == constraint->max,
                        .penalty = constraint->penalty,
                        .least = INFINITY,
                        .variable = constraint->variable,
                        .range = unbounded};
    }
    const PhaseBounds *phased = scenario_phase_bounds(scenario, limit);
    const bool bounded =
        scenario->min[limit] > -NO_REAL_BOUND || scenario->max[limit] < NO_REAL_BOUND || phased;
    const Variable *variable = system_variable(system, limit);
    return (Margin){bounded ? variable->name : NULL,
                    ROW_BOUNDS,
                    .equality = scenario->min[limit] == scenario->max[limit],
                    .penalty = variable->penalty,
                    .least = INFINITY,
                    .range = scenario_bounds_vary(scenario, limit)
                                 ? unbounded
                                 : (Interval){scenario->min[limit], scenario->max[limit]}};
}

/* A held or linear control is at its extremes at the nodes, where the program bounds it. */
static bool moves_within_steps(const MarginScan *scan, int limit) {
    return limit < scan->states || limit >= scan->shooting->scenario->system->first_setting ||
           scan->shooting->hold != HOLD_ZERO;
}

bool margins_need_samples(const MarginScan *scan) {
    for (int i = 0; i < scan->count; i++)
        if (describe(scan->shooting->scenario, i).text && moves_within_steps(scan, i))
            return true;
    return false;
}

/* A series of bounds is read just inside the window, since it may jump at either end. */
static Interval range_at(const MarginScan *scan, const DenseWindow *window, int limit, int sample, int lane) {
    const Scenario *scenario = scan->shooting->scenario;
    if (limit >= scenario->system->first_setting) {
        const Constraint *constraint =
            &scenario->system->constraints[limit - scenario->system->first_setting];
        return (Interval){constraint->min, constraint->max};
    }
    const double inside = clamp(WINDOW_FRACTIONS[sample], 1e-5, 1 - 1e-5);
    return scenario_bounds(scenario, limit, window->first + lane,
                           dense_clock(scan->shooting, window, lane, inside));
}

static double margin_of(double value, Interval range) {
    return lesser(value - range.min, range.max - value);
}

static const double *values_at(const MarginScan *scan, const DenseWindow *window, int limit, int sample) {
    return limit < scan->states ? window->samples[sample][limit] : scan->values[sample][limit - scan->states];
}

static void add_to_curve(MarginScan *scan, int limit, int sample, int lane, double fraction, double margin) {
    const DenseWindow *window = &scan->dense->window;
    const MarginCurve *curve = &scan->margins.items[limit].curve;
    const int step = window->first + lane;
    if (step >= curve->steps || margin >= curve->margin[step])
        return;
    const Interval range = range_at(scan, window, limit, sample, lane);
    curve->time[step] =
        shooting_real_time(scan->shooting, scan->w, dense_clock(scan->shooting, window, lane, fraction));
    curve->margin[step] = margin;
    curve->min[step] = range.min;
    curve->max[step] = range.max;
}

static void note(MarginScan *scan, int limit, int sample, int lane, double fraction, double margin) {
    const DenseWindow *window = &scan->dense->window;
    const double clock = dense_clock(scan->shooting, window, lane, fraction);
    Margin *own = &scan->margins.items[limit];
    add_to_curve(scan, limit, sample, lane, fraction, margin);
    if (margin < 0 && own->penalty == 0 && !(window->inner[sample > 0] && sample % (WINDOW_SAMPLES - 1) == 0))
        *PUSH(scan->arena, scan->margins.breaches) = (Breach){limit, clock, -margin};
    if (!(margin < own->least || isnan(margin)) || isnan(own->least))
        return;
    const Interval range = range_at(scan, window, limit, sample, lane);
    const double value = values_at(scan, window, limit, sample)[lane];
    own->least = margin;
    own->time = clock; /* until margins_finish() */
    own->upper = range.max - value < value - range.min;
    for (int i = 0; own->kind != ROW_BOUNDS && i < scan->map->shape.inputs; i++)
        scan->worst[limit][i] = window->samples[sample][i][lane];
}

/* Sets the least margin that the parabola through the dip has, and returns where. */
static double vertex(Dip *dip) {
    const double *at = dip->at, *margin = dip->margin;
    const double left = (margin[1] - margin[0]) / (at[1] - at[0]),
                 right = (margin[2] - margin[1]) / (at[2] - at[1]);
    const double curvature = (right - left) / (at[2] - at[0]), slope = left + curvature * (at[1] - at[0]);
    const double move = curvature > 0 ? -slope / (2 * curvature) : 0;
    dip->expected = margin[1] + slope * move / 2;
    return at[1] + move;
}

/* The parabola's vertex or, where that would teach little, the golden section of the wider side. */
static double next_probe(Dip *dip) {
    const double *at = dip->at, wanted = vertex(dip), far = at[2] - at[1] > at[1] - at[0] ? at[2] : at[0];
    if (fabs(wanted - at[1]) > 0.01 * fabs(far - at[1]))
        return wanted;
    const double move = 0.382 * (far - at[1]), rise = dip->margin[far > at[1] ? 2 : 0] - dip->expected;
    dip->expected += rise * square((at[1] + move - wanted) / (far - wanted));
    return at[1] + move;
}

static void narrow(Dip *dip, double at, double margin) {
    const int side = at > dip->at[1] ? 2 : 0, replaced = margin < dip->margin[1] ? 1 : side;
    if (replaced == 1) {
        dip->at[2 - side] = dip->at[1];
        dip->margin[2 - side] = dip->margin[1];
    }
    dip->at[replaced] = at;
    dip->margin[replaced] = margin;
}

/* Integrates to one more point of each dip, and leaves the constraints' values there in `probed`. */
static void probe(MarginScan *scan, double *fractions) {
    const DenseWindow *window = &scan->dense->window;
    const Ode ode = scan->shooting->ode;
    const int duration = ode.field->shape.inputs, count = scan->dip_count;
    for (int k = 0; k < count; k++) {
        Dip *dip = &scan->dips[k];
        for (int i = 0; i < duration; i++)
            scan->inputs[i][k] = window->samples[dip->sample][i][dip->lane];
        fractions[k] = next_probe(dip);
        scan->inputs[duration][k] =
            (fractions[k] - WINDOW_FRACTIONS[dip->sample]) * window->length[dip->lane];
    }
    for (int i = 0; i <= duration; i++)
        row_pad(scan->inputs[i], count);
    dense_advance(scan->dense, scan->inputs, scan->reached, count);
    for (int i = 0; i < ode.states; i++)
        memcpy(scan->inputs[i], scan->reached[i], (size_t)count * sizeof(double));
    for (int k = 0; k < count; k++)
        scan->inputs[ode.clock][k] += scan->inputs[duration][k];
    kernel_run(scan->map->evaluate, scan->inputs, scan->probed, round_up(count, LANE_BLOCK));
}

/* A dip is settled once a probe finds what the parabola foretold. */
static void follow_dips(MarginScan *scan) {
    for (int round = 1; scan->dip_count > 0; round++) {
        double fractions[TILE] = {0};
        probe(scan, fractions);
        int open = 0;
        for (int k = 0; k < scan->dip_count; k++) {
            Dip *dip = &scan->dips[k];
            const double margin =
                margin_of(scan->probed[dip->limit - scan->states][k],
                          range_at(scan, &scan->dense->window, dip->limit, dip->sample, dip->lane));
            const bool surprising = fabs(margin - dip->expected) >
                                    SETTLED * lesser(dip->depth, fabs(margin) + SETTLED * dip->depth);
            narrow(dip, fractions[k], margin);
            if (surprising && round < MOST_PROBES) {
                scan->dips[open++] = *dip;
                continue;
            }
            const double lowest = vertex(dip);
            note(scan, dip->limit, dip->sample + 1, dip->lane, lowest,
                 isnan(margin) ? NAN
                 : surprising  ? dip->margin[1]
                               : dip->expected);
        }
        scan->dip_count = open;
    }
}

static void add_dip(MarginScan *scan, int limit, int sample, int lane, double margins[][TILE]) {
    Dip dip = {limit, lane, .sample = sample - 1};
    for (int j = 0; j < 3; j++) {
        dip.at[j] = WINDOW_FRACTIONS[sample - 1 + j];
        dip.margin[j] = margins[sample - 1 + j][lane];
    }
    dip.depth = greater(dip.margin[0], dip.margin[2]) - dip.margin[1];
    const bool is_rounding = dip.depth <= 64 * DBL_EPSILON * fabs(dip.margin[1]);
    if (scan->margins.items[limit].kind == ROW_BOUNDS || is_rounding) {
        const double lowest = is_rounding ? dip.at[1] : vertex(&dip);
        note(scan, limit, sample, lane, lowest, is_rounding ? dip.margin[1] : dip.expected);
        return;
    }
    scan->dips[scan->dip_count++] = dip;
    if (scan->dip_count == TILE)
        follow_dips(scan);
}

static void find_margins(const MarginScan *scan, const DenseWindow *window, int limit, int sample,
                         double *margins) {
    const double *values = values_at(scan, window, limit, sample);
    const Interval range = range_at(scan, window, limit, sample, 0);
    const bool varies = scan->margins.items[limit].kind == ROW_BOUNDS &&
                        scenario_bounds_vary(scan->shooting->scenario, limit);
    VECTORIZE()
    for (int k = 0; k < window->lanes; k++)
        margins[k] = margin_of(values[k], range);
    for (int k = 0; varies && k < window->count; k++)
        margins[k] = margin_of(values[k], range_at(scan, window, limit, sample, k));
}

/* Over a stretch of unit length along which the margin is a straight line. */
static double excess_between(double a, double b) {
    const double low = lesser(a, b), high = greater(a, b);
    return high <= 0 ? -(a + b) / 2 : low < 0 ? low * low / (2 * (high - low)) : 0;
}

/* A junction has no motion of its own, and a phase's constraint holds only in that phase. */
static bool holds_in(const MarginScan *scan, int limit, int step) {
    const Timeline *timeline = scan->shooting->scenario->timeline;
    const System *system = scan->shooting->scenario->system;
    if (!timeline)
        return true;
    const bool *phases =
        limit >= system->first_setting ? system->constraints[limit - system->first_setting].phases : NULL;
    return !timeline_is_junction(timeline, step) && (!phases || phases[(int)timeline->phase[step]]);
}

static void scan_limit(MarginScan *scan, const DenseWindow *window, int limit, int samples) {
    Margin *own = &scan->margins.items[limit];
    double margins[WINDOW_SAMPLES][TILE];
    for (int s = 0; s < samples; s++)
        find_margins(scan, window, limit, s, margins[s]);
    if (window->first == 0 && window->begins && holds_in(scan, limit, 0))
        scan->first[limit] = margins[0][0];
    for (int k = 0; k < window->count; k++)
        for (int s = 0, held = holds_in(scan, limit, window->first + k) ? samples : 0; s < held; s++) {
            const double margin = margins[s][k];
            const double before = s > 0 ? margins[s - 1][k] : INFINITY,
                         after = s + 1 < samples ? margins[s + 1][k] : INFINITY;
            scan->highest[limit] = greater(margin, scan->highest[limit]);
            if (own->penalty > 0 && (s > 0 || samples == 1))
                own->excess +=
                    shooting_pace(scan->shooting, scan->w, window->first + k) * window->length[k] *
                    (s > 0 ? (WINDOW_FRACTIONS[s] - WINDOW_FRACTIONS[s - 1]) * excess_between(before, margin)
                           : excess_between(margin, margin));
            if (margin >= before || margin > after)
                continue;
            if (s > 0 && s + 1 < samples && !isnan(margin + before + after))
                add_dip(scan, limit, s, k, margins);
            else if (!(margin >= greater(own->least, 0)) || own->curve.steps > 0)
                note(scan, limit, s, k, WINDOW_FRACTIONS[s], margin);
        }
}

static void visit(void *context, const DenseWindow *window) {
    MarginScan *scan = context;
    const int samples = window->samples[0][0] == window->samples[1][0] ? 1 : WINDOW_SAMPLES;
    const bool computed =
        scan->shooting->scenario->system->spec.constraint_count > 0 || scan->shooting->hold != HOLD_ZERO;
    for (int s = 0; s < (computed ? samples : 1); s++)
        kernel_run(scan->map->evaluate, window->samples[s], scan->values[s], window->lanes);
    for (int i = 0; i < scan->count; i++)
        if (scan->margins.items[i].text)
            scan_limit(scan, window, i, moves_within_steps(scan, i) ? samples : 1);
    follow_dips(scan);
}

static MarginCurve create_curve(Arena *arena, int steps) {
    const Rows rows = rows_create(arena, 4, steps);
    for (int i = 0; i < 4; i++)
        row_fill(rows[i], steps, NAN);
    return (MarginCurve){steps, rows[0], rows[1], rows[2], rows[3]};
}

DenseVisitor margins_begin(Arena *arena, MarginScan *scan, const double *w) {
    scan->arena = arena;
    scan->w = w;
    scan->margins = (Margins){RESERVE(arena, Margin, scan->count), .count = scan->count};
    scan->highest = RESERVE(arena, double, scan->count);
    scan->first = NEW(arena, double, scan->count);
    row_fill(scan->highest, scan->count, -INFINITY);
    scan->worst = rows_create(arena, scan->count, scan->map->shape.inputs);
    for (int i = 0; i < scan->count; i++) {
        Margin *own = &scan->margins.items[i];
        *own = describe(scan->shooting->scenario, i);
        if (scan->keeps_curves && own->text && isinf(own->range.min) && isinf(own->range.max))
            own->curve = create_curve(arena, scan->shooting->program->stages);
    }
    return (DenseVisitor){visit, scan};
}

static double variable_scale(const MarginScan *scan, const double *scales, int row) {
    const Program *program = scan->shooting->program;
    return row < program->states ? scales[row] : *program_row(program, program->scale, row);
}

/* The most that a limit could be exceeded by, if any one variable moved by up to its scale, or only by a
 * little. For an obstacle the first is its depth, however far the motion goes from it. */
typedef struct {
    double whole, near;
} LimitDepth;

static LimitDepth depth_of(const MarginScan *scan, const double *scales, int limit) {
    if (scan->margins.items[limit].kind == ROW_BOUNDS) {
        const double scale = variable_scale(scan, scales, shooting_row(scan->shooting, limit));
        return (LimitDepth){scale, ldexp(scale, -NEAR_MOVE)};
    }
    const Interval range = range_at(scan, &scan->dense->window, limit, 0, 0);
    LimitDepth depth = {0};
    for (int i = 0; i < scan->map->shape.inputs; i++)
        row_fill(scan->inputs[i], 2 * DEPTH_MOVES, scan->worst[limit][i]);
    for (int i = 0; i < scan->map->shape.variables; i++) {
        for (int k = 0; k < 2 * DEPTH_MOVES; k++)
            scan->inputs[i][k] += ldexp(k % 2 ? 1 : -1, -k / 2) * variable_scale(scan, scales, i);
        kernel_run(scan->map->evaluate, scan->inputs, scan->probed, 2 * DEPTH_MOVES);
        for (int k = 0; k < 2 * DEPTH_MOVES; k++) {
            const double excess = -margin_of(scan->probed[limit - scan->states][k], range);
            if (isfinite(excess))
                depth = (LimitDepth){greater(excess, depth.whole),
                                     k / 2 >= NEAR_MOVE ? greater(excess, depth.near) : depth.near};
        }
        row_fill(scan->inputs[i], 2 * DEPTH_MOVES, scan->worst[limit][i]);
    }
    return depth;
}

/* What matters is the depth, but no more than the margin's own range along the motion, down to what the
 * steps' errors leave uncertain. That is judged nearby too, since a constraint with a pole has no finite
 * depth. An equality has no range to speak of. */
Margins margins_finish(MarginScan *scan, const double *scales) {
    for (int i = 0; i < scan->count; i++) {
        Margin *own = &scan->margins.items[i];
        own->time = shooting_real_time(scan->shooting, scan->w, own->time);
        if (!(own->least < 0))
            continue;
        const LimitDepth depth = depth_of(scan, scales, i);
        const double uncertain = lesser(2e-3 * depth.whole, depth.near);
        /* A start on the limit says nothing of what matters, nor does a control's, which the plan chose. */
        const bool starts_inside =
            scan->first[i] > MARGIN_TOLERANCE * uncertain && (own->kind != ROW_BOUNDS || i < scan->states);
        const double range = lesser(scan->highest[i] - own->least,
                                    starts_inside ? STARTS_OF_RANGE * scan->first[i] : INFINITY);
        own->tolerance =
            MARGIN_TOLERANCE * (own->equality ? depth.whole : clamp(range, uncertain, depth.whole));
    }
    return scan->margins;
}
