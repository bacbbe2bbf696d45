#include "transcribe/junctions.h"

Node junctions_skip(const Shooting *shooting, const Binding *binding, int control) {
    const Timeline *timeline = shooting->scenario->timeline;
    if (!timeline || binding->system->spec.controls[control].max_rate > 0 ||
        (shooting->hold != HOLD_ZERO && !timeline->closed))
        return NODE_ZERO;
    Graph *graph = binding->graph;
    const Node *settings = binding->symbols + binding->system->first_setting;
    const Node last = graph_apply(graph, OP_GREATER, settings[timeline->phase_setting],
                                  graph_constant(graph, timeline->count - 1.5));
    return graph_multiply(graph, settings[timeline->junction_setting],
                          shooting->hold == HOLD_ZERO ? NODE_ONE : last);
}

const Map *junctions_compile(Arena *arena, const Shooting *shooting) {
    const System *system = shooting->scenario->system;
    if (!system->jumps)
        return NULL;
    const Binding binding = binding_copy(arena, &shooting->binding, 0, NULL, 0);
    Graph *graph = binding.graph;
    for (int i = system->first_control; i < system->first_setting; i++)
        binding.symbols[i] = graph_input(graph, shooting_row(shooting, i));
    Node *jumps = NEW(arena, Node, shooting->ode.states);
    binding_import(&binding, system->jumps, system->spec.state_count, jumps);
    for (int i = 0; i < system->spec.control_count; i++)
        if (shooting->memory[i])
            jumps[shooting->memory[i]] =
                graph_multiply(graph, junctions_skip(shooting, &binding, i),
                               graph_subtract(graph, graph_input(graph, shooting->memory[i]),
                                              binding.symbols[system->first_control + i]));
    const MapShape shape = {binding.shape.variables + shooting->data.count, binding.shape.variables, 2};
    for (int i = 0; i < shooting->ode.states; i++)
        if (jumps[i] != NODE_ZERO)
            return map_from_graph(graph, shape, jumps, shooting->ode.states);
    return NULL;
}

const double *junctions_scales(Arena *arena, const Shooting *shooting) {
    const Timeline *timeline = shooting->scenario->timeline;
    if (!timeline_stretches(timeline))
        return NULL;
    double *scales = NEW(arena, double, shooting->step->shape.variables), widest = 0;
    for (int i = 0; i < timeline->count; i++)
        widest = greater(timeline->stretches[i].max - timeline->stretches[i].min, widest);
    scales[timeline->stretch] = scales[shooting->ode.states + timeline->next_stretch] = lesser(widest, 1);
    return scales;
}

static void set_bounds(const Program *program, int at, Interval range) {
    program->lower[at] = range.min;
    program->upper[at] = range.max;
}

static Interval just(double value) {
    return (Interval){value, value};
}

/* The equations are evaluated there, so it keeps off the bounds, where they are often singular. */
static double idle_value(const Shooting *shooting, int variable, int step) {
    const Interval range = scenario_bounds(shooting->scenario, variable, step - 1, shooting->times[step]);
    if (range.max - range.min < NO_REAL_BOUND)
        return range.min / 2 + range.max / 2;
    const double guess = given_or(system_variable(shooting->scenario->system, variable)->guess[1], 0);
    return guess <= range.min ? range.min + 1 : guess >= range.max ? range.max - 1 : guess;
}

static void fix_idle_controls(const Shooting *shooting, int step) {
    const Program *program = shooting->program;
    const System *system = shooting->scenario->system;
    const int m = system->spec.control_count;
    for (int i = 0; i < program->controls; i++) {
        const Variable *control = &system->spec.controls[i % m];
        const bool leads_on =
            step + 1 < program->stages && shooting->hold != HOLD_ZERO && (i < m || control->move_penalty > 0);
        if (control->max_rate == 0 && !leads_on && !(control->max - control->min < NO_REAL_BOUND))
            set_bounds(program, (program->states + i) * program->stride + step,
                       just(idle_value(shooting, system->first_control + i % m, step)));
    }
}

static void bound_stretches(const Shooting *shooting) {
    const Program *program = shooting->program;
    const Timeline *timeline = shooting->scenario->timeline;
    const int m = shooting->scenario->system->spec.control_count,
              memory = shooting->memory[timeline->next_stretch];
    set_bounds(program, timeline->stretch * program->stride, timeline->stretches[0]);
    if (memory)
        set_bounds(program, memory * program->stride, just(1));
    for (int i = timeline->next_stretch; i < program->controls; i += m)
        for (int k = 0; k < program->stages; k++) {
            const int next = (int)timeline->phase[k] + 1;
            const bool chosen = i < m && timeline_is_junction(timeline, k) && next < timeline->count;
            set_bounds(program, (program->states + i) * program->stride + k,
                       chosen ? timeline->stretches[next] : just(1));
        }
}

static const bool *phases_of(const System *system, const ConstraintRow *row) {
    return row->kind == ROW_CONSTRAINT            ? system->constraints[row->index].phases
           : row->kind == ROW_ARGUMENT_RANGE      ? system->arguments[row->index].phases
           : row->kind == ROW_TERMINAL_CONSTRAINT ? system->terminal_constraints[row->index].phases
                                                  : NULL;
}

/* A limit that the end keeps needs no control, so a junction's start keeps it too. A soft row that stands for
 * no time must not turn hard for want of a penalty. */
static void confine_row(const Shooting *shooting, const Term *term, int index, const ConstraintRow *row) {
    const Program *program = shooting->program;
    const Timeline *timeline = shooting->scenario->timeline;
    const bool *phases = phases_of(shooting->scenario->system, row);
    const bool ends_phase = phases && row->kind == ROW_TERMINAL_CONSTRAINT,
               at_junctions = ends_phase || row->kind == ROW_RATE ||
                              (row->piece == 0 && constraints_have_row(&shooting->constraints, TERM_END,
                                                                       row->kind, row->index, 0));
    for (int j = 0, k = term->first_node; j < term->nodes; j++, k++) {
        const bool junction = timeline_is_junction(timeline, k);
        double *penalty = row->penalty > 0 ? &program->penalty[term_row(term, index) + j] : NULL;
        const bool weightless = penalty && *penalty == 0;
        if ((junction ? at_junctions : !ends_phase) && (!phases || phases[(int)timeline->phase[k]]) &&
            !weightless)
            continue;
        set_bounds(program, program_value_row(program, term, index) + j, (Interval){-INFINITY, INFINITY});
        if (weightless)
            *penalty = row->penalty;
    }
}

/* A held control moves once between two phases, within what the step before allows. */
static void stop_rate(const Shooting *shooting, int row) {
    const Program *program = shooting->program;
    for (int k = 0; k < program->stages; k++)
        if (timeline_is_junction(shooting->scenario->timeline, k - (shooting->hold == HOLD_ZERO)))
            set_bounds(program, program_value_row(program, &program->terms[TERM_PATH], row) + k, just(0));
}

/* The one state that a row of the path depends on, or -1. */
static int only_state(const Program *program, int row) {
    const Pattern *jacobian = &program->terms[TERM_PATH].map->jacobian;
    int count = 0, column = -1;
    for (const Entry *entry = jacobian->items; entry < jacobian->items + jacobian->count; entry++)
        if (entry->row == row) {
            column = entry->column;
            count++;
        }
    return count == 1 && column < program->states ? column : -1;
}

static bool jumps_at(const Shooting *shooting, int state, int step) {
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const Timeline *timeline = shooting->scenario->timeline;
    const PhaseSpec *phase = &spec->phases[(int)timeline->phase[step]];
    return state == timeline->stretch ||
           names_find(NAMES(phase->jump, phase->jump_count), spec->states[state].name) >= 0;
}

/* A target on a bound, as where a ball lands, would make two constraints of one. The bound gives way at the
 * junction's nodes, and the check still sees it on either side. */
static void free_target(const Shooting *shooting, int state, int step) {
    const Program *program = shooting->program;
    for (int k = step; k <= step + !jumps_at(shooting, state, step); k++)
        set_bounds(program, state * program->stride + k, (Interval){-INFINITY, INFINITY});
}

static void free_targets(const Shooting *shooting) {
    const Program *program = shooting->program;
    const Scenario *scenario = shooting->scenario;
    const Term *path = &program->terms[TERM_PATH];
    for (int i = 0; i < path->constraints; i++) {
        const ConstraintRow *row = &shooting->constraints.rows[TERM_PATH].items[i];
        const bool pins =
            row->kind == ROW_TERMINAL_CONSTRAINT && row->range.min == row->range.max && row->penalty == 0;
        const int state = pins ? only_state(program, i) : -1;
        for (int k = 0; state >= 0 && state < scenario->timeline->state_count && k < program->stages; k++)
            if (isfinite(program->lower[program_value_row(program, path, i) + k]))
                free_target(shooting, state, k);
    }
    const int last = program->stages - 1;
    for (int i = 0; timeline_is_junction(scenario->timeline, last) && i < scenario->timeline->state_count;
         i++)
        if (!isnan(scenario->final[i]) && scenario->final_penalty[i] == 0 && !jumps_at(shooting, i, last))
            free_target(shooting, i, last);
}

void junctions_bound(const Shooting *shooting) {
    const Timeline *timeline = shooting->scenario->timeline;
    if (!timeline)
        return;
    for (int k = 0; k < shooting->program->stages; k++)
        if (timeline_is_junction(timeline, k))
            fix_idle_controls(shooting, k);
    if (timeline_stretches(timeline))
        bound_stretches(shooting);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->constraints.rows[t].count; i++) {
            const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
            confine_row(shooting, &shooting->program->terms[t], i, row);
            if (row->kind == ROW_RATE)
                stop_rate(shooting, i);
        }
    free_targets(shooting);
}

void junctions_settle_guess(const Shooting *shooting, double *w) {
    const Program *program = shooting->program;
    const Timeline *timeline = shooting->scenario->timeline;
    if (!timeline_stretches(timeline))
        return;
    double *stretch = program_row(program, w, timeline->stretch),
           *next = shooting_control(shooting, w, timeline->next_stretch);
    for (int k = 0; k <= program->stages; k++) {
        const int phase = (int)timeline->phase[k];
        const Interval range = phase < timeline->count ? timeline->stretches[phase] : just(1);
        if (k > 0 && !timeline_is_junction(timeline, k - 1))
            stretch[k] = stretch[k - 1];
        stretch[k] = clamp(stretch[k], range.min, range.max);
        if (timeline_is_junction(timeline, k - 1))
            next[k - 1] = stretch[k];
    }
    row_fill(stretch + program->stages, program->stride - program->stages, stretch[program->stages]);
    double *time = timeline->real_time >= 0 ? program_row(program, w, timeline->real_time) : NULL;
    for (int k = 0; time && k + 1 < program->stride; k++)
        time[k + 1] = time[k] + (k < program->stages ? stretch[k] * shooting->durations[k] : 0);
}
