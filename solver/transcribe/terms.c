#include "transcribe/terms.h"

#include "transcribe/bounds.h"
#include "transcribe/delay_states.h"

/* A composition that runs along a step. */
typedef struct {
    const Shooting *shooting;
    Composer *composer;
    MapShape piece;  /* the shape of a piece's step */
    Wire *arguments; /* of that, with the states as they are by now */
} StepChain;

static MapShape term_shape(const Shooting *shooting, MapShape shape) {
    return (MapShape){shape.variables + shooting->data.count, shape.variables, shape.order};
}

static StepChain chain_begin(Arena *arena, const Shooting *shooting, MapShape piece) {
    const MapShape shape = term_shape(shooting, piece);
    const StepChain chain = {shooting, composer_create(arena, shape), piece,
                             RESERVE(arena, Wire, shape.inputs)};
    for (int i = 0; i < shape.inputs; i++)
        chain.arguments[i] = i;
    return chain;
}

/* Returns the cost over the piece. */
static Wire chain_advance(const StepChain *chain, const Map *piece_step, int piece) {
    const int n = chain->shooting->ode.states, first_data = chain->piece.variables;
    for (int i = first_data; i < chain->piece.inputs; i++)
        chain->arguments[i] = first_data + chain->shooting->pieces[piece].data[i - first_data];
    const Wire first = composer_call(chain->composer, piece_step, chain->arguments);
    for (int i = 0; i < n; i++)
        chain->arguments[i] = first + i;
    return first + n;
}

const Map *terms_step(Arena *arena, const Shooting *shooting, const Map *piece_step) {
    const int n = shooting->ode.states;
    const Map *jump = shooting->jump;
    if (!jump && shooting->piece_count == 1 &&
        n == shooting->scenario->system->spec.state_count + shooting->free_time)
        return piece_step;
    const StepChain chain = chain_begin(arena, shooting, piece_step->shape);
    Wire cost = chain_advance(&chain, piece_step, 0);
    for (int i = 1; i < shooting->piece_count; i++)
        cost = composer_add(chain.composer, cost, chain_advance(&chain, piece_step, i));
    Wire *outputs = COPY(arena, Wire, chain.arguments, n + 1);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        if (shooting->memory[i])
            outputs[shooting->memory[i]] = n + i;
    delay_states_advance(shooting, chain.composer, composer_inputs(chain.composer), outputs);
    const Wire first = jump ? composer_call(chain.composer, jump, composer_inputs(chain.composer)) : 0;
    for (int i = 0; jump && i < n; i++)
        outputs[i] = composer_add(chain.composer, outputs[i], first + i);
    outputs[n] = cost;
    return composer_finish(chain.composer, outputs, n + 1);
}

/* Over a step of the mean length; bounds.c scales its limits to each step's own. */
static Node control_rate(const Shooting *shooting, const Binding *binding, int term, int variable) {
    Graph *graph = binding->graph;
    const Node change = delay_states_move(shooting, binding, variable - binding->system->first_control, term);
    return graph_apply(graph, OP_DIV, change,
                       graph_scale(graph, bounds_mean_duration(shooting), binding->rate));
}

/* The last node has no controls of its own. */
static Binding bind_last_controls(const Shooting *shooting, const Binding *binding) {
    const System *system = binding->system;
    Binding end = *binding;
    end.symbols = COPY(binding->graph->arena, Node, binding->symbols, system->symbol_count);
    for (int i = 0; i < system->spec.control_count; i++)
        if (system->spec.controls[i].read_at_end)
            end.symbols[system->first_control + i] = graph_input(binding->graph, shooting->memory[i]);
    return end;
}

/* The rows' values, and then the cost. `nodes` has the cost, of the system's graph, after room for them. */
static void express_rows(const Shooting *shooting, const Binding *binding, int term,
                         const ConstraintRow *rows, int count, Node *nodes) {
    const System *system = binding->system;
    Graph *graph = binding->graph;
    for (int i = 0; i < count; i++)
        nodes[i] = rows[i].kind == ROW_CONSTRAINT       ? system->constraints[rows[i].index].value
                   : rows[i].kind == ROW_ARGUMENT_RANGE ? system->arguments[rows[i].index].value
                   : rows[i].kind == ROW_TERMINAL_CONSTRAINT
                       ? system->terminal_constraints[rows[i].index].value
                       : system->states[rows[i].index];
    const Binding seen = term == TERM_END ? bind_last_controls(shooting, binding) : *binding;
    binding_import(&seen, nodes, count + 1, nodes);
    for (int i = 0; i < count; i++)
        if (rows[i].kind == ROW_RATE) {
            nodes[i] = control_rate(shooting, binding, term, rows[i].index);
        } else if (bounds_is_weighted(shooting, &rows[i])) {
            const Node excess =
                graph_subtract(graph, nodes[i], graph_constant(graph, bounds_origin(&rows[i])));
            nodes[i] = graph_multiply(graph, binding->rate, excess);
        }
}

static int count_rows_of_piece(const ConstraintRow *rows, int count, int piece) {
    int found = 0;
    for (int i = 0; i < count; i++)
        found += rows[i].piece == piece;
    return found;
}

/* Writes the rows of one piece, in order, and returns how many there are. */
static int select_rows(const ConstraintRow *rows, int count, int piece, ConstraintRow *selected) {
    int found = 0;
    for (int i = 0; i < count; i++)
        if (rows[i].piece == piece)
            selected[found++] = rows[i];
    return found;
}

const Map *terms_rows(const Shooting *shooting, const Binding *binding, int term, int piece, Node cost) {
    const MapShape shape = piece == 0 ? term_shape(shooting, binding->shape) : binding->shape;
    Arena *arena = binding->graph->arena;
    const int all = shooting->constraints.rows[term].count;
    ConstraintRow *rows = RESERVE(arena, ConstraintRow, all);
    const int count = select_rows(shooting->constraints.rows[term].items, all, piece, rows);
    Node *nodes = NEW(arena, Node, count + 1);
    nodes[count] = term == TERM_END ? binding->system->terminal_cost : NODE_ZERO;
    express_rows(shooting, binding, term, rows, count, nodes);
    nodes[count] = graph_add(binding->graph, nodes[count], cost);
    return all == 0 && nodes[0] == NODE_ZERO ? NULL : map_from_graph(binding->graph, shape, nodes, count + 1);
}

static void place_rows(const ConstraintRow *rows, int count, int piece, Wire first, Wire *outputs) {
    for (int i = 0; i < count; i++)
        if (rows[i].piece == piece)
            outputs[i] = first++;
}

const Map *terms_constraints(const Shooting *shooting, const Binding *binding, int term, Node cost) {
    Arena *arena = binding->graph->arena;
    const ConstraintRow *rows = shooting->constraints.rows[term].items;
    const int count = shooting->constraints.rows[term].count, clock = binding->shape.variables;
    const Map *at_node = terms_rows(shooting, binding, term, 0, cost), *inner = NULL;
    int left = count - count_rows_of_piece(rows, count, 0);
    if (left == 0)
        return at_node;

    const StepChain chain = chain_begin(arena, shooting, shooting->piece_step->shape);
    Wire *outputs = RESERVE(arena, Wire, count + 1);
    const Wire first = composer_call(chain.composer, at_node, chain.arguments);
    place_rows(rows, count, 0, first, outputs);
    outputs[count] = first + at_node->outputs - 1;
    for (int piece = 1; left > 0; piece++) {
        const int own = count_rows_of_piece(rows, count, piece);
        if (!inner || inner->outputs != own + 1) /* only the last piece has fewer rows than the others */
            inner = terms_rows(shooting, binding, term, piece, NODE_ZERO);
        chain_advance(&chain, shooting->piece_step, piece - 1);
        chain.arguments[clock] =
            composer_add(chain.composer, chain.arguments[clock], chain.arguments[chain.piece.inputs - 1]);
        place_rows(rows, count, piece, composer_call(chain.composer, inner, chain.arguments), outputs);
        left -= own;
    }
    return composer_finish(chain.composer, outputs, count + 1);
}
