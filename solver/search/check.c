#include "search/check.h"

#include "base/numbers.h"
#include "nlp/scaling.h"

const char *const PLAN_STATUS_NAMES[PLAN_STATUS_COUNT] = {"optimal",    "approximate",     "inaccurate",
                                                          "infeasible", "iteration_limit", "time_limit",
                                                          "diverged",   "finished"};

static const double COST_ERROR = 1e-5;     /* a cost is right to about five digits */
static const double FINE_TOLERANCE = 1e-9; /* a thousandth of what it has to tell apart */
static const double BOUND_SLACK = 1e-9;    /* of a state's estimated scale; as in nlp.c */

/* NaN is the worst of all. */
static bool is_worse(double value, double worst) {
    return !(value <= worst) && !isnan(worst);
}

static void note(WorstCase *worst, double amount, double scale, int term, int row, int node) {
    if (is_worse(amount / scale, worst->fraction))
        *worst = (WorstCase){amount / scale, amount, term, row, node};
}

static Rows evaluate_term(Arena *arena, const Shooting *shooting, const Term *term, const double *w) {
    const int first = term->first_node / LANE_BLOCK * LANE_BLOCK, lanes = shooting->program->stride - first;
    double **inputs = shooting_inputs(arena, shooting, w, first),
           **values = rows_create(arena, term->map->outputs, lanes);

    kernel_run(term->map->evaluate, inputs, values, lanes);
    for (int i = 0; i < term->map->outputs; i++)
        values[i] += term->first_node - first;
    return values;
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

static void check_steps(Arena *arena, const Shooting *shooting, const Stepper *fine, const double *w,
                        const NlpPoint *point, Check *check) {
    const Program *program = shooting->program;
    const int n = program->states, steps = program->stages;
    Rows own = evaluate_term(arena, shooting, &program->terms[TERM_STEP], w), ends = own;
    double *scales = state_scales(arena, program, w, point->w), magnitude = 1e-6 * point->cost_scale * steps;
    for (int k = 0; k < steps; k++)
        magnitude += fabs(own[n][k]);
    if (fine && fine->adaptive) {
        scales[n] = isfinite(magnitude) ? 10 * magnitude / steps : 0;
        ends = rows_create(arena, n + 1, program->stride);
        /* Where an implicit method is wanted, this explicit one needs many steps. */
        const int most_steps = (shooting->integrator->implicit ? 100000 : 1000) + 30 * shooting->substeps;
        *fine->control = (ErrorControl){FINE_TOLERANCE, scales, 1 + min_int(shooting->substeps, 64),
                                        .most_steps = most_steps};
        stepper_run(*fine, shooting_inputs(arena, shooting, w, 0), ends, steps);
    }

    WorstCase integration = {0};
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        for (int k = 0; k < steps; k++) {
            const double next = program_row(program, w, i)[k + 1];
            note(&check->mismatch, fabs(ends[i][k] - next), scales[i], TERM_STEP, i, k);
            note(&check->defect, fabs(own[i][k] - next), scales[i], TERM_STEP, i, k);
            note(&integration, fabs(own[i][k] - ends[i][k]), scales[i], TERM_STEP, i, k);
        }
    add_costs(check, &program->terms[TERM_STEP], own[n], ends[n]);
    check->summary.step_error = check->mismatch.fraction;
    check->integration_error = integration.fraction;
    check->cost_error = fabs(check->cost - check->summary.cost) / magnitude;
}

static void check_constraints(Arena *arena, const Shooting *shooting, int t, const double *w, Check *check) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    Rows values = evaluate_term(arena, shooting, term, w);
    for (int i = 0; i < term->constraints; i++)
        for (int k = 0; k < term->nodes; k++) {
            const ConstraintRow *row = &shooting->constraints.rows[t].items[i];
            const int at = program_value_row(program, term, i) + k;
            const double amount =
                fabs(values[i][k] - clamp(values[i][k], program->lower[at], program->upper[at]));
            if (!constraint_is_binding(row)) {
                const double penalty =
                    row->kind == ROW_DATA_RANGE ? 0 : program->penalty[term_row(term, i) + k] * amount;
                check->cost += penalty;
                check->summary.cost += penalty;
                check->penalty += row->text ? penalty : 0;
                continue;
            }
            note(&check->violation, amount, program->scale[at], t, i, term->first_node + k);
            if (is_worse(amount, check->summary.violation))
                check->summary.violation = amount;
        }
    add_costs(check, term, values[term->constraints], values[term->constraints]);
}

Stepper check_prepare(Arena *arena, const Shooting *shooting) {
    return stepper_create(arena, shooting->ode, &INTEGRATORS[INTEGRATOR_ADAPTIVE], (Substep){1, NAN});
}

Check check_solution(Arena *arena, const Shooting *shooting, const Stepper *fine, const double *w,
                     const NlpPoint *point) {
    const ArenaMark mark = arena_mark(arena);
    Check check = {.undefined_cost_node = -1};
    check_steps(arena, shooting, fine, w, point, &check);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (shooting->program->terms[t].map)
            check_constraints(arena, shooting, t, w, &check);
    arena_rewind(arena, mark);
    return check;
}

double check_shortfall(const Check *check) {
    const double shortfall =
        greater(check->summary.step_error / CHECK_STEP_ERROR, check->cost_error / COST_ERROR);
    return isnan(check->summary.step_error + check->cost_error) ? INFINITY : shortfall;
}
