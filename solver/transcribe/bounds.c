#include "transcribe/bounds.h"

#include "rewrite/delay_lines.h"
#include "transcribe/delay_states.h"
#include "transcribe/junctions.h"

static void set_range(const Program *program, int first, int count, Interval range) {
    row_fill(program->lower + first, count, range.min);
    row_fill(program->upper + first, count, range.max);
}

static void set_start(const Program *program, int row, double value) {
    if (!isnan(value))
        set_range(program, row * program->stride, 1, (Interval){value, value});
}

static void tighten(const Program *program, int at, Interval range) {
    program->lower[at] = greater(range.min, program->lower[at]);
    program->upper[at] = greater(lesser(range.max, program->upper[at]), program->lower[at]);
}

/* A series of bounds may jump where a piece starts or ends, so it is read just inside. */
static Interval series_at(const Shooting *shooting, int variable, int step, int piece, bool end) {
    const Piece *own = &shooting->pieces[piece];
    if (shooting->ode.discrete) /* it is sampled at the nodes */
        return scenario_bounds(shooting->scenario, variable, step, own->times[step]);
    return scenario_bounds(shooting->scenario, variable, step,
                           own->times[step] + (end ? 1 - 1e-6 : 1e-6) * own->durations[step]);
}

/* What is continuous keeps to the bounds on both sides of the start of a piece, which may be the next step's.
 */
static void tighten_between(const Shooting *shooting, int at, int variable, int step, int piece) {
    const int count = shooting->piece_count, after = step * count + piece, before = after - 1;
    if (before >= 0 && !shooting->ode.discrete)
        tighten(shooting->program, at, series_at(shooting, variable, before / count, before % count, true));
    if (after / count < shooting->program->stages || shooting->ode.discrete)
        tighten(shooting->program, at, series_at(shooting, variable, after / count, after % count, false));
}

static void tighten_over_step(const Shooting *shooting, int at, int variable, int step) {
    for (int i = 0; i < 2 * shooting->piece_count; i++)
        tighten(shooting->program, at, series_at(shooting, variable, step, i / 2, i % 2));
}

static void bound_state(const Shooting *shooting, int state) {
    const Scenario *scenario = shooting->scenario;
    const Program *program = shooting->program;
    /* A target on a bound would make two constraints of one. */
    const bool pinned = !isnan(scenario->final[state]) && scenario->final_penalty[state] == 0;
    set_range(program, state * program->stride,
              scenario->system->spec.states[state].constant ? 1 : program->stages + !pinned,
              shooting->constraints.bounds[state]);
    if (scenario_bounds_vary(scenario, state) &&
        !constraints_have_row(&shooting->constraints, TERM_PATH, ROW_BOUNDS, state, 0))
        for (int k = 0; k < program->stages + !pinned; k++)
            tighten_between(shooting, state * program->stride + k, state, k, 0);
    set_start(program, state, scenario->initial[state]);
}

/* As near to a range as the bounds allow. */
static void narrow_within(const Program *program, int first, int count, Interval range) {
    for (int at = first; at < first + count; at++) {
        const double lower = program->lower[at], upper = program->upper[at];
        program->lower[at] = clamp(range.min, lower, upper);
        program->upper[at] = clamp(range.max, lower, upper);
    }
}

/* Applies a function to the bounds of all the variables that are values of a control. */
static void for_control_values(const Shooting *shooting, int control, Interval range,
                               void (*apply)(const Program *program, int first, int count, Interval range)) {
    const Program *program = shooting->program;
    for (int i = control; i < program->controls; i += shooting->scenario->system->spec.control_count)
        apply(program, (program->states + i) * program->stride, program->stages, range);
    if (shooting->hold != HOLD_ZERO)
        apply(program, shooting->memory[control] * program->stride, 1, range);
}

/* Whether a series of bounds leaves a variable nothing of a range, at some time in a step. */
static bool excludes(const Shooting *shooting, int variable, int step, Interval range) {
    bool excluded = false;
    for (int i = 0; i < 2 * shooting->piece_count; i++) {
        const Interval own = series_at(shooting, variable, step, i / 2, i % 2);
        excluded |= own.max < range.min || own.min > range.max;
    }
    return excluded;
}

/* A parabola's middle value is left to the limits between the nodes, unless the `range` would bar those. */
static void tighten_control(const Shooting *shooting, int control, Interval range) {
    const Program *program = shooting->program;
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const int variable = spec->state_count + control, row = program->states + control;
    if (shooting->hold != HOLD_ZERO)
        tighten_between(shooting, shooting->memory[control] * program->stride, variable, 0, 0);
    for (int k = 0; k < program->stages; k++) {
        if (shooting->hold == HOLD_ZERO)
            tighten_over_step(shooting, row * program->stride + k, variable, k);
        else
            tighten_between(shooting, row * program->stride + k, variable, k + 1, 0);
        if (shooting->hold == HOLD_QUADRATIC &&
            (scenario_phase_bounds(shooting->scenario, variable) || excludes(shooting, variable, k, range)))
            tighten_over_step(shooting, (row + spec->control_count) * program->stride + k, variable, k);
    }
}

/* The constraints' range may be that of a model's data, so a step's own bounds come first. */
static void bound_control(const Shooting *shooting, int control) {
    static const Interval UNBOUNDED = {-INFINITY, INFINITY};
    const Program *program = shooting->program;
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const int variable = spec->state_count + control, memory = shooting->memory[control];
    const Interval range = shooting->constraints.bounds[variable];
    if (scenario_bounds_vary(shooting->scenario, variable)) {
        for_control_values(shooting, control, UNBOUNDED, set_range);
        tighten_control(shooting, control, range);
        for_control_values(shooting, control, range, narrow_within);
    } else {
        for_control_values(shooting, control, range, set_range);
    }
    if (memory && shooting->hold == HOLD_ZERO)
        set_range(program, memory * program->stride, 1, UNBOUNDED);
    const Variable *own = &spec->controls[control];
    if (own->max_rate > 0 || (own->move_penalty > 0 && shooting->hold == HOLD_ZERO))
        set_start(program, memory, shooting->scenario->applied[control]);
}

/* `gap` is the time over which the control changes at that node. */
static void bound_rate(const Shooting *shooting, int row, int node, double gap) {
    const Program *program = shooting->program;
    const Interval range = shooting->constraints.rows[TERM_PATH].items[row].range;
    const double ratio = gap > 0 && gap < INFINITY ? gap / bounds_mean_duration(shooting) : 1;
    set_range(program, program_value_row(program, &program->terms[TERM_PATH], row) + node, 1,
              (Interval){ratio * range.min, ratio * range.max});
}

/* Whether the limit of a row has another at the end of a piece or, for piece 0, at the end of the horizon. */
static bool has_twin(const Shooting *shooting, const ConstraintRow *row, int term, int piece) {
    return constraints_have_row(&shooting->constraints, term, row->kind, row->index, piece);
}

/* A penalty along the path is per unit time, so a row counts for the time that it stands for: by the
 * trapezoidal rule over pieces or steps, or for the whole step if it jumps at the next node. With inner rows
 * the end has a twin, and needs only enough weight not to be hard. */
static void set_penalties(const Shooting *shooting, int t, int index, const ConstraintRow *row) {
    const Term *term = &shooting->program->terms[t];
    double *penalties = shooting->program->penalty + term_row(term, index);
    row_fill(penalties, term->nodes, row->penalty);
    if (row->penalty == PENALTY_ELASTIC || !constraint_is_ongoing(row))
        return;
    const bool inner = has_twin(shooting, row, TERM_PATH, 1),
               continuous = has_twin(shooting, row, TERM_END, 0);
    int idle = 0; /* the nodes of steps without length are all the last, and share its weight */
    while (idle + 1 < shooting->program->stages &&
           shooting->durations[shooting->program->stages - 1 - idle] == 0)
        idle++;
    const int last = shooting->program->stages - idle;
    const double end = shooting->ode.discrete ? 1
                       : inner ? shooting->pieces[shooting->piece_count - 1].durations[last - 1] / 8
                               : shooting->durations[last - 1] / 2;
    for (int j = 0, k = term->first_node; j < term->nodes; j++, k++) {
        double before = k > 0 ? shooting->durations[k - 1] : 0, after = shooting->durations[k];
        if (inner) {
            before = row->piece > 0 ? shooting->pieces[row->piece - 1].durations[k] : 0;
            after = row->piece < shooting->piece_count ? shooting->pieces[row->piece].durations[k] : 0;
        }
        const double span = shooting->ode.discrete ? 1 : inner || continuous ? (before + after) / 2 : after;
        penalties[j] *= k < last ? span : end / (idle + 1);
    }
}

static void bound_row(const Shooting *shooting, int t, int index) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    const ConstraintRow *row = &shooting->constraints.rows[t].items[index];
    const int first = program_value_row(program, term, index);
    const double origin = bounds_is_weighted(shooting, row) ? bounds_origin(row) : 0;
    set_range(program, first, term->nodes, (Interval){row->range.min - origin, row->range.max - origin});
    if (row->first_nodes > 0 && row->first_nodes < term->nodes)
        set_range(program, first + row->first_nodes, term->nodes - row->first_nodes,
                  (Interval){-INFINITY, INFINITY});
    for (int k = 0; row->kind == ROW_RATE && t == TERM_PATH && !shooting->even && k < term->nodes; k++)
        bound_rate(shooting, index, k, shooting->durations[max_int(k - (shooting->hold == HOLD_ZERO), 0)]);
    for (int k = 0;
         row->kind == ROW_BOUNDS && scenario_bounds_vary(shooting->scenario, row->index) && k < term->nodes;
         k++)
        tighten_between(shooting, first + k, row->index, term->first_node + k, row->piece);
    if (row->penalty > 0)
        set_penalties(shooting, t, index, row);
}

void bounds_set(const Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    const Program *program = shooting->program;
    const int n = scenario->system->spec.state_count;
    for (int i = 0; i < n; i++)
        bound_state(shooting, i);
    for (int i = 0; i < scenario->system->initial_count; i++)
        row_fill(shooting->origins[i], program->stride, scenario_origin(scenario, i));
    if (shooting->free_time)
        set_range(program, n * program->stride, 1,
                  (Interval){greater(scenario->horizon.min, pinning_least_horizon(shooting->pinning)),
                             scenario->horizon.max});
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        bound_control(shooting, i);
    delay_states_bound(shooting);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->constraints.rows[t].count; i++)
            bound_row(shooting, t, i);
    junctions_bound(shooting);
}

void bounds_set_first_gap(const Shooting *shooting, double gap) {
    const Scenario *scenario = shooting->scenario;
    const ConstraintRow *rows = shooting->constraints.rows[TERM_PATH].items;
    for (int i = 0; i < shooting->constraints.rows[TERM_PATH].count; i++)
        if (rows[i].kind == ROW_RATE)
            bound_rate(shooting, i, delay_lead(scenario, rows[i].index - scenario->system->first_control),
                       gap);
}

void bounds_set_idle_steps(const Shooting *shooting, int first, const double *near) {
    const Program *program = shooting->program;
    for (int i = 0; i < program->controls && first < program->stages; i++) {
        const int at = (program->states + i) * program->stride + first;
        const double min = program->lower[at], max = program->upper[at], centre = clamp(near[i], min, max);
        const double room = 10 * greater(program->scale[at], fabs(centre)); /* wide enough not to bind */
        set_range(program, at, program->stages - first,
                  (Interval){greater(min, centre - room), lesser(max, centre + room)});
    }
}
