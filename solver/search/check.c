#include "search/check.h"

#include "base/numbers.h"
#include "nlp/scaling.h"

static const double COST_ERROR = 1e-5, FINE_TOLERANCE = 1e-9;
static const double HAIR = 1e-9; /* of a state's estimated scale */

/* NaN is the worst of all. */
static bool is_worse(double value, double worst) {
    return !(value <= worst) && !isnan(worst);
}

static void note(Worst *worst, double amount, double scale, int term, int row, int node) {
    if (is_worse(amount / scale, worst->share))
        *worst = (Worst){amount / scale, amount, term, row, node};
}

static Rows evaluate_term(Arena *arena, const Shooting *shooting, const Term *term, const double *w) {
    const int first = term->first_node / LANE_BLOCK * LANE_BLOCK, lanes = shooting->program->stride - first;
    double **inputs = NEW(arena, double *, shooting->ode.field->shape.inputs + 1),
           **values = rows_create(arena, term->map->outputs, lanes);
    shooting_inputs(shooting, w, first, inputs);
    kernel_run(term->map->evaluate, inputs, values, lanes);
    for (int i = 0; i < term->map->outputs; i++)
        values[i] += term->first_node - first;
    return values;
}

static void integrate(Arena *arena, const Shooting *shooting, Adaptive *adaptive, const double *w,
                      const AdaptiveOptions *options, Rows ends) {
    double **inputs = NEW(arena, double *, shooting->ode.field->shape.inputs + 1);
    shooting_inputs(shooting, w, 0, inputs);
    adaptive_run(adaptive, options, inputs, ends, shooting->program->stages);
}

/* One per state, and room for the cost's. A state that rests on a bound of 0 has no scale but the hair by
 * which the solver let it through, and moving it back is no error. */
static double *state_scales(Arena *arena, const Program *program, const double *w, const double *solved) {
    double *scales = NEW(arena, double, program->states + 1);
    for (int i = 0; i < program->states; i++) {
        scales[i] = scaling_state_scale(program, w, i);
        for (int k = 0, at = i * program->stride; k <= program->stages; k++, at++)
            scales[i] = greater(10 * lesser(fabs(solved[at] - w[at]), HAIR * program->first_scales[i]) /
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

static void check_steps(Arena *arena, const Shooting *shooting, Adaptive *adaptive, const double *w,
                        const NlpPoint *point, Check *check) {
    const Program *program = shooting->program;
    const int n = program->states, steps = program->stages;
    Rows own = evaluate_term(arena, shooting, &program->terms[TERM_STEP], w), fine = own;
    double *scales = state_scales(arena, program, w, point->w), magnitude = 1e-6 * point->cost_scale * steps;
    for (int k = 0; k < steps; k++)
        magnitude += fabs(own[n][k]);
    if (adaptive) {
        scales[n] = isfinite(magnitude) ? 10 * magnitude / steps : 0;
        fine = rows_create(arena, n + 1, program->stride);
        /* Where an implicit method is wanted, this explicit one needs many steps. */
        const int most_steps = (integrator_is_implicit(shooting->options.integrator) ? 100000 : 1000) +
                               30 * shooting->options.substeps;
        const AdaptiveOptions options = {FINE_TOLERANCE, scales, 1 + min_int(shooting->options.substeps, 64),
                                         most_steps};
        integrate(arena, shooting, adaptive, w, &options, fine);
    }

    Worst integration = {0};
    for (int i = 0; i < shooting->scenario->system->spec.state_count; i++)
        for (int k = 0; k < steps; k++) {
            const double next = program_row(program, w, i)[k + 1];
            note(&check->mismatch, fabs(fine[i][k] - next), scales[i], TERM_STEP, i, k);
            note(&check->defect, fabs(own[i][k] - next), scales[i], TERM_STEP, i, k);
            note(&integration, fabs(own[i][k] - fine[i][k]), scales[i], TERM_STEP, i, k);
        }
    add_costs(check, &program->terms[TERM_STEP], own[n], fine[n]);
    check->summary.step_error = check->mismatch.share;
    check->integration_error = integration.share;
    check->cost_error = fabs(check->cost - check->summary.cost) / magnitude;
}

static void check_limits(Arena *arena, const Shooting *shooting, int t, const double *w, Check *check) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    Rows values = evaluate_term(arena, shooting, term, w);
    for (int i = 0; i < term->constraints; i++)
        for (int k = 0; k < term->nodes; k++) {
            const Limit *limit = &shooting->limits[t].items[i];
            const int at = program_value_row(program, term, i) + k;
            const double amount =
                fabs(values[i][k] - clamp(values[i][k], program->lower[at], program->upper[at]));
            if (!limit_is_binding(limit)) {
                const double price = limit->kind == LIMIT_DATA ? 0 : limit->penalty * amount;
                check->cost += price;
                check->summary.cost += price;
                check->penalty += limit->text ? price : 0;
                continue;
            }
            note(&check->violation, amount, program->scale[at], t, i, term->first_node + k);
            if (is_worse(amount, check->summary.violation))
                check->summary.violation = amount;
        }
    add_costs(check, term, values[term->constraints], values[term->constraints]);
}

Adaptive *check_prepare(Arena *arena, const Shooting *shooting) {
    return shooting->scenario->system->spec.discrete ? NULL : adaptive_create(arena, shooting->ode);
}

Check check_solution(Arena *arena, const Shooting *shooting, Adaptive *adaptive, const double *w,
                     const NlpPoint *point) {
    const ArenaMark mark = arena_mark(arena);
    Check check = {.undefined_cost_node = -1};
    check_steps(arena, shooting, adaptive, w, point, &check);
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        if (shooting->program->terms[t].map)
            check_limits(arena, shooting, t, w, &check);
    arena_rewind(arena, mark);
    return check;
}

double check_shortfall(const Check *check) {
    const double shortfall =
        greater(check->summary.step_error / CHECK_STEP_ERROR, check->cost_error / COST_ERROR);
    return isnan(check->summary.step_error + check->cost_error) ? INFINITY : shortfall;
}
