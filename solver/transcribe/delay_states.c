#include "transcribe/delay_states.h"

#include "rewrite/delay_lines.h"

static int first_state(const Shooting *shooting, DelayLine line) {
    return shooting->ode.states - shooting->scenario->lines->states + line.first;
}

static Node is_at_least(Graph *graph, Node lag, int least) {
    return graph_apply(graph, OP_GREATER, lag, graph_constant(graph, least - 0.5));
}

static Node read_line(const Shooting *shooting, const Delay *delay, Lags lags) {
    const Node *settings = shooting->binding.symbols + shooting->binding.system->first_setting;
    const DelayLine line = shooting->scenario->lines->controls[delay->control];
    Graph *graph = shooting->binding.graph;
    if (lags.least > lags.most)
        return settings[delay->value];
    Node reached = is_at_least(graph, settings[delay->lag], 0);
    Node value = graph_multiply(graph, graph_subtract(graph, NODE_ONE, reached), settings[delay->value]);
    for (int lag = lags.least; lag <= lags.most; lag++) {
        const Node beyond = lag < lags.most ? is_at_least(graph, settings[delay->lag], lag + 1) : NODE_ZERO;
        const int row = lag > line.lead ? first_state(shooting, line) + lag - line.lead - 1
                                        : shooting->ode.states + delay->control;
        value =
            graph_add(graph, value,
                      graph_multiply(graph, graph_subtract(graph, reached, beyond), graph_input(graph, row)));
        reached = beyond;
    }
    return value;
}

void delay_states_bind(Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    const Delays *delays = &scenario->system->delays;
    for (int i = 0; i < delays->count; i++)
        if (delays->items[i].control != NOT_DELAYED)
            shooting->binding.symbols[scenario->system->first_setting + delays->items[i].value] =
                read_line(shooting, &delays->items[i], scenario->lines->lags[i]);
}

void delay_states_advance(const Shooting *shooting, Composer *composer, const Wire *inputs, Wire *next) {
    const Scenario *scenario = shooting->scenario;
    const Wire *controls = inputs + shooting->ode.states, *data = inputs + shooting->ode.clock;
    for (int i = 0; scenario->lines && i < scenario->system->spec.control_count; i++) {
        const DelayLine line = scenario->lines->controls[i];
        const int first = first_state(shooting, line), last = first + line.length;
        for (int row = first; row < last; row++)
            next[row] = row == first ? controls[i] : inputs[row - 1];
        if (line.closed) { /* it starts at what was applied, as the rest of the line does */
            const Wire one = composer_constant(composer, 1), less = composer_constant(composer, -1);
            const Wire change =
                composer_sum(composer, (WeightedWire[]){{one, controls[i]}, {less, inputs[last]}}, 2);
            next[last] =
                composer_add(composer, inputs[last],
                             composer_multiply(composer, data[shooting->seams[i] + SEAM_OPENS], change));
        }
    }
}

Node delay_states_move(const Shooting *shooting, const Binding *binding, int control, int term) {
    Graph *graph = binding->graph;
    const Node chosen = graph_input(graph, shooting->ode.states + control),
               before = graph_input(graph, shooting->memory[control]);
    if (!delay_line_is_closed(shooting->scenario, control))
        return graph_subtract(graph, chosen, before);
    const DelayLine line = shooting->scenario->lines->controls[control];
    if (term == TERM_END)
        return graph_subtract(graph, graph_input(graph, first_state(shooting, line) + line.length), before);
    const int seam = binding->shape.variables + shooting->seams[control];
    const Node move = graph_multiply(graph, graph_input(graph, seam + SEAM_FOLLOWS),
                                     graph_subtract(graph, chosen, before)),
               first_move = graph_subtract(graph, chosen, graph_input(graph, seam + SEAM_APPLIED));
    return graph_add(graph, move, graph_multiply(graph, graph_input(graph, seam + SEAM_STARTS), first_move));
}

static void fill_seam(const Shooting *shooting, int control, int lead) {
    const Rows rows = shooting->data.items + shooting->seams[control];
    const double applied = shooting->scenario->applied[control];
    row_fill(rows[SEAM_FOLLOWS], shooting->program->stride, 1);
    rows[SEAM_FOLLOWS][0] = rows[SEAM_FOLLOWS][lead] = 0;
    rows[SEAM_OPENS][0] = 1;
    rows[SEAM_STARTS][lead] = !isnan(applied);
    rows[SEAM_APPLIED][lead] = given_or(applied, 0);
}

static void fix_start(const Program *program, int row, double value) {
    *program_row(program, program->lower, row) = *program_row(program, program->upper, row) = value;
}

/* Nothing reads a line's first values, but they should be like the rest, for its scale. */
void delay_states_bound(const Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    const Delays *delays = &scenario->system->delays;
    for (const Delay *delay = delays->items; scenario->lines && delay < delays->items + delays->count;
         delay++) {
        if (delay->control == NOT_DELAYED)
            continue;
        const DelayLine line = scenario->lines->controls[delay->control];
        const Signal known = scenario->settings[delay->value];
        const double latest = known.values[known.count - 1];
        for (int i = 0; i < line.length + line.closed; i++)
            fix_start(shooting->program, first_state(shooting, line) + i, latest);
        if (line.closed) {
            fix_start(shooting->program, shooting->memory[delay->control], latest);
            fill_seam(shooting, delay->control, line.lead);
        }
    }
}

void delay_states_guess(const Shooting *shooting, double *w) {
    const Program *program = shooting->program;
    const Scenario *scenario = shooting->scenario;
    for (int i = 0; scenario->lines && i < scenario->system->spec.control_count; i++) {
        const DelayLine line = scenario->lines->controls[i];
        const double *chosen = shooting_control(shooting, w, i);
        for (int j = 0, row = first_state(shooting, line); j < line.length + line.closed; j++, row++)
            for (int k = 0; k < program->stride; k++) {
                const int stage = j < line.length ? min_int(k, program->stages) - 1 - j : min_int(k - 1, 0);
                program_row(program, w, row)[k] =
                    stage < 0 ? *program_row(program, program->lower, row) : chosen[stage];
            }
    }
}
