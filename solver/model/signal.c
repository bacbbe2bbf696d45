#include "model/signal.h"

#include <float.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/sorted.h"

const char *const HOLD_NAMES[HOLD_COUNT] = {"zero", "linear", "quadratic"};

void times_sort(Times times) {
    if (times.count > 1)
        qsort(times.items, (size_t)times.count, sizeof(double), compare_doubles);
}

int signal_knot_before(Signal signal, double time) {
    time += 2 * DBL_EPSILON * fabs(time); /* a node at 3 * 0.7 is at a knot at 2.1 */
    return sorted_last_at_most(signal.times, signal.count, time);
}

static double slope_after(Signal signal, int knot) {
    if (signal.hold == HOLD_ZERO || knot < 0 || knot + 1 == signal.count)
        return 0;
    return (signal.values[knot + 1] - signal.values[knot]) / (signal.times[knot + 1] - signal.times[knot]);
}

Line signal_line(Signal signal, double start, double duration) {
    const int knot = signal_knot_before(signal, start + duration / 2);
    const double slope = slope_after(signal, knot);
    return (Line){knot < 0 ? signal.values[0] : signal.values[knot] + slope * (start - signal.times[knot]),
                  slope};
}

double signal_value(Signal signal, double time) {
    return signal_line(signal, time, 0).value;
}

static bool check_times(Signal signal, const char *name, Error *error) {
    if (signal.count < 1 || signal.hold > HOLD_LINEAR)
        return error_invalid(error, name, "'%s' needs at least one value, and a zero or linear hold", name);
    for (int i = 0; i < signal.count; i++) {
        if (!isfinite(signal.times[i]) || (i > 0 && signal.times[i] <= signal.times[i - 1]))
            return error_invalid(error, name, "the times of '%s' must be finite and rise, but %g does not",
                                 name, signal.times[i]);
        if (!isfinite(signal.values[i]) || !isfinite(slope_after(signal, i - 1)))
            return error_invalid(error, name, "'%s' has no finite value or slope at t = %g", name,
                                 signal.times[i]);
    }
    return true;
}

bool signal_check(Signal signal, int steps, const char *name, Error *error) {
    if (signal.times)
        return check_times(signal, name, error);
    return signal.count == 1 || signal.count == steps || signal.count == steps + 1 ||
           error_invalid(error, name, "'%s' has %d values; give one number, or one for each of the %d steps",
                         name, signal.count, steps);
}

Interval signal_range(Signal signal) {
    Interval range = {INFINITY, -INFINITY};
    for (int i = 0; i < signal.count; i++)
        range = interval_including(range, signal.values[i]);
    return range;
}

void signal_to_row(Signal signal, double *row, int lanes) {
    for (int k = 0; k < lanes; k++)
        row[k] = signal_at(signal, k);
}

Node hold_control(Graph *graph, Hold hold, Node start, Node middle, Node end, Node fraction) {
    if (hold == HOLD_ZERO)
        return start;
    /* The line between the ends, and a parabola that lifts its centre to the middle value. */
    const Node line =
        graph_add(graph, start, graph_multiply(graph, fraction, graph_subtract(graph, end, start)));
    if (hold == HOLD_LINEAR)
        return line;
    const Node lift = graph_subtract(graph, middle, graph_scale(graph, 0.5, graph_add(graph, start, end)));
    const Node arch =
        graph_scale(graph, 4, graph_multiply(graph, fraction, graph_subtract(graph, NODE_ONE, fraction)));
    return graph_add(graph, line, graph_multiply(graph, arch, lift));
}
