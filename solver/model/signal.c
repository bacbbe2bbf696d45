#include "model/signal.h"

const char *const HOLD_NAMES[HOLD_COUNT] = {"zero", "linear", "quadratic"};

int signal_knot_before(Signal signal, double time) {
    int low = -1;
    for (int high = signal.count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(signal.times[middle] <= time ? &low : &high) = middle;
    }
    return low;
}

static double slope_after(Signal signal, int knot) {
    if (signal.hold == HOLD_ZERO || knot < 0 || knot + 1 == signal.count)
        return 0;
    return (signal.values[knot + 1] - signal.values[knot]) / (signal.times[knot + 1] - signal.times[knot]);
}

double signal_slope(Signal signal, double time) {
    return slope_after(signal, signal_knot_before(signal, time));
}

double signal_value(Signal signal, double time) {
    const int knot = signal_knot_before(signal, time);
    return knot < 0 ? signal.values[0]
                    : signal.values[knot] + slope_after(signal, knot) * (time - signal.times[knot]);
}

bool signal_check(Signal signal, int steps, const char *name, Error *error) {
    return signal.times || signal.count == 1 || signal.count == steps || signal.count == steps + 1 ||
           error_invalid(error, name, "'%s' has %d values; give one number, or one for each of the %d steps",
                         name, signal.count, steps);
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
