#include "rewrite/delayed_signals.h"

#include <float.h>

#include "base/capacity.h"
#include "base/numbers.h"

void delayed_times(const System *system, const Signal *settings, double *times) {
    if (system->delays.count == 0)
        return;
    double parameters[MAX_PARAMETERS] = {0};
    for (int i = 0; i < system->spec.parameter_count; i++)
        parameters[i] = settings[i].values[0];
    delays_evaluate(&system->delays, parameters, times);
}

bool delayed_check_times(const System *system, const Signal *settings, Error *error) {
    const char *cause = NULL;
    for (int i = 0; system->delays.count > 0 && i < system->spec.parameter_count; i++) {
        if (!delays_use_parameter(&system->delays, i))
            continue;
        const char *name = system->settings[i].name;
        cause = !cause || settings[i].values[0] < 0 ? name : cause;
        if (settings[i].count > 1) {
            error_invalid(error, name,
                          "'%s' sets the time of a delay(), so it takes one number, not a series", name);
            return error_in_field(error, "parameters");
        }
    }
    double times[MAX_DELAYS];
    delayed_times(system, settings, times);
    if (delays_check_times(&system->delays, times, system->spec.discrete, error))
        return true;
    return cause ? error_in_field(error, cause) || error_in_field(error, "parameters")
                 : error_in_field(error, "system");
}

double delayed_rest(const Scenario *scenario, int control) {
    const int variable = scenario->system->first_control + control;
    return scenario_resting_control(scenario, control, scenario_bounds(scenario, variable, 0, 0));
}

Times delayed_nodes(Arena *arena, const Scenario *scenario, double start) {
    const int count = scenario->steps + 1;
    const Times nodes = {RESERVE(arena, double, count), count, count};
    for (int k = 0; k < count; k++)
        nodes.items[k] = start + scenario_time(scenario, k, scenario_guessed_horizon(scenario));
    return nodes;
}

/* A ten-millionth of a step, or the rounding that a clock gathers, is not worth a piece of its own. */
double delayed_snap(Times nodes, double time) {
    if (nodes.count < 2)
        return time;
    const int step = clamp_to_int(
        signal_knot_before((Signal){.count = nodes.count, .times = nodes.items}, time), 0, nodes.count - 2);
    const double start = nodes.items[step], end = nodes.items[step + 1],
                 near = 1e-7 * (end - start) + 8 * DBL_EPSILON * fabs(time);
    return fabs(time - start) <= near ? start : fabs(time - end) <= near ? end : time;
}

Signal delayed_shift(Arena *arena, Signal signal, double dead_time, Times nodes) {
    double *times = RESERVE(arena, double, signal.count);
    for (int i = 0; i < signal.count; i++)
        times[i] = delayed_snap(nodes, signal.times[i] + dead_time);
    signal.times = times;
    return signal;
}

typedef struct {
    double *times, *values;
    int count;
    Hold hold;
} KnotWriter;

static void write_knot(KnotWriter *writer, double time, double value) {
    writer->times[writer->count] = time;
    writer->values[writer->count++] = value;
}

/* Under a linear hold, a held value has to be drawn up to its jump. */
static void write_jump(KnotWriter *writer, double time, double value) {
    const double last = writer->values[writer->count - 1];
    if (writer->hold == HOLD_LINEAR && (value != last || time > writer->times[writer->count - 1]))
        write_knot(writer, time, last);
    if (value != last)
        write_knot(writer, time, value);
}

static void copy_knot(KnotWriter *writer, Signal signal, int knot) {
    (signal.hold == HOLD_ZERO ? write_jump : write_knot)(writer, signal.times[knot], signal.values[knot]);
}

Signal delayed_splice(Arena *arena, Signal before, double time, Signal after) {
    const int room = 2 * (before.count + after.count + 2);
    KnotWriter writer = {RESERVE(arena, double, room), RESERVE(arena, double, room), 0,
                         before.hold == HOLD_ZERO ? after.hold : before.hold};
    write_knot(&writer, lesser(before.times[0], time), before.values[0]);
    int knot = 1;
    for (; knot < before.count && before.times[knot] < time; knot++)
        copy_knot(&writer, before, knot);
    const double last = before.times[knot - 1];
    if (before.hold == HOLD_LINEAR && last < time) {
        const Line line = signal_line(before, last, time - last);
        write_knot(&writer, time, line.value + line.slope * (time - last));
    }
    write_jump(&writer, time, signal_value(after, time));
    for (knot = signal_knot_before(after, time) + 1; knot < after.count; knot++) {
        if (knot == 0) /* it is constant up to there */
            write_jump(&writer, after.times[0], after.values[0]);
        else
            copy_knot(&writer, after, knot);
    }
    return (Signal){writer.values, writer.count, writer.times, .hold = writer.hold};
}

static Signal with_times(Signal series, Hold hold, Times nodes) {
    return series.times ? series : (Signal){series.values, series.count, nodes.items, .hold = hold};
}

void delayed_fill_inputs(Arena *arena, Scenario *scenario) {
    const System *system = scenario->system;
    if (system->delays.count == 0)
        return;
    double times[MAX_DELAYS];
    delayed_times(system, scenario->settings, times);
    scenario->settings = COPY(arena, Signal, scenario->settings, system->setting_count);
    const Times nodes = delayed_nodes(arena, scenario, 0),
                snaps = scenario_has_free_time(scenario) ? (Times){0} : nodes;
    for (int i = 0; i < system->delays.count; i++) {
        const Delay *delay = &system->delays.items[i];
        if (delay->input == NOT_DELAYED)
            continue;
        const Signal input = scenario->settings[delay->input];
        scenario->settings[delay->value] =
            input.count == 1 ? (Signal){input.values, .count = 1}
                             : delayed_shift(arena, with_times(input, HOLD_ZERO, nodes), times[i], snaps);
    }
}

static void shift_control(Arena *arena, const Scenario *scenario, int control, Signal signal, Times nodes) {
    const Delays *delays = &scenario->system->delays;
    double times[MAX_DELAYS];
    delayed_times(scenario->system, scenario->settings, times);
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control == control)
            scenario->settings[delays->items[i].value] = delayed_shift(arena, signal, times[i], nodes);
}

void delayed_fill_control(Arena *arena, const Scenario *scenario, int control, Signal series, Hold hold) {
    if (!delays_have_control(&scenario->system->delays, control))
        return;
    const Times nodes = delayed_nodes(arena, scenario, 0);
    const double rest = delayed_rest(scenario, control), earlier = -nodes.items[1];
    shift_control(arena, scenario, control,
                  delayed_splice(arena, (Signal){&rest, 1, &earlier, .hold = HOLD_ZERO}, 0,
                                 with_times(series, series.count > 1 ? hold : HOLD_ZERO, nodes)),
                  nodes);
}

void delayed_follow_control(Arena *arena, const Scenario *scenario, int control, Signal signal) {
    if (delays_have_control(&scenario->system->delays, control))
        shift_control(arena, scenario, control, signal, delayed_nodes(arena, scenario, 0));
}
