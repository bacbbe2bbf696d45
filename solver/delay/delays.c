#include "delay/delays.h"

#include <math.h>

#include "base/capacity.h"

static int first_parameter(const DelayScope *scope) {
    return scope->first_control + scope->controls.count;
}

/* Sets the delay's `control` and `input`. */
static bool find_source(const DelayScope *scope, Operation source, Delay *delay, Error *error) {
    const int control = source.op == OP_INPUT ? source.first_input - scope->first_control : -1,
              setting = control - scope->controls.count, input = setting - scope->parameters.count;
    delay->control = control >= 0 && setting < 0 ? control : NOT_DELAYED;
    delay->input = input >= 0 && input < scope->inputs.count ? setting : NOT_DELAYED;
    return delay->control != NOT_DELAYED || delay->input != NOT_DELAYED ||
           error_set(error, ERROR_INVALID,
                     "delay() takes the name of a control or an input, and no state, parameter or "
                     "expression; for a delayed 2*u, write 2*delay(u, time)");
}

/* The node in the graph of the dead times, or NO_NODE unless it is made of numbers and parameters. */
static Node import_time(const DelayScope *scope, const Graph *graph, Node time) {
    Graph *times = scope->delays->times;
    const int *uses = graph_count_uses(scope->arena, graph, &time, 1);
    Node *copies = RESERVE(scope->arena, Node, time + 1);
    for (Node node = 0; node <= time; node++) {
        const Operation at = graph_at(graph, node);
        const int parameter = at.op == OP_INPUT ? at.first_input - first_parameter(scope) : 0;
        if (!uses[node])
            continue;
        if (at.op == OP_CALL ||
            (at.op == OP_INPUT && (parameter < 0 || parameter >= scope->parameters.count)))
            return NO_NODE;
        if (at.op == OP_INPUT)
            copies[node] = graph_input(times, parameter);
        else
            graph_copy_node(times, graph, node, copies);
    }
    return copies[time];
}

static bool read_time(const DelayScope *scope, const Graph *graph, Node time, Delay *delay, Error *error) {
    if (!scope->delays->times)
        scope->delays->times = graph_create(scope->arena);
    if ((delay->time = import_time(scope, graph, time)) == NO_NODE)
        return error_set(error, ERROR_INVALID,
                         "the time of a delay() is constant: make it of numbers and parameters, with no "
                         "state, control, input, table or t");
    const Operation at = graph_at(graph, time);
    if (at.op == OP_CONSTANT && !(at.value >= 0 && isfinite(at.value)))
        return error_set(error, ERROR_INVALID, "the time of a delay() must be 0 or more, not %g", at.value);
    return scope->delays->times->nodes.count <= MAX_DELAY_OPERATIONS ||
           error_set(error, ERROR_INVALID, "the times of the delays have over %d operations in all",
                     MAX_DELAY_OPERATIONS);
}

/* A network knows its inputs by name, so that of a delay says what it is. */
static const char *name_of(const DelayScope *scope, Delay delay) {
    const Operation time = graph_at(scope->delays->times, delay.time);
    const char *source = delay.control != NOT_DELAYED
                             ? names_at(scope->controls, delay.control)
                             : names_at(scope->inputs, delay.input - scope->parameters.count);
    if (time.op == OP_CONSTANT)
        return arena_printf(scope->arena, "delay(%s, %.15g)", source, time.value);
    if (time.op == OP_INPUT)
        return arena_printf(scope->arena, "delay(%s, %s)", source,
                            names_at(scope->parameters, time.first_input));
    return arena_printf(scope->arena, "delay(%s, #%d)", source, scope->delays->count + 1);
}

/* NULL if there are too many. */
static const Delay *find_or_add(const DelayScope *scope, Delay delay) {
    Delays *delays = scope->delays;
    for (const Delay *known = delays->items; known < delays->items + delays->count; known++)
        if (known->control == delay.control && known->input == delay.input && known->time == delay.time)
            return known;
    if (delays->count == MAX_DELAYS)
        return NULL;
    const int own = scope->parameters.count + scope->inputs.count;
    delay.name = name_of(scope, delay);
    delay.value = own + delays->setting_count++;
    delay.lag = delay.control != NOT_DELAYED ? own + delays->setting_count++ : NOT_DELAYED;
    *PUSH(scope->arena, *delays) = delay;
    return &delays->items[delays->count - 1];
}

static Node build(const Function *function, Graph *graph, const Node *arguments, Error *error) {
    const DelayScope *scope = function->context;
    Delay call = {0};
    if (!find_source(scope, graph_at(graph, arguments[0]), &call, error) ||
        !read_time(scope, graph, arguments[1], &call, error))
        return NO_NODE;
    if (call.time == NODE_ZERO)
        return arguments[0];
    const Delay *delay = find_or_add(scope, call);
    if (!delay) {
        error_set(error, ERROR_INVALID, "a system may have %d different delays", MAX_DELAYS);
        return NO_NODE;
    }
    /* Until its setting exists, any function of time that differs from the other delays' will do. */
    const int symbol = first_parameter(scope) + delay->value;
    const Node value = symbol < scope->time_symbol
                           ? graph_input(graph, symbol)
                           : graph_scale(graph, 2 + delay->value, graph_input(graph, scope->time_symbol));
    /* The marker is 0. With it, whatever asks what depends on a control finds the delay too. */
    return delay->control == NOT_DELAYED
               ? value
               : graph_add(graph, value, graph_call(graph, OP_DEFINED, arguments[0]));
}

Function delay_function(DelayScope *scope) {
    return (Function){"delay", 2, build, scope};
}

bool delay_is_marker(const Graph *graph, Node node) {
    const Operation at = graph_at(graph, node);
    return at.op == OP_DEFINED && graph_at(graph, at.a).op == OP_INPUT;
}

void delays_evaluate(const Delays *delays, const double *parameters, double *times) {
    double values[MAX_DELAY_OPERATIONS];
    for (Node node = 0; delays->count > 0 && node < delays->times->nodes.count; node++) {
        const Operation at = graph_at(delays->times, node);
        values[node] = at.op == OP_CONSTANT ? at.value
                       : at.op == OP_INPUT
                           ? parameters[at.first_input]
                           : op_apply(at.op, values[at.a], at.b == NO_NODE ? 0 : values[at.b]);
    }
    for (int i = 0; i < delays->count; i++)
        times[i] = values[delays->items[i].time];
}

bool delays_use_parameter(const Delays *delays, int setting) {
    for (Node node = 0; delays->count > 0 && node < delays->times->nodes.count; node++)
        if (graph_at(delays->times, node).op == OP_INPUT &&
            graph_at(delays->times, node).first_input == setting)
            return true;
    return false;
}

bool delays_have_control(const Delays *delays, int control) {
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == control)
            return true;
    return false;
}

const Delay *delays_find(const Delays *delays, int control, int input, double time) {
    for (int i = 0; i < delays->count; i++) {
        const Delay *delay = &delays->items[i];
        const Operation at = graph_at(delays->times, delay->time);
        if (delay->control == control && delay->input == input && at.op == OP_CONSTANT && at.value == time)
            return delay;
    }
    return NULL;
}

const Delay *delays_first_of_control(const Delays *delays) {
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control != NOT_DELAYED)
            return &delays->items[i];
    return NULL;
}

bool delays_check_times(const Delays *delays, const double *times, bool discrete, Error *error) {
    for (int i = 0; i < delays->count; i++) {
        if (!(times[i] >= 0 && isfinite(times[i])))
            return error_set(error, ERROR_INVALID, "the time of %s must be 0 or more, not %g",
                             delays->items[i].name, times[i]);
        if (discrete && times[i] != rint(times[i]))
            return error_set(
                error, ERROR_INVALID,
                "a discrete system counts steps, so the time of %s must be a whole number, not %g",
                delays->items[i].name, times[i]);
    }
    return true;
}
