#include "transcribe/bounds.h"

static void set_range(const Program *program, int first, int count, Interval range) {
    row_fill(program->lower + first, count, range.min);
    row_fill(program->upper + first, count, range.max);
}

static void set_start(const Program *program, int row, double value) {
    if (!isnan(value))
        set_range(program, row * program->stride, 1, (Interval){value, value});
}

static void bound_state(const Shooting *shooting, int state) {
    const Scenario *scenario = shooting->scenario;
    const Program *program = shooting->program;
    /* A target on a bound would make two constraints of one. */
    const bool pinned = !isnan(scenario->final[state]) && scenario->final_penalty[state] == 0;
    set_range(program, state * program->stride, program->stages + !pinned,
              shooting->constraints.bounds[state]);
    set_start(program, state, scenario->initial[state]);
}

static void bound_control(const Shooting *shooting, int control) {
    const Program *program = shooting->program;
    const SystemSpec *spec = &shooting->scenario->system->spec;
    const Interval range = shooting->constraints.bounds[spec->state_count + control];
    for (int i = control; i < program->controls; i += spec->control_count)
        set_range(program, (program->states + i) * program->stride, program->stages, range);
    const int memory = shooting->memory[control];
    if (memory)
        set_range(program, memory * program->stride, 1,
                  shooting->hold == HOLD_ZERO ? (Interval){-INFINITY, INFINITY} : range);
    if (spec->controls[control].max_rate > 0)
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

/* A penalty along the path is per unit time. */
static void set_penalties(const Shooting *shooting, const Term *term, int index, const ConstraintRow *row) {
    const Horizon horizon = shooting->scenario->horizon;
    const double span = shooting->free_time ? given_or(horizon.guess, (horizon.min + horizon.max) / 2) : 1;
    double *penalties = shooting->program->penalty + term_row(term, index);
    row_fill(penalties, term->nodes,
             row->penalty * (constraint_is_ongoing(row) ? span * bounds_mean_duration(shooting) : 1));
}

void bounds_set(const Shooting *shooting) {
    const Scenario *scenario = shooting->scenario;
    const Program *program = shooting->program;
    const int n = scenario->system->spec.state_count;
    for (int i = 0; i < n; i++)
        bound_state(shooting, i);
    if (shooting->free_time)
        set_range(program, n * program->stride, 1, (Interval){scenario->horizon.min, scenario->horizon.max});
    for (int i = 0; i < scenario->system->spec.control_count; i++)
        bound_control(shooting, i);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < shooting->constraints.rows[t].count; i++) {
            const Term *term = &program->terms[t];
            const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
            set_range(program, program_value_row(program, term, i), term->nodes, row->range);
            for (int k = 0; row->kind == ROW_RATE && !shooting->even && k < term->nodes; k++)
                bound_rate(shooting, i, k,
                           shooting->durations[max_int(k - (shooting->hold == HOLD_ZERO), 0)]);
            if (row->penalty > 0)
                set_penalties(shooting, term, i, row);
        }
}

void bounds_set_first_gap(const Shooting *shooting, double gap) {
    for (int i = 0; i < shooting->constraints.rows[TERM_PATH].count; i++)
        if (shooting->constraints.rows[TERM_PATH].items[i].kind == ROW_RATE)
            bound_rate(shooting, i, 0, gap);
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
