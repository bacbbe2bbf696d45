#include "rewrite/delay_lines.h"

#include <limits.h>
#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "rewrite/delayed_signals.h"

/* The lag rises at each node, and falls at each arrival. */
Signal delay_lags(Arena *arena, Times nodes, double dead_time) {
    const int steps = nodes.count - 1;
    double *times = RESERVE(arena, double, 2 * nodes.count), *lags = RESERVE(arena, double, 2 * nodes.count);
    times[0] = 2 * nodes.items[0] - nodes.items[1];
    lags[0] = LAG_KNOWN;
    int count = 1;
    double arrival = delayed_snap(nodes, nodes.items[0] + dead_time);
    for (int passed = 0, arrived = 0; passed <= steps;) {
        const double time = lesser(nodes.items[passed], arrival);
        passed += nodes.items[passed] == time;
        while (arrival == time)
            arrival = ++arrived < steps ? delayed_snap(nodes, nodes.items[arrived] + dead_time) : INFINITY;
        if (arrived > 0 && passed - arrived != lags[count - 1]) {
            times[count] = time;
            lags[count++] = passed - arrived;
        }
    }
    return (Signal){lags, count, times, .hold = HOLD_ZERO};
}

static Lags range_of(Signal lags, double end) {
    Lags range = {INT_MAX, LAG_KNOWN};
    for (int i = 1; i < lags.count && lags.times[i] < end; i++)
        range = (Lags){min_int(range.least, (int)lags.values[i]), max_int(range.most, (int)lags.values[i])};
    return range;
}

/* What a node depends on: a control's present value, anything else that varies from step to step, or both. */
enum { ON_CONTROL = 1, ON_OTHERS = 2, ON_BOTH = ON_CONTROL | ON_OTHERS };

static int dependence_of_symbol(const Scenario *scenario, int control, int symbol) {
    const System *system = scenario->system;
    if (symbol == system->first_control + control)
        return ON_CONTROL;
    if (symbol < system->first_setting || symbol >= system->time_symbol)
        return ON_OTHERS;
    const Signal setting = scenario->settings[symbol - system->first_setting];
    return setting.count > 1 || setting.times ? ON_OTHERS : 0;
}

static unsigned char *find_dependences(Arena *arena, const Scenario *scenario, int control) {
    const Graph *graph = scenario->system->graph;
    unsigned char *on = RESERVE(arena, unsigned char, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        on[node] = (unsigned char)(at.op == OP_INPUT ? dependence_of_symbol(scenario, control, at.first_input)
                                   : delay_is_marker(graph, node)
                                       ? ON_OTHERS
                                       : (at.a != NO_NODE ? on[at.a] : 0) | (at.b != NO_NODE ? on[at.b] : 0));
    }
    return on;
}

/* Whether it is a sum in which no term depends on both. */
static bool is_separable(Arena *arena, const Graph *graph, const unsigned char *on, Node sum) {
    bool *terms = NEW(arena, bool, sum + 1);
    terms[sum] = true;
    for (Node node = sum; node >= 0; node--) {
        const Operation at = graph_at(graph, node);
        if (!terms[node] || on[node] != ON_BOTH)
            continue;
        const bool linear = at.op == OP_ADD || at.op == OP_SUB || at.op == OP_NEG ||
                            (at.op == OP_MUL && !(on[at.a] && on[at.b])) || (at.op == OP_DIV && !on[at.b]);
        if (!linear)
            return false;
        terms[at.a] = terms[at.b != NO_NODE ? at.b : at.a] = true;
    }
    return true;
}

static bool feeds_network_at_once(const Model *model, const char *control) {
    for (const Network *network = model_network(model); network; network = network->next) {
        const int fed = names_find(NAMES(network->controls, network->control_count), control);
        if (fed >= 0 && network_dead_time(network, network->state_count + fed) == 0)
            return true;
    }
    return false;
}

/* A constraint with a text is reported with its times, which must be the stages' own. So must a dwell time's.
 */
static bool may_rotate(Arena *arena, const Scenario *scenario, int control) {
    const System *system = scenario->system;
    if (scenario->times || system->spec.controls[control].value_count > 0 ||
        system->spec.controls[control].read_at_end ||
        scenario_bounds_vary(scenario, system->first_control + control) ||
        feeds_network_at_once(scenario->model, system->spec.controls[control].name))
        return false;
    const ArenaMark mark = arena_mark(arena);
    const unsigned char *on = find_dependences(arena, scenario, control);
    bool may = is_separable(arena, system->graph, on, system->running_cost);
    for (int i = 0; system->dynamics && i < system->spec.state_count; i++)
        may &= !(on[system->dynamics[i]] & ON_CONTROL);
    for (const Constraint *limit = system->constraints;
         limit < system->constraints + system->spec.constraint_count; limit++)
        may &= !(on[limit->value] & ON_CONTROL) || (!limit->text && on[limit->value] == ON_CONTROL);
    arena_rewind(arena, mark);
    return may;
}

static DelayLine lay_out_line(Arena *arena, const Scenario *scenario, const DelayLines *lines, int control,
                              bool in_order) {
    const Delays *delays = &scenario->system->delays;
    Lags all = {INT_MAX, 0};
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == control)
            all = (Lags){min_int(all.least, lines->lags[i].least), max_int(all.most, lines->lags[i].most)};
    const bool remembers = variable_has_memory(&scenario->system->spec.controls[control]);
    const bool gains = all.least <= all.most && all.least > remembers;
    const int lead = gains && !in_order && may_rotate(arena, scenario, control) ? all.least : 0;
    return (DelayLine){lead, lines->states, all.most - lead, lead > 0 && remembers};
}

const DelayLines *delay_lines_lay_out(Arena *arena, const Scenario *scenario, double end, bool in_order) {
    const Delays *delays = &scenario->system->delays;
    if (!delays_first_of_control(delays))
        return NULL;
    const int controls = scenario->system->spec.control_count;
    DelayLines *lines = NEW(arena, DelayLines, 1);
    *lines = (DelayLines){NEW(arena, DelayLine, controls), NEW(arena, Lags, delays->count), 0};
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control != NOT_DELAYED)
            lines->lags[i] =
                scenario->dry_lags
                    ? scenario->dry_lags[i]
                    : range_of(scenario->settings[delays->items[i].lag],
                               scenario->system->spec.controls[delays->items[i].control].read_at_end
                                   ? nextafter(end, INFINITY)
                                   : end);
    for (int i = 0; i < controls; i++) {
        const DelayLine line = lines->controls[i] =
            lay_out_line(arena, scenario, lines, i, in_order || scenario->dry_lags);
        lines->states += line.length + line.closed;
    }
    return lines;
}

bool delay_lines_are_alike(const System *system, const DelayLines *a, const DelayLines *b) {
    bool alike = memcmp(a->lags, b->lags, (size_t)system->delays.count * sizeof(Lags)) == 0;
    for (int i = 0; i < system->spec.control_count; i++)
        alike &= a->controls[i].lead == b->controls[i].lead;
    return alike;
}

int delay_lines_most_states(const Scenario *scenario) {
    int states = 0;
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        states += delays_have_control(&scenario->system->delays, i) ? scenario->steps : 0;
    return min_int(states, MAX_DELAY_STATES);
}

/* In settings of its own. */
static void prepare_controls(Arena *arena, Scenario *scenario) {
    const System *system = scenario->system;
    const Times nodes = delayed_nodes(arena, scenario, 0);
    double times[MAX_DELAYS];
    delayed_times(system, scenario->settings, times);
    for (int i = 0; i < system->delays.count; i++) {
        const Delay *delay = &system->delays.items[i];
        if (delay->control == NOT_DELAYED)
            continue;
        const double rest = delayed_rest(scenario, delay->control);
        /* It has a time, since what it stands for may change within a step. */
        scenario->settings[delay->value] =
            (Signal){COPY(arena, double, &rest, 1), 1, nodes.items, .hold = HOLD_ZERO};
        scenario->settings[delay->lag] = delay_lags(arena, nodes, times[i]);
    }
    scenario->lines = delay_lines_lay_out(arena, scenario, nodes.items[scenario->steps], false);
}

void delay_lines_prepare(Arena *arena, Scenario *scenario) {
    delayed_fill_inputs(arena, scenario);
    if (delays_first_of_control(&scenario->system->delays))
        prepare_controls(arena, scenario);
}

Scenario delay_lines_shorten(Arena *arena, const Scenario *scenario, int steps) {
    const Delays *delays = &scenario->system->delays;
    Scenario shortened = scenario_shortened(arena, scenario, steps), whole = *scenario;
    if (!delays_first_of_control(delays))
        return shortened;
    Lags *lags = NEW(arena, Lags, delays->count);
    const ArenaMark mark = arena_mark(arena);
    whole.settings = COPY(arena, Signal, scenario->settings, scenario->system->setting_count);
    prepare_controls(arena, &whole);
    for (int i = 0; i < delays->count; i++) {
        const int lead =
            delays->items[i].control != NOT_DELAYED ? delay_lead(&whole, delays->items[i].control) : 0;
        lags[i] = (Lags){whole.lines->lags[i].least - lead, whole.lines->lags[i].most - lead};
    }
    arena_rewind(arena, mark);
    shortened.dry_lags = lags;
    return shortened;
}

int delay_lines_bound_states(const Scenario *scenario) {
    const Delays *delays = &scenario->system->delays;
    if (!delays_first_of_control(delays))
        return 0;
    double times[MAX_DELAYS], shortest = INFINITY, states = 0;
    delayed_times(scenario->system, scenario->settings, times);
    for (int k = 0; k < (scenario->times ? scenario->steps : 1); k++)
        shortest = lesser(scenario_step_length(scenario, k, scenario->horizon.min), shortest);
    for (int i = 0; i < delays->count; i++)
        states += delays->items[i].control != NOT_DELAYED ? 2 + times[i] / shortest : 0;
    return clamp_to_int(states, 0, delay_lines_most_states(scenario));
}
