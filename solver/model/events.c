#include "model/events.h"

#include "base/numbers.h"
#include "model/time_function.h"
#include "table/call.h"
#include "table/features.h"

/* A function that visibly varies at most of its samples has no quiet stretches in which error control could
 * lengthen its steps and miss something. A sinusoid fails this about once in 1e8 times. */
enum { SAMPLES = 16, VISIBLE_GAPS = 11 };
static const double VISIBLE = 1e-4; /* of the function's range */
/* In rise times, the range over the slope at half height. At so many from there, a Gaussian bell and a tanh
 * are within 1e-10 of their ends. A step that is shorter cannot hide them from its stages. */
static const double REACH = 6;
static const double GRADING = 4;        /* of the pieces along a slower tail */
static const double SETTLED = 1e-9;     /* of the range: the check's own tolerance */
static const double NEGLIGIBLE = 1e-13; /* of a value: not far from its rounding */

/* Plans settle on 23 to 64 for bells and decays. Between kinks, Simpson's rule on half a sine errs by 5e-7.
 */
enum { SMOOTH_PULSE_SUBSTEPS = 64, KINKED_PULSE_SUBSTEPS = 16 };

/* A search for the events in a scenario's expressions. */
typedef struct {
    Arena *arena;
    const Scenario *scenario;
    Interval span;
    double longest_step;
    Times *times, crossings;
    TimeFunction *function;
    int substeps;
} EventSearch;

typedef struct {
    bool moves;    /* between the knots of series */
    bool used;     /* by what is integrated or limited along the path */
    bool watched;  /* a pulse in it would be none that is known already */
    Node base;     /* of which it is a whole power */
    bool implicit; /* it depends on the solution of equations, for which there are no enclosures */
} NodeRole;

void events_add_knots(Arena *arena, const Signal *signals, int count, double from, double to, Times *times) {
    for (const Signal *signal = signals; signals && signal < signals + count; signal++)
        for (int i = signal->times ? signal_knot_before(*signal, from) + 1 : signal->count;
             i < signal->count && signal->times[i] < to; i++)
            *PUSH(arena, *times) = signal->times[i];
}

static void find_kinks(const EventSearch *search, Operation kink) {
    time_function_select(search->function, OP_SUB, kink.a, kink.b == NO_NODE ? NODE_ZERO : kink.b);
    for (Interval stretch; time_function_next_stretch(search->function, &stretch);)
        time_function_crossings(search->function, 0, search->times);
}

static double next_whole_number(const void *context, double value) {
    (void)context;
    return floor(value) + 1 > value ? floor(value) + 1 : INFINITY;
}

static void find_stairs(const EventSearch *search, Operation quotient) {
    time_function_select(search->function, OP_DIV, quotient.a, quotient.b);
    for (Interval stretch; time_function_next_stretch(search->function, &stretch);)
        time_function_passages(search->function, next_whole_number, NULL, search->times);
}

typedef struct {
    const LookupTable *table;
    int axis;
    double reach, height;
    double end; /* of the argument's range */
} KnotFilter;

static double next_abrupt_knot(const void *context, double value) {
    const KnotFilter *filter = context;
    const Axis *axis = &filter->table->axes[filter->axis];
    for (int i = 0, knot; i < axis->count && (value = axis_next_knot(axis, value, &knot)) <= filter->end; i++)
        if (isfinite(value) &&
            table_is_abrupt(filter->table, filter->axis, knot, filter->reach, filter->height))
            return value;
    return INFINITY;
}

static void find_knots(const EventSearch *search, const LookupTable *table, int axis, Node argument) {
    KnotFilter filter = {table, axis, .height = table_height(table)};
    time_function_select(search->function, OP_SUB, argument, NODE_ZERO);
    for (Interval stretch; time_function_next_stretch(search->function, &stretch);) {
        const Interval range = time_function_enclosure(search->function),
                       step = {stretch.min, lesser(stretch.min + search->longest_step, stretch.max)};
        const double opening = fabs(time_function_value(search->function, step.max) -
                                    time_function_value(search->function, step.min));
        filter.reach = greater(opening, lesser(range.max - range.min, axis_length(&table->axes[axis])) *
                                            search->longest_step / (stretch.max - stretch.min));
        filter.end = range.max;
        time_function_passages(search->function, next_abrupt_knot, &filter, search->times);
    }
}

/* Unless the step there is no longer than the piece that this would make. */
static void add_breakpoint(const EventSearch *search, double time, double piece) {
    const Scenario *scenario = search->scenario;
    const double horizon = scenario_horizon_over(scenario, search->span);
    if (time > search->span.min && time < search->span.max &&
        piece < scenario_step_length(
                    scenario, (int)scenario_place(scenario, time - search->span.min, horizon), horizon))
        *PUSH(search->arena, *search->times) = time;
}

/* The slope is taken over the shortest time in which the change is well above rounding. */
static double rise_time(const EventSearch *search, double time, double height) {
    double half = 1e-15 * greater(fabs(time), search->longest_step);
    while (half < search->longest_step) {
        const double change = fabs(time_function_value(search->function, time + half) -
                                   time_function_value(search->function, time - half));
        if (change > 1e-3 * height)
            return 2 * half * height / change;
        half *= 8;
    }
    return INFINITY;
}

/* Breakpoints on one side of a crossing, at `reach` and further until the function has settled or the next
 * crossing is near. */
static void add_flank(const EventSearch *search, double time, double reach, double neighbour, double height) {
    while (fabs(reach) < lesser(search->longest_step, fabs(neighbour - time) / 2)) {
        add_breakpoint(search, time + reach, fabs(reach));
        if (!(fabs(time_function_value(search->function, time + reach) -
                   time_function_value(search->function, time + 1.5 * reach)) > SETTLED * height))
            break;
        reach *= GRADING;
    }
}

/* Returns whether any of its crossings of half height are steep. */
static bool bracket_edges(EventSearch *search, Interval range) {
    const double height = range.max - range.min;
    search->crossings.count = 0;
    time_function_crossings(search->function, range.min + height / 2, &search->crossings);
    const double *crossings = search->crossings.items;
    double marked = -INFINITY;
    for (int i = 0, count = search->crossings.count; i < count; i++) {
        const double time = crossings[i], reach = REACH * rise_time(search, time, height);
        if (!(reach < search->longest_step))
            continue;
        if (time - marked > reach)
            add_breakpoint(search, marked = time, reach);
        add_flank(search, time, -reach, i > 0 ? crossings[i - 1] : -INFINITY, height);
        add_flank(search, time, reach, i + 1 < count ? crossings[i + 1] : INFINITY, height);
    }
    if (marked > -INFINITY)
        search->substeps = SMOOTH_PULSE_SUBSTEPS;
    return marked > -INFINITY;
}

/* At both ends, and at times that no period fits. They come back sorted; false if one is not finite. */
static bool take_samples(TimeFunction *function, Interval stretch, double *values) {
    for (int i = 0; i < SAMPLES; i++) {
        const double turns = M_SQRT2 * i * i, fraction = i == SAMPLES - 1 ? 1 : turns - floor(turns);
        values[i] = time_function_value(function, stretch.min + fraction * (stretch.max - stretch.min));
        if (!isfinite(values[i]))
            return false;
    }
    times_sort((Times){values, SAMPLES, SAMPLES});
    return true;
}

/* Of op(a, b), whose values count as at least `least` large. Returns whether its operands may still hide
 * events: not if it is constant, nor if it has events itself, which theirs would only repeat. */
static bool find_pulses(EventSearch *search, Op op, Node a, Node b, double least) {
    bool open = false;
    time_function_select(search->function, op, a, b);
    for (Interval stretch; time_function_next_stretch(search->function, &stretch);) {
        double values[SAMPLES];
        if (!take_samples(search->function, stretch, values)) {
            open = true;
            continue;
        }
        const Interval range =
            time_function_range(search->function, (Interval){values[0], values[SAMPLES - 1]});
        const double height = range.max - range.min;
        int visible = 0;
        for (int i = 1; i < SAMPLES; i++)
            visible += values[i] - values[i - 1] > VISIBLE * height;
        if (height > NEGLIGIBLE * greater(fabs(range.max), least))
            open |= visible >= VISIBLE_GAPS || !isfinite(height) || !bracket_edges(search, range);
    }
    return open;
}

/* These functions take a change of about 1 in their argument to do anything. If that moves less than a turn,
 * they are no more abrupt than it is, which spares most searches over a controller's horizon. */
static bool follows_its_argument(const EventSearch *search, Operation at) {
    if (at.op != OP_SIN && at.op != OP_COS && at.op != OP_EXP && at.op != OP_TANH)
        return false;
    time_function_select(search->function, OP_SUB, at.a, NODE_ZERO);
    for (Interval stretch; time_function_next_stretch(search->function, &stretch);) {
        const Interval range = time_function_enclosure(search->function);
        if (!(range.max - range.min < 2 * M_PI) || stretch.max - stretch.min < search->longest_step / 2)
            return false;
    }
    return true;
}

static bool symbol_moves(const Scenario *scenario, int symbol) {
    const System *system = scenario->system;
    if (symbol < system->first_setting || symbol >= system->time_symbol)
        return symbol == system->time_symbol;
    const Signal signal = scenario->settings[symbol - system->first_setting];
    return signal.times && signal.hold != HOLD_ZERO;
}

static NodeRole *assign_roles(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    NodeRole *roles = NEW(arena, NodeRole, system->graph->nodes.count);
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        const Operation at = graph_at(system->graph, node);
        roles[node].moves =
            at.op == OP_INPUT
                ? symbol_moves(scenario, at.first_input)
                : at.op != OP_CONSTANT && (roles[at.a].moves || (at.b != NO_NODE && roles[at.b].moves));
        roles[node].implicit = (at.op == OP_CALL && !table_called(system->graph, node)) ||
                               (at.a != NO_NODE && roles[at.a].implicit) ||
                               (at.b != NO_NODE && roles[at.b].implicit);
        roles[node].base = at.op == OP_MUL && roles[at.a].base == roles[at.b].base ? roles[at.a].base : node;
    }
    for (int i = 0; system->dynamics && model_uses_equations(scenario->model) && i < system->first_control;
         i++)
        roles[system->dynamics[i]].used = roles[system->dynamics[i]].watched = true;
    for (int i = 0; i < system->spec.constraint_count; i++)
        roles[system->constraints[i].value].used = roles[system->constraints[i].value].watched = true;
    roles[system->running_cost].used = roles[system->running_cost].watched = true;
    return roles;
}

static bool is_function_of_time(const System *system, const NodeRole *roles, Node node) {
    return roles[node].moves && !roles[node].implicit &&
           graph_at(system->graph, node).first_input >= system->first_setting;
}

static void search_table(const EventSearch *search, const NodeRole *roles, Node call) {
    const System *system = search->scenario->system;
    const Lookup *lookup = table_called(system->graph, call);
    const Node *arguments = lookup ? graph_arguments(search->arena, system->graph, call) : NULL;
    for (int a = 0; lookup && a < lookup->table->dimensions; a++)
        if (is_function_of_time(system, roles, arguments[a]))
            find_knots(search, lookup->table, a, arguments[a]);
}

/* Sums and products of slow things are slow, so only functions, powers and divisors can make a pulse. Each is
 * judged alone, and so is found however small it is beside the other terms. */
static void search_node(EventSearch *search, NodeRole *roles, Node node) {
    const System *system = search->scenario->system;
    const Operation at = graph_at(system->graph, node);
    const bool of_time = is_function_of_time(system, roles, node), watched = roles[node].watched;
    bool watch_a = watched, watch_b = watched;
    if (at.op == OP_QUOTIENT) {
        if (of_time)
            find_stairs(search, at);
    } else if (op_is_kink(at.op) || op_is_switch(at.op)) {
        if (of_time)
            find_kinks(search, at);
    } else if (at.op == OP_CALL || at.op == OP_LIST || at.op == OP_RESULT) {
        search_table(search, roles, node);
    } else if (at.op == OP_DIV) {
        if (watched && is_function_of_time(system, roles, at.b))
            watch_b = find_pulses(search, OP_DIV, NODE_ONE, at.b, 0);
    } else if (watched && of_time && roles[node].base != node) {
        roles[roles[node].base].watched |= find_pulses(search, at.op, at.a, at.b, 0);
        watch_a = watch_b = false;
    } else if (watched && of_time && at.op != OP_ADD && at.op != OP_MUL && at.op != OP_GATE &&
               !follows_its_argument(search, at)) {
        /* An exponential has no unit, so the far tail of a bell is known to be nothing. */
        watch_a = watch_b = find_pulses(search, at.op, at.a, at.b, at.op == OP_EXP);
    }
    roles[at.a].used = true;
    roles[at.a].watched |= watch_a;
    if (at.b != NO_NODE) {
        roles[at.b].used = true;
        roles[at.b].watched |= watch_b;
    }
}

static int search_expressions(Arena *arena, const Scenario *scenario, Interval span, Times *times) {
    const Graph *graph = scenario->system->graph;
    NodeRole *roles = assign_roles(arena, scenario);
    EventSearch search = {arena, scenario, span, .times = times, .substeps = 1};
    const int first = times->count;
    for (Node node = graph->nodes.count - 1; node >= 0; node--) {
        if (!roles[node].used || !roles[node].moves || graph_at(graph, node).op == OP_INPUT)
            continue;
        if (!search.function) {
            search.function = time_function_create(arena, scenario, span);
            search.longest_step = scenario_longest_step(scenario, scenario_horizon_over(scenario, span));
        }
        search_node(&search, roles, node);
    }
    if (times->count > first)
        times_sort((Times){times->items + first, .count = times->count - first});
    for (int i = first + 1; i < times->count; i++) {
        const double gap = times->items[i] - times->items[i - 1];
        if (gap > SETTLED * search.longest_step && gap < search.longest_step)
            return max_int(search.substeps, KINKED_PULSE_SUBSTEPS);
    }
    return search.substeps;
}

int events_list(Arena *arena, const Scenario *scenario, double from, double to, Times *times) {
    const System *system = scenario->system;
    if (system->spec.discrete) {
        times->count = 0;
        return 1;
    }
    events_add_knots(arena, scenario->settings, system->setting_count, from, to, times);
    events_add_knots(arena, scenario->min_series, system->first_setting, from, to, times);
    events_add_knots(arena, scenario->max_series, system->first_setting, from, to, times);
    const int substeps = search_expressions(arena, scenario, (Interval){from, to}, times);
    times_sort(*times);
    return substeps;
}

size_t events_scratch_bytes(const System *system) {
    const size_t per_node = sizeof(NodeRole) + sizeof(Interval) + sizeof(Node) + sizeof(bool),
                 spare = 16 << 10;
    return per_node * (size_t)system->graph->nodes.count + sizeof(Line) * (size_t)system->setting_count +
           spare;
}
