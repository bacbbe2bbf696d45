#include "transcribe/move_penalty.h"

#include "rewrite/delay_lines.h"
#include "transcribe/delay_states.h"
#include "transcribe/junctions.h"

static Node squared_change(Graph *graph, Node from, Node to) {
    const Node change = graph_subtract(graph, to, from);
    return graph_multiply(graph, change, change);
}

/* Under a zero hold the memory starts at `applied`, or is free if that is unknown. Under the others it starts
 * at the control's first value. Half a step's move counts twice, so that a straight line costs the same under
 * a quadratic hold as under a linear one. */
static Node squared_moves(const Shooting *shooting, int control, Node first) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    Graph *graph = shooting->binding.graph;
    const int row = shooting->ode.states + control;
    const Node before = graph_input(graph, shooting->memory[control]), after = graph_input(graph, row);
    Node moves =
        squared_change(graph, NODE_ZERO, delay_states_move(shooting, &shooting->binding, control, TERM_PATH));
    if (shooting->hold == HOLD_QUADRATIC) {
        const Node middle = graph_input(graph, row + spec->control_count);
        moves = graph_scale(
            graph, 2,
            graph_add(graph, squared_change(graph, before, middle), squared_change(graph, middle, after)));
    }
    moves = graph_select(graph, junctions_skip(shooting, &shooting->binding, control), NODE_ZERO, moves);
    const double applied = shooting->scenario->applied[control];
    if (shooting->hold == HOLD_ZERO || isnan(applied))
        return moves;
    const Node from_applied = squared_change(graph, graph_constant(graph, applied), before);
    return graph_add(graph, moves, graph_multiply(graph, first, from_applied));
}

Node move_penalty_cost(const Shooting *shooting, Node first) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    Graph *graph = shooting->binding.graph;
    Node cost = NODE_ZERO;
    for (int i = 0; i < spec->control_count; i++)
        if (spec->controls[i].move_penalty > 0)
            cost = graph_add(
                graph, cost,
                graph_scale(graph, spec->controls[i].move_penalty, squared_moves(shooting, i, first)));
    return cost;
}

Node move_penalty_closing_cost(const Shooting *shooting) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    Graph *graph = shooting->binding.graph;
    Node cost = NODE_ZERO;
    for (int i = 0; i < spec->control_count; i++)
        if (delay_line_is_closed(shooting->scenario, i)) {
            const Node move = delay_states_move(shooting, &shooting->binding, i, TERM_END);
            cost = graph_add(
                graph, cost,
                graph_scale(graph, spec->controls[i].move_penalty, graph_multiply(graph, move, move)));
        }
    return cost;
}
