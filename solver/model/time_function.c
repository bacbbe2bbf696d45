#include "model/time_function.h"

#include <float.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "table/call.h"
#include "table/features.h"

/* Narrowing down one feature takes about 100 enclosures: two for each bit of a time. But where a variable
 * appears twice they are too wide, and may suggest features everywhere. So a search for the range ends after
 * so many, and one for crossings looks COARSENING times less closely after each so many in vain. */
enum { RANGE_ENCLOSURES = 1024, VAIN_ENCLOSURES = 256, COARSENING = 16 };
enum { TABLE_OPERATIONS = 20, PASSAGE_OPERATIONS = 100 }; /* what each counts as; round figures */

struct TimeFunction {
    Arena *arena;
    const Scenario *scenario;
    Interval span, stretch;
    double rounding; /* of a time */
    long operations;

    Operation root;
    Node *needed; /* by the root, in order */
    int needed_count;
    bool *is_needed;  /* per node */
    Interval *values; /* per node */
    Line *settings;   /* from the start of the stretch */
};

TimeFunction *time_function_create(Arena *arena, const Scenario *scenario, Interval span) {
    const int nodes = scenario->system->graph->nodes.count;
    const TimeFunction function = {arena,
                                   scenario,
                                   span,
                                   .rounding = 2 * DBL_EPSILON * greater(fabs(span.min), fabs(span.max)),
                                   .needed = RESERVE(arena, Node, nodes),
                                   .is_needed = NEW(arena, bool, nodes),
                                   .values = RESERVE(arena, Interval, nodes),
                                   .settings = RESERVE(arena, Line, scenario->system->setting_count)};
    return COPY(arena, TimeFunction, &function, 1);
}

static void need(TimeFunction *function, Node node) {
    if (node != NO_NODE && !function->is_needed[node]) {
        function->is_needed[node] = true;
        function->needed[function->needed_count++] = node;
    }
}

void time_function_select(TimeFunction *function, Op op, Node a, Node b) {
    const Graph *graph = function->scenario->system->graph;
    function->root = (Operation){op, a, b, 0, 0};
    function->stretch.max = function->span.min;
    function->needed_count = 0;
    need(function, a);
    need(function, b);
    for (int i = 0; i < function->needed_count; i++) {
        need(function, graph_at(graph, function->needed[i]).a);
        need(function, graph_at(graph, function->needed[i]).b);
    }
    function->needed_count = 0;
    for (Node node = 0; node <= max_int(a, b); node++)
        if (function->is_needed[node]) {
            function->is_needed[node] = false;
            function->needed[function->needed_count++] = node;
        }
}

/* Sets a setting's line from a time on, and returns until when that holds. */
static double follow_setting(const TimeFunction *function, int setting, double time) {
    const Scenario *scenario = function->scenario;
    const Signal signal = scenario->settings[setting];
    if (signal.times) {
        const int next = signal_knot_before(signal, time) + 1;
        function->settings[setting] = signal_line(signal, time, 0);
        return next < signal.count ? signal.times[next] : INFINITY;
    }
    const double start = function->span.min, horizon = scenario_horizon_over(scenario, function->span);
    int step = (int)scenario_place(scenario, time + function->rounding - start, horizon);
    const double value = signal_at(signal, step);
    function->settings[setting] = (Line){value, 0};
    while (++step < min_int(signal.count, scenario->steps))
        if (signal.values[step] != value)
            return start + scenario_time(scenario, step, horizon);
    return INFINITY;
}

bool time_function_next_stretch(TimeFunction *function, Interval *stretch) {
    const System *system = function->scenario->system;
    *stretch = (Interval){function->stretch.max, function->span.max};
    if (!(stretch->min < stretch->max))
        return false;
    for (int i = 0; i < function->needed_count; i++) {
        const Operation at = graph_at(system->graph, function->needed[i]);
        if (at.op == OP_INPUT && at.first_input != system->time_symbol)
            stretch->max = lesser(
                follow_setting(function, at.first_input - system->first_setting, stretch->min), stretch->max);
    }
    stretch->max = greater(stretch->max, stretch->min + function->rounding);
    function->stretch = *stretch;
    return true;
}

static Interval only(double value) {
    return (Interval){value, value};
}

static Interval enclose_input(const TimeFunction *function, int symbol, Interval time) {
    const System *system = function->scenario->system;
    if (symbol == system->time_symbol)
        return time;
    const Line line = function->settings[symbol - system->first_setting];
    return interval_including(only(line.value + line.slope * (time.min - function->stretch.min)),
                              line.value + line.slope * (time.max - function->stretch.min));
}

static Interval enclose_operation(const Interval *values, Operation at) {
    Interval a = values[at.a], b = at.b == NO_NODE ? only(0) : values[at.b];
    if (!(a.min < a.max || b.min < b.max))
        return only(op_apply(at.op, a.min, b.min));
    if (at.op == OP_MUL && at.a == at.b) /* a square is never negative */
        a = b = op_enclose(OP_ABS, a, only(0));
    return op_enclose(at.op, a, b);
}

static Interval enclose_table(const Graph *graph, const Interval *values, Node call) {
    const Lookup *lookup = table_called(graph, call);
    Interval box[MAX_TABLE_AXES];
    Node list = graph_at(graph, call).a;
    for (int a = lookup->table->dimensions - 1; a >= 0; a--, list = graph_at(graph, list).b)
        box[a] = values[graph_at(graph, list).a];
    return table_enclose(lookup, box);
}

static void spend(TimeFunction *function, int operations) {
    if ((function->operations += operations) > MAX_EVENT_OPERATIONS)
        arena_raise(function->arena, ERROR_TOO_LARGE,
                    "the equations have too many kinks or pulses in t between %g and %g to find them all; "
                    "take a shorter horizon, or smooth them",
                    function->span.min, function->span.max);
}

static Interval enclose(TimeFunction *function, Interval time) {
    const Graph *graph = function->scenario->system->graph;
    spend(function, function->needed_count);
    for (int i = 0; i < function->needed_count; i++) {
        const Operation at = graph_at(graph, function->needed[i]);
        if (at.op == OP_RESULT)
            spend(function, TABLE_OPERATIONS);
        function->values[function->needed[i]] =
            at.op == OP_CONSTANT                   ? only(at.value)
            : at.op == OP_INPUT                    ? enclose_input(function, at.first_input, time)
            : at.op == OP_RESULT                   ? enclose_table(graph, function->values, at.a)
            : at.op == OP_LIST || at.op == OP_CALL ? only(0)
                                                   : enclose_operation(function->values, at);
    }
    return enclose_operation(function->values, function->root);
}

double time_function_value(TimeFunction *function, double time) {
    return enclose(function, only(time)).min;
}

Interval time_function_enclosure(TimeFunction *function) {
    return enclose(function, function->stretch);
}

typedef struct {
    TimeFunction *function;
    Interval seen;
    int enclosures;
} RangeSearch;

static double excess(Interval enclosure, Interval seen) {
    return greater(enclosure.max - seen.max, seen.min - enclosure.min);
}

/* Branch and bound, the more promising half first. */
static void widen(RangeSearch *search, Interval time, Interval enclosure) {
    TimeFunction *function = search->function;
    if (!(excess(enclosure, search->seen) > search->seen.max - search->seen.min) ||
        time.max - time.min <= function->rounding || (search->enclosures += 2) > RANGE_ENCLOSURES)
        return;
    const double middle = time.min / 2 + time.max / 2;
    search->seen = interval_including(search->seen, time_function_value(function, middle));
    const Interval halves[] = {{time.min, middle}, {middle, time.max}},
                   enclosures[] = {enclose(function, halves[0]), enclose(function, halves[1])};
    const int first = excess(enclosures[1], search->seen) > excess(enclosures[0], search->seen);
    widen(search, halves[first], enclosures[first]);
    widen(search, halves[!first], enclosures[!first]);
}

Interval time_function_range(TimeFunction *function, Interval seen) {
    RangeSearch search = {function, seen, 0};
    widen(&search, function->stretch, time_function_enclosure(function));
    return search.seen;
}

typedef struct {
    TimeFunction *function;
    double level;
    Times *times;
    int side; /* of the level, so far: 1, -1, or 0 while unknown */
    int vain;
    double finest; /* the shortest time that is halved without evidence of a crossing */
} CrossingSearch;

static int side_at(const CrossingSearch *search, double time) {
    const double value = time_function_value(search->function, time);
    return (value > search->level) - (value < search->level);
}

static void scan(CrossingSearch *search, Interval time) {
    TimeFunction *function = search->function;
    const Interval enclosure = enclose(function, time);
    const bool above = enclosure.max > search->level, below = enclosure.min < search->level;
    const double length = time.max - time.min, middle = time.min / 2 + time.max / 2;
    if (++search->vain % VAIN_ENCLOSURES == 0)
        search->finest *= COARSENING;
    if (above && below &&
        (length > search->finest ||
         (length > function->rounding && side_at(search, time.min) != side_at(search, time.max)))) {
        scan(search, (Interval){time.min, middle});
        scan(search, (Interval){middle, time.max});
        return;
    }
    const int side = above && below ? side_at(search, time.max) : above - below;
    if (side * search->side < 0) {
        *PUSH(function->arena, *search->times) = time.min;
        search->vain = 0;
        search->finest = function->rounding;
    }
    search->side = side ? side : search->side;
}

void time_function_crossings(TimeFunction *function, double level, Times *times) {
    scan(&(CrossingSearch){function, level, times, .finest = function->rounding}, function->stretch);
}

typedef struct {
    TimeFunction *function;
    NextLevel *next;
    const void *context;
    Times *times;
} PassageSearch;

/* Whether it runs straight from one value to the other, as most arguments of tables do. */
static bool is_line(TimeFunction *function, Interval time, Interval enclosure, double first, double last) {
    const double fraction = M_SQRT2 - 1, noise = 8 * DBL_EPSILON * (fabs(first) + fabs(last));
    return enclosure.max - enclosure.min <= fabs(last - first) + noise &&
           fabs(time_function_value(function, time.min + fraction * (time.max - time.min)) - first -
                fraction * (last - first)) <= noise;
}

static void find_passages(const PassageSearch *search, Interval time, double first, double last) {
    TimeFunction *function = search->function;
    const Interval enclosure = enclose(function, time);
    if (isfinite(enclosure.min) && !(search->next(search->context, enclosure.min) <= enclosure.max))
        return;
    const double length = time.max - time.min, high = greater(first, last);
    const bool instant = length <= function->rounding, defined = isfinite(first + last);
    if (!defined && (instant || !(isfinite(first) || isfinite(last))))
        return;
    if (!instant && !(defined && is_line(function, time, enclosure, first, last))) {
        const double middle = time.min / 2 + time.max / 2, value = time_function_value(function, middle);
        find_passages(search, (Interval){time.min, middle}, first, value);
        find_passages(search, (Interval){middle, time.max}, value, last);
        return;
    }
    for (double level = lesser(first, last); (level = search->next(search->context, level)) <= high;) {
        spend(function, PASSAGE_OPERATIONS);
        const double passage = time.min + length * (level - first) / (last - first);
        if (passage > function->span.min && passage < function->span.max)
            *PUSH(function->arena, *search->times) = passage;
        if (instant)
            break;
    }
}

void time_function_passages(TimeFunction *function, NextLevel *next, const void *context, Times *times) {
    const Interval time = function->stretch;
    find_passages(&(PassageSearch){function, next, context, times}, time,
                  time_function_value(function, time.min), time_function_value(function, time.max));
}
