#include "data/forcing.h"

#include "data/logged_delays.h"

static int first_delay(const Records *records) {
    return records->forcing_count - records->system->delays.count;
}

LogHolds forcing_name_holds(Arena *arena, const Records *records, const Hold *holds) {
    const int count = holds ? first_delay(records) : 0;
    const LogHolds each = {.named = RESERVE(arena, NamedHold, count), .count = count};
    bool alike = true;
    for (int i = 0; i < count; i++) {
        each.named[i] = (NamedHold){records_forcing_name(records, i), holds[i]};
        alike &= holds[i] == holds[0];
    }
    return alike ? (LogHolds){.others = count > 0 ? holds[0] : HOLD_ZERO} : each;
}

Line forcing_line(const Records *records, int index, int row, double time) {
    if (index >= first_delay(records))
        return logged_delay_line(records, index - first_delay(records), row, time);
    const double value = records_forcing(records, row)[index];
    if (!forcing_ramps(records, index) || row + 1 == records->rows)
        return (Line){value, 0};
    /* A trajectory's last row takes no step, so it does no harm that its slope leads to another's first. */
    const double interval = records->time[row + 1] - records->time[row];
    const double slope = interval > 0 ? (records_forcing(records, row + 1)[index] - value) / interval : 0;
    return (Line){value + slope * (time - records->time[row]), slope};
}

/* A fitted dead time less the one that the data was written for. That is zero, but has a derivative. */
static Node added_lag(const Binding *binding, int delay, Node written) {
    const System *system = binding->system;
    const Node *parameters = binding->symbols + system->first_setting;
    Node lag;
    graph_import(binding->graph, system->delays.times, &system->delays.items[delay].time, 1, parameters,
                 &lag);
    return graph_at(binding->graph, lag).op == OP_CONSTANT ? NODE_ZERO
                                                           : graph_subtract(binding->graph, lag, written);
}

void forcing_bind(const Records *records, Binding *binding) {
    Graph *graph = binding->graph;
    const int count = records->forcing_count, width = forcing_width(records);
    Node *data = RESERVE(graph->arena, Node, width);
    for (int i = 0; i < width; i++)
        data[i] = binding_add_data(binding);
    const Node time = binding->symbols[records->system->time_symbol] = binding_add_data(binding);
    for (int i = 0; i < count; i++) {
        Node value = data[i];
        if (forcing_ramps(records, i)) {
            const int delay = i - first_delay(records);
            Node since = graph_subtract(graph, time, data[width - 1]);
            if (delay >= 0)
                since = graph_subtract(graph, since, added_lag(binding, delay, data[2 * count + delay]));
            value = graph_add(graph, value, graph_multiply(graph, data[count + i], since));
        }
        binding->symbols[records->forcing_symbols[i]] = value;
    }
}

/* Past the values and slopes. */
static double timing(const Records *records, int index, double time) {
    const int delay = index - 2 * records->forcing_count;
    return delay < records->system->delays.count ? records->delays->times[delay] : time;
}

void forcing_write(const Records *records, int row, double time, double *inputs) {
    const int count = records->forcing_count, width = forcing_width(records);
    for (int i = 0; i < count; i++) {
        const Line line = forcing_line(records, i, row, time);
        inputs[i] = line.value;
        if (records->holds)
            inputs[count + i] = line.slope;
    }
    for (int i = 2 * count; i < width; i++)
        inputs[i] = timing(records, i, time);
}

void forcing_load(const Records *records, int row, double time, Rows inputs, int lane) {
    const int count = records->forcing_count, width = forcing_width(records);
    const int held = records->holds ? 0 : first_delay(records); /* the usual case, in a fit's inner loop */
    const double *logged = records_forcing(records, row);
    for (int i = 0; i < held; i++)
        inputs[i][lane] = logged[i];
    for (int i = held; i < count; i++) {
        const Line line = forcing_line(records, i, row, time);
        inputs[i][lane] = line.value;
        if (records->holds)
            inputs[count + i][lane] = line.slope;
    }
    for (int i = 2 * count; i < width; i++)
        inputs[i][lane] = timing(records, i, time);
}
