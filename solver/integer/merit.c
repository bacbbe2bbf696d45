#include "integer/merit.h"

#include "integer/choices.h"
#include "search/check.h"

static void add_excess(Interval range, double weight, const double *values, double *sums, int lanes) {
    VECTORIZE()
    for (int lane = 0; lane < lanes; lane++)
        sums[lane] += weight * fabs(values[lane] - clamp(values[lane], range.min, range.max));
}

void merit_add_violation(Interval range, double scale, const double *values, double *violations, int lanes) {
    add_excess((Interval){range.min - MERIT_SLACK * scale, range.max + MERIT_SLACK * scale}, 1 / scale,
               values, violations, lanes);
}

void merit_add_limit(const Program *program, int variable, double penalty, const double *values,
                     double *costs, double *violations, int lanes) {
    const Interval range = {program->lower[variable], program->upper[variable]};
    if (penalty > 0 && penalty != PENALTY_ELASTIC)
        add_excess(range, penalty, values, costs, lanes);
    else
        merit_add_violation(range, program->scale[variable], values, violations, lanes);
}

void merit_add_row(const Shooting *shooting, int t, int row, int k, const double *values, double *costs,
                   double *violations, int lanes) {
    const Program *program = shooting->program;
    const Term *term = &program->terms[t];
    const int at = program_value_row(program, term, row) + k;
    const double penalty = program->penalty ? program->penalty[term_row(term, row) + k] : 0,
                 slack = check_row_slack(shooting, t, at) / 2; /* the rest is for finer substeps */
    if (slack > 0 && (penalty == 0 || penalty == PENALTY_ELASTIC))
        merit_add_violation((Interval){program->lower[at] - slack, program->upper[at] + slack},
                            program->scale[at], values, violations, lanes);
    else
        merit_add_limit(program, at, penalty, values, costs, violations, lanes);
}

double merit_least_dwell(const Shooting *shooting, const Held *held, const double *w, int index) {
    const double *values = shooting_control(shooting, w, index),
                 dwell = control_of(shooting, index)->min_dwell;
    double least = INFINITY, since = values[0] == held[index].value || isnan(held[index].value)
                                         ? -INFINITY
                                         : shooting_time(shooting, w, 0);
    for (int k = 1, last = 0; dwell > 0 && k < shooting->program->stages; k++) {
        if (control_is_idle(shooting, index, k))
            continue;
        if (values[k] != values[last]) {
            least = lesser((shooting_time(shooting, w, k) - since) / dwell, least);
            since = shooting_time(shooting, w, k);
        }
        last = k;
    }
    return least;
}

static void add_term(const Shooting *shooting, const Nlp *nlp, int t, double *w, Merit *merit) {
    const Program *program = nlp->program;
    const Term *term = &program->terms[t];
    const SlackGroup excess = nlp->slacks[1];
    for (int k = 0; term->map && k < term->nodes; k++) {
        merit->cost += nlp->work[t].values[term->constraints][k];
        for (int i = 0; t != TERM_STEP && i < term->constraints; i++) {
            const int row = term_row(term, i) + k, at = program_value_row(program, term, i) + k;
            const double value = nlp->work[t].values[i][k];
            merit_add_row(shooting, t, i, k, &value, &merit->cost, &merit->violation, 1);
            w[at] = clamp(value, program->lower[at], program->upper[at]);
            if (excess.count == 0)
                continue;
            w[excess.variable + row - excess.constraint] = greater(value - w[at], 0);
            w[excess.variable + excess.count + row - excess.constraint] = greater(w[at] - value, 0);
        }
    }
}

Merit merit_assess(const Shooting *shooting, const Nlp *nlp, const Held *held, double *w) {
    const Program *program = nlp->program;
    Merit merit = {0};
    for (int t = 0; t < TERM_COUNT; t++)
        add_term(shooting, nlp, t, w, &merit);
    for (int row = 0; row < program->states + program->controls; row++)
        for (int k = 0, at = row * program->stride; k < program_row_nodes(program, row); k++, at++)
            merit_add_limit(program, at, 0, &w[at], &merit.cost, &merit.violation, 1);
    for (int i = 0; i < program->controls; i++)
        merit.violation += merit_least_dwell(shooting, held, w, i) < 1 - DWELL_ROUNDING;
    return merit;
}
