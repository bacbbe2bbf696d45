#include "search/check.h"

#include "base/numbers.h"
#include "base/row_measures.h"
#include "nlp/scaling.h"
#include "rewrite/delay_lines.h"
#include "transcribe/continuous.h"

const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT] = {"optimal",    "approximate",     "inaccurate",
                                                          "infeasible", "iteration_limit", "time_limit",
                                                          "diverged",   "finished"};

static const double COST_ERROR = 1e-5; /* a cost is right to about five digits */
/* Factors on what a rough plan may be out by. Its errors lie in the few steps that cross a knot, so the limit
 * on their sum is enough. */
static const double ROUGH_STEP = 100, ROUGH_COST = 10;

/* NaN is the worst of all. */
static bool is_worse(double value, double worst) {
    return !(value <= worst) && !isnan(worst);
}

static void note(WorstCase *worst, double amount, double scale, int term, int row, int node) {
    if (is_worse(amount / scale, worst->fraction))
        *worst = (WorstCase){amount / scale, amount, term, row, node};
}

/* One per state, and room for the cost's. A state that rests on a bound of 0 has no scale but the slack by
 * which the solver let it through, and moving it back is no error. */
static double *state_scales(Arena *arena, const Program *program, const double *w, const double *solved) {
    double *scales = NEW(arena, double, program->states + 1);
    for (int i = 0; i < program->states; i++) {
        scales[i] = scaling_state_scale(program, w, i);
        for (int k = 0, at = i * program->stride; k <= program->stages; k++, at++)
            scales[i] =
                greater(10 * lesser(fabs(solved[at] - w[at]), BOUND_SLACK * program->first_scales[i]) /
                            CHECK_STEP_ERROR,
                        scales[i]);
    }
    return scales;
}

static void add_costs(Check *check, const Term *term, const double *own, const double *fine) {
    for (int k = 0; k < term->nodes; k++) {
        check->cost += own[k];
        check->summary.cost += fine[k];
        if (!isfinite(own[k]) && check->undefined_cost_node < 0)
            check->undefined_cost_node = term->first_node + k;
    }
}

static void compare_steps(const Shooting *shooting, const double *w, const double *scales, Rows own,
                          Rows ends, Check *check) {
    const Program *program = shooting->program;

    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++) {
        if (shooting->scenario->system->spec.states[i].constant) /* it has no error, and at 0 no scale */
            continue;
        double drift = 0;
        for (int k = 0; k < program->stages; k++) {
            const double next = program_row(program, w, i)[k + 1];
            drift += ends[i][k] - next;
            note(&check->mismatch, fabs(ends[i][k] - next), scales[i], TERM_STEP, i, k);
            note(&check->drift, fabs(drift), scales[i], TERM_STEP, i, k);
            note(&check->defect, fabs(own[i][k] - next), scales[i], TERM_STEP, i, k);
            const double error = fabs(own[i][k] - ends[i][k]) / scales[i];
            check->step_errors[k] = is_worse(error, check->step_errors[k]) ? error : check->step_errors[k];
        }
    }
    check->summary.step_error = check->mismatch.fraction;
    for (int k = 0; k < program->stages; k++)
        if (is_worse(check->step_errors[k], check->integration_error))
            check->integration_error = check->step_errors[k];
}

static void check_steps(Arena *arena, const Shooting *shooting, const Checker *checker, const double *w,
                        const NlpPoint *point, const DenseVisitor *visitor, Check *check) {
    const Program *program = shooting->program;
    const int n = program->states, steps = program->stages;
    Rows own = shooting_term_values(arena, shooting, &program->terms[TERM_STEP], w), ends = own;
    double *scales = state_scales(arena, program, w, point->w), magnitude = 1e-6 * point->cost_scale * steps;
    for (int k = 0; k < steps; k++)
        magnitude += fabs(own[n][k]);
    if (checker) {
        const DenseVisitor visitors[] = {margins_begin(arena, checker->scan, w),
                                         visitor ? *visitor : (DenseVisitor){0}};
        scales[n] = isfinite(magnitude) ? 10 * magnitude / steps : 0;
        ends = rows_create(arena, n + 1, program->stride);
        dense_run(arena, checker->dense, w, scales, visitor || margins_need_samples(checker->scan), visitors,
                  visitor ? 2 : 1, ends);
        check->summary.margins = margins_finish(checker->scan, scales);
    }
    check->ends = ends;
    compare_steps(shooting, w, scales, own, ends, check);
    add_costs(check, &program->terms[TERM_STEP], own[n], ends[n]);
    check->cost_magnitude = magnitude;
    check->cost_error = fabs(check->cost - check->summary.cost) / magnitude;
}

/* Soft limits cost what the program says. The checked cost has instead what they cost along the motion, if
 * that is known. */
static void add_penalty(Check *check, const Shooting *shooting, const ConstraintRow *row, double penalty) {
    const bool integrated = check->summary.margins.count > 0 && row->text && constraint_is_ongoing(row) &&
                            !shooting->ode.discrete;
    check->cost += penalty;
    check->cost_magnitude += penalty;
    check->penalty += row->text ? penalty : 0;
    check->summary.cost += integrated ? 0 : penalty;
    check->penalty_error -= integrated ? penalty : 0;
}

/* A held control's first change is from what was applied, so without that there is none. */
static Margin node_margin(const Shooting *shooting, const double *w, int t, int index, const double *values) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    const ConstraintRow *row = &shooting->constraints.rows[t].items[index];
    const Scenario *scenario = shooting->scenario;
    const bool rate = row->kind == ROW_RATE;
    const int first = rate && t == TERM_PATH && shooting->hold == HOLD_ZERO &&
                      isnan(scenario->applied[row->index - scenario->system->first_control]);
    Margin margin = {first < term->nodes ? row->text : NULL, row->kind,
                     .equality = row->range.min == row->range.max,
                     .penalty = constraint_is_binding(row) ? 0 : row->penalty, .least = INFINITY};
    int node = 0;
    for (int k = first; k < term->nodes; k++) {
        const int at = program_value_row(program, term, index) + k;
        const double unit = rate ? row->range.max / program->upper[at] : 1; /* see bound_rate() */
        if (rate && !(program->upper[at] > 0)) /* it holds the control over a junction */
            continue;
        const double room = unit * lesser(values[k] - program->lower[at], program->upper[at] - values[k]);
        if (is_worse(-room, -margin.least)) {
            margin.least = room;
            node = term->first_node + k;
            margin.tolerance = CHECK_STEP_ERROR * unit * program->scale[at];
        }
    }
    margin.time = shooting_time(shooting, w, node);
    return margin;
}

/* The scan follows each step from its start, which for a discrete system leaves out the last node. */
static void note_last_node(const Shooting *shooting, int limit, double value, Interval range, double scale,
                           Margins *margins) {
    const double least = lesser(value - range.min, range.max - value);
    Margin *margin = shooting->ode.discrete && limit < margins->count ? &margins->items[limit] : NULL;
    if (margin && margin->text && least < margin->least) {
        margin->least = least;
        margin->time = shooting->times[shooting->program->stages];
        margin->upper = range.max - value < value - range.min;
        margin->tolerance = margin->tolerance > 0 ? margin->tolerance : MARGIN_TOLERANCE * scale;
    }
}

static void add_row_margins(Arena *arena, const Shooting *shooting, int t, const double *w, Rows values,
                            PlanCheck *summary) {
    const Program *program = shooting->program;
    for (int i = 0; i < program->terms[t].constraints; i++) {
        const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
        const int at = program_value_row(program, &program->terms[t], i);
        if (row->kind == ROW_RATE || !constraint_is_ongoing(row))
            *PUSH(arena, summary->node_margins) = node_margin(shooting, w, t, i, values[i]);
        else if (t == TERM_END && row->kind == ROW_CONSTRAINT)
            note_last_node(shooting, shooting->scenario->system->first_setting + row->index, *values[i],
                           (Interval){program->lower[at], program->upper[at]}, program->scale[at],
                           &summary->margins);
    }
}

static void add_last_states(const Shooting *shooting, const double *w, Margins *margins) {
    const Program *program = shooting->program;
    const int last = program->stages;
    /* As in the program, the last step's bounds serve. */
    for (int i = 0; i < shooting->scenario->system->first_control; i++)
        note_last_node(shooting, i, program_row(program, w, i)[last],
                       scenario_bounds(shooting->scenario, i, last - 1, shooting->times[last] - 0.5),
                       *program_row(program, program->scale, i), margins);
}

double check_row_slack(const Shooting *shooting, int term, int variable) {
    const Program *program = shooting->program;
    const bool target = term == TERM_END && program->lower[variable] == program->upper[variable];
    return target && shooting->scenario->system->spec.control_count > 0 && !has_continuous_choice(shooting)
               ? CHECK_TOTAL_ERROR * program->scale[variable]
               : 0;
}

static void check_constraints(Arena *arena, const Shooting *shooting, int t, const double *w, Check *check) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    Rows values = shooting_term_values(arena, shooting, term, w);
    for (int i = 0; i < term->constraints; i++)
        for (int k = 0; k < term->nodes; k++) {
            const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
            const int at = program_value_row(program, term, i) + k;
            const double amount =
                fabs(values[i][k] - clamp(values[i][k], program->lower[at], program->upper[at]));
            if (constraint_is_binding(row)) {
                /* A target's scale is from the guess, in which its state may not have moved. */
                const double motion = row->kind == ROW_FINAL
                                          ? row_span(program_row(program, w, row->index), program->stages + 1)
                                          : 0;
                note(&check->violation, amount <= check_row_slack(shooting, t, at) ? 0 : amount,
                     greater(motion, program->scale[at]), t, i, term->first_node + k);
                check->summary.violation =
                    is_worse(amount, check->summary.violation) ? amount : check->summary.violation;
            } else if (!constraint_keeps_to_data(row)) {
                add_penalty(check, shooting, row, program->penalty[term_row(term, i) + k] * amount);
            }
        }
    add_row_margins(arena, shooting, t, w, values, &check->summary);
    add_costs(check, term, values[term->constraints], values[term->constraints]);
    for (int k = 0; k < term->nodes; k++)
        check->cost_magnitude += fabs(values[term->constraints][k]);
}

static void add_margins(const Shooting *shooting, Check *check) {
    const Margins *margins = &check->summary.margins;
    for (const Margin *margin = margins->items; margin < margins->items + margins->count; margin++) {
        const double penalty = shooting->ode.discrete ? 0 : margin->penalty * margin->excess;
        check->summary.cost += penalty;
        check->penalty_error += penalty;
        if (margin->penalty == 0 && is_worse(-margin->least, check->summary.violation))
            check->summary.violation = -margin->least;
    }
}

/* A rotated control's margins were found at the stages where its values arrive, and its rate's in two rows.
 */
static void unrotate_margins(const Shooting *shooting, int control, PlanCheck *summary) {
    const System *system = shooting->scenario->system;
    const double *times = shooting->times, lead = times[delay_lead(shooting->scenario, control)] - times[0],
                 span = times[shooting->program->stages] - times[0];
    Margin *found[] = {
        summary->margins.count > 0 ? &summary->margins.items[system->first_control + control] : NULL, NULL};
    for (int i = 0; i < summary->node_margins.count; i++) {
        Margin *margin = &summary->node_margins.items[i];
        if (margin->kind != ROW_RATE || margin->text != system->spec.controls[control].name)
            continue;
        if (found[1] && margin->least < found[1]->least)
            *found[1] = *margin;
        margin->text = found[1] ? NULL : margin->text;
        found[1] = found[1] ? found[1] : margin;
    }
    for (int i = 0; i < COUNT_OF(found); i++)
        if (found[i])
            found[i]->time += found[i]->time - times[0] < lead * (1 - 1e-9) ? span - lead : -lead;
}

Checker check_prepare(Arena *arena, const Shooting *shooting) {
    Dense *dense = dense_create(arena, shooting);
    return (Checker){dense, margins_create(arena, dense)};
}

Check check_solution(Arena *arena, const Shooting *shooting, const Checker *checker, const double *w,
                     const NlpPoint *point, const DenseVisitor *visitor) {
    Check check = {.step_errors = NEW(arena, double, shooting->program->stages), .undefined_cost_node = -1};
    check_steps(arena, shooting, checker, w, point, visitor, &check);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (shooting->program->terms[t].map)
            check_constraints(arena, shooting, t, w, &check);
    add_last_states(shooting, w, &check.summary.margins);
    add_margins(shooting, &check);
    for (int i = 0; i < shooting->scenario->system->spec.control_count; i++)
        if (delay_lead(shooting->scenario, i) > 0)
            unrotate_margins(shooting, i, &check.summary);
    return check;
}

double check_stiffness(Arena *arena, const Shooting *shooting, const double *w, const Check *check) {
    return greater(shooting_stiffness(arena, shooting, w),
                   shooting_stiffness_at_ends(arena, shooting, w, check->ends));
}

double check_shortfall(const Check *check) {
    /* A target that follows from the others does so only as exactly as the steps are integrated. */
    const bool drifted =
        check->violation.term == TERM_END && check->violation.fraction <= 10 * check->drift.fraction;
    const double local = greater(check->summary.step_error, drifted ? check->violation.fraction : 0);
    const double step_slack = check->rough ? ROUGH_STEP : 1, cost_slack = check->rough ? ROUGH_COST : 1;
    const double states =
        greater(local / (step_slack * CHECK_STEP_ERROR), check->drift.fraction / CHECK_TOTAL_ERROR);
    return isnan(check->summary.step_error + check->cost_error)
               ? INFINITY
               : greater(states, check->cost_error / (cost_slack * COST_ERROR));
}

const Margin *check_broken_limit(const Check *check) {
    const Margins *margins = &check->summary.margins;
    const Margin *worst = NULL;
    for (const Margin *margin = margins->items; margin < margins->items + margins->count; margin++)
        if (margin->penalty == 0 && margin_is_broken(margin) &&
            (!worst || margin->least * worst->tolerance < worst->least * margin->tolerance))
            worst = margin;
    return worst;
}
