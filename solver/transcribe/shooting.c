#include "transcribe/shooting.h"

#include <string.h>

#include "base/sorted.h"
#include "integrate/stiffness.h"
#include "rewrite/delay_lines.h"

double **shooting_inputs(Arena *arena, const Shooting *shooting, const double *w, int node) {
    const MapShape shape = shooting->step->shape;
    double **table = RESERVE(arena, double *, shape.inputs);
    rows_list(table, w + node, shape.variables, (size_t)shooting->program->stride);
    for (int i = 0; i < shooting->data.count; i++)
        table[shape.variables + i] = shooting->data.items[i] + node;
    return table;
}

void shooting_piece_inputs(const Shooting *shooting, const Piece *piece, const double *w, int node,
                           double **table) {
    const MapShape shape = shooting->piece_step->shape;
    table = rows_list(table, w + node, shape.variables, (size_t)shooting->program->stride);
    for (int i = 0; i < shape.inputs - shape.variables; i++)
        table[i] = shooting->data.items[piece->data[i]] + node;
}

double shooting_horizon(const Shooting *shooting, const double *w) {
    const Scenario *scenario = shooting->scenario;
    return shooting->free_time ? *program_row(shooting->program, w, scenario->system->spec.state_count)
                               : scenario->horizon.min;
}

double shooting_pace(const Shooting *shooting, const double *w, int node) {
    const Timeline *timeline = shooting->scenario->timeline;
    return shooting->free_time            ? shooting_horizon(shooting, w)
           : timeline_stretches(timeline) ? program_row(shooting->program, w, timeline->stretch)[node]
                                          : 1;
}

double shooting_real_time(const Shooting *shooting, const double *w, double clock) {
    const Timeline *timeline = shooting->scenario->timeline;
    if (!timeline_stretches(timeline))
        return clock * shooting_pace(shooting, w, 0);
    double time = 0;
    for (const double *start = timeline->starts; start < timeline->starts + timeline->count && *start < clock;
         start++)
        time += shooting_pace(shooting, w, shooting_step_at(shooting, start[0] / 2 + start[1] / 2)) *
                (lesser(clock, start[1]) - start[0]);
    return time;
}

double shooting_time(const Shooting *shooting, const double *w, int node) {
    return shooting_real_time(shooting, w, shooting->times[node]);
}

int shooting_step_at(const Shooting *shooting, double clock) {
    return max_int(0, sorted_last_at_most(shooting->times, shooting->scenario->steps, clock));
}

const Piece *shooting_piece_at(const Shooting *shooting, int step, double clock) {
    const Piece *piece = shooting->pieces;
    while (piece + 1 < shooting->pieces + shooting->piece_count && piece[1].times[step] <= clock)
        piece++;
    return piece;
}

void shooting_point(const Shooting *shooting, const double *w, int node, double *point) {
    const Program *program = shooting->program;
    scenario_point(shooting->scenario, node, shooting_time(shooting, w, node), point);
    for (int i = 0; i < shooting->scenario->system->first_setting; i++) {
        const int row = shooting_row(shooting, i);
        point[i] = program_row(program, w, row)[min_int(node, program_row_nodes(program, row) - 1)];
    }
}

int shooting_row(const Shooting *shooting, int variable) {
    const int n = shooting->scenario->system->spec.state_count;
    return variable < n ? variable : shooting->ode.states + variable - n;
}

double *shooting_control(const Shooting *shooting, const double *w, int control) {
    return program_row(shooting->program, w, shooting->ode.states + control);
}

double *shooting_control_point(const Shooting *shooting, const double *w, int control, int point) {
    const int degree = (int)shooting->hold, m = shooting->scenario->system->spec.control_count;
    if (degree == 0)
        return shooting_control(shooting, w, control) +
               (point + delay_lead(shooting->scenario, control)) % shooting->program->stages;
    if (point == 0)
        return program_row(shooting->program, w, shooting->memory[control]);
    return shooting_control(shooting, w, point % degree ? m + control : control) + (point - 1) / degree;
}

void shooting_read_out(const Shooting *shooting, const double *w, const Trajectory *trajectory,
                       double *controls, Signal *signals) {
    const size_t nodes = (size_t)trajectory->nodes, steps = nodes - 1;
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        memcpy(trajectory->states + i * nodes, program_row(shooting->program, w, i), nodes * sizeof(double));
    const int points = hold_points(shooting->hold, (int)steps);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++) {
        signals[i] =
            shooting->hold == HOLD_ZERO
                ? (Signal){controls, .count = (int)steps}
                : (Signal){program_row(shooting->program, w, shooting->memory[i]), .count = (int)nodes};
        for (int k = 0; k < points; k++)
            *controls++ = *shooting_control_point(
                shooting, w, i,
                timeline_reported_point(shooting->scenario->timeline, shooting->hold, (int)steps, k));
    }
}

double shooting_stiffness(Arena *arena, const Shooting *shooting, const double *w) {
    if (shooting->ode.discrete)
        return 0;
    double **inputs = RESERVE(arena, double *, shooting->piece_step->shape.inputs), fastest = 0;
    for (int i = 0; i < shooting->piece_count; i++) {
        shooting_piece_inputs(shooting, &shooting->pieces[i], w, 0, inputs);
        fastest = greater(stiffness_bound(arena, shooting->ode, inputs, shooting->program->stages), fastest);
    }
    return fastest;
}

double shooting_stiffness_at_ends(Arena *arena, const Shooting *shooting, const double *w, Rows ends) {
    const Program *program = shooting->program;
    const ArenaMark mark = arena_mark(arena);
    if (!ends) {
        ends = rows_create(arena, shooting->step->outputs, program->stride);
        kernel_run(shooting->step->evaluate, shooting_inputs(arena, shooting, w, 0), ends,
                   round_up(program->stages, LANE_BLOCK));
    }
    double *reached = COPY(arena, double, w, program->first_value);
    for (int i = 0; i < program->states; i++)
        for (int k = 0; k < program->stages; k++)
            program_row(program, reached, i)[k] = ends[i][k];
    const double stiffness = shooting_stiffness(arena, shooting, reached);
    arena_rewind(arena, mark);
    return stiffness;
}

int shooting_stable_substeps(Arena *arena, const Shooting *shooting, const double *w) {
    return integrator_stable_substeps(shooting->integrator, shooting_stiffness(arena, shooting, w));
}

/* An interior-point solution keeps a little way inside an active bound, and a real-time step, whose tolerance
 * is looser, further. */
static const double NEAR_BOUND = 1e-3;

static bool is_row_held(const Shooting *shooting, const double *w, int t, int index) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    for (int k = 0, at = program_value_row(program, term, index); k < term->nodes; k++, at++) {
        const double near = NEAR_BOUND * (program->upper[at] - program->lower[at]);
        if (isfinite(near) && (w[at] <= program->lower[at] + near || w[at] >= program->upper[at] - near))
            return true;
    }
    return false;
}

static bool is_held_by_data(const Shooting *shooting, const double *w, int variable) {
    const Program *program = shooting->program;
    const Interval trusted = shooting->constraints.trusted[variable];
    if (isinf(trusted.min) && isinf(trusted.max))
        return false;
    const int row = shooting_row(shooting, variable);
    const double *values = program_row(program, w, row),
                 near = NEAR_BOUND * *program_row(program, program->scale, row);
    for (int k = 0; k < program_row_nodes(program, row); k++)
        if (values[k] <= trusted.min + near || values[k] >= trusted.max - near)
            return true;
    return false;
}

Names shooting_held_by_data(const Shooting *shooting, const double *w, const char **room) {
    const System *system = shooting->scenario->system;
    int count = 0;
    for (int i = 0; i < system->first_setting; i++)
        if (is_held_by_data(shooting, w, i))
            room[count++] = system_variable(system, i)->name;
    for (int t = TERM_PATH; system->argument_count > 0 && t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->constraints.rows[t].count; i++) {
            const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
            if (row->kind == ROW_ARGUMENT_RANGE && names_find(NAMES(room, count), row->text) < 0 &&
                is_row_held(shooting, w, t, i))
                room[count++] = row->text;
        }
    return NAMES(room, count);
}

Rows shooting_term_values(Arena *arena, const Shooting *shooting, const Term *term, const double *w) {
    const int first = term->first_node / LANE_BLOCK * LANE_BLOCK, lanes = shooting->program->stride - first;
    double **inputs = shooting_inputs(arena, shooting, w, first),
           **values = rows_create(arena, term->map->outputs, lanes);

    kernel_run(term->map->evaluate, inputs, values, lanes);
    for (int i = 0; i < term->map->outputs; i++)
        values[i] += term->first_node - first;
    return values;
}

const double *shooting_with_values(Arena *arena, const Shooting *shooting, const double *w) {
    const Program *program = shooting->program;
    double *whole = NEW(arena, double, program->variable_count);
    row_copy(whole, w, (size_t)program->first_value);
    for (const Term *term = &program->terms[TERM_PATH]; term < program->terms + TERM_COUNT; term++) {
        const Rows values = term->constraints > 0 ? shooting_term_values(arena, shooting, term, w) : NULL;
        for (int i = 0; i < term->constraints; i++)
            row_copy(whole + program_value_row(program, term, i), values[i], (size_t)term->nodes);
    }
    return whole;
}
