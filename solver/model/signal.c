#include "model/signal.h"

const char *const HOLD_NAMES[HOLD_COUNT] = {"zero", "linear", "quadratic"};

bool signal_check(Signal signal, int steps, const char *name, Error *error) {
    return signal.count == 1 || signal.count == steps || signal.count == steps + 1 ||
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
