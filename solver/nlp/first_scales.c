#include "nlp/first_scales.h"

#include "base/numbers.h"
#include "base/row_measures.h"
#include "expr/interval.h"
#include "nlp/extents.h"
#include "nlp/periodic_scales.h"

/* Of the cost: a saving this small comes of a slope of 1e-11, which may be the rounding error of a sum that
 * cancels, as a sine's does over whole periods. */
static const double NOISE_SAVING = 1e-22;

static double known_scale(const Program *program, int row) {
    return program->known_scales ? program->known_scales[row] : 0;
}

/* As useful_scale(), unless the control's only gain in a scaled state is rounding error, as the last value of
 * a quadratic hold has in a position. Its way through the states without a scale shows that, and serves
 * instead. */
static double first_control_scale(const Program *program, const double *gains, const double *scales,
                                  double *scratch, int control) {
    for (int row = 0; row < program->states; row++)
        scratch[row] = scales[row] > 0 ? 0 : useful_scale(program, gains, scales, row);
    const double direct = useful_scale(program, gains, scales, control),
                 indirect = useful_scale(program, gains, scratch, control);
    return indirect > 0 && indirect < ROUNDING_FRACTION * direct ? indirect : direct;
}

/* How far a variable is from where the cost alone would put it, and what it would save there, by Newton's
 * step. */
typedef struct {
    double distance, saving;
} CostPull;

static double cost_slope(const Nlp *nlp, int row) {
    const int nodes = program_row_nodes(nlp->program, row);
    return nodes * row_mean_magnitude(program_row(nlp->program, nlp->cost_gradient, row), nodes);
}

static CostPull cost_pull(const Nlp *nlp, int row) {
    const Program *program = nlp->program;
    double curvature = 0;
    for (int t = 0; t < TERM_COUNT; t++)
        for (int i = 0; program->terms[t].map && i < program->terms[t].map->hessian.count; i++) {
            const Entry entry = program->terms[t].map->hessian.items[i];
            if (entry.row == row && entry.column == row)
                curvature += program->terms[t].nodes *
                             row_mean_magnitude(nlp->work[t].hessian[i], program->terms[t].nodes);
        }
    const double slope = cost_slope(nlp, row);
    const double distance = curvature > 0 ? lesser(slope / curvature, variable_bound_width(program, row)) : 0;
    return (CostPull){distance, slope * distance};
}

/* Of the variables without a scale, the one with the most to save; or -1. */
static int most_drawn(const Nlp *nlp, const double *scales) {
    int leader = -1;
    double most = NOISE_SAVING * nlp->cost_magnitude;
    for (int row = 0; row < nlp->program->states + nlp->program->controls; row++) {
        const double saving = scales[row] == 0 ? cost_pull(nlp, row).saving : 0;
        leader = saving > most ? row : leader;
        most = greater(saving, most);
    }
    return leader;
}

/* The middle one, or the next at which the constraint has a range. */
static int limited_node(const Program *program, const Term *term, int constraint) {
    const int first = program_value_row(program, term, constraint);
    for (int i = 0; i < term->nodes; i++) {
        const int k = (term->nodes / 2 + i) % term->nodes;
        if (program->lower[first + k] > -INFINITY || program->upper[first + k] < INFINITY)
            return k;
    }
    return 0;
}

/* How far a variable could move alone before it met a bound or a constraint's limit; 0 if nothing says. */
static double room(const Nlp *nlp, const double *w, int row) {
    const Program *program = nlp->program;
    double most = bound_distance(program, variable_middle(program, row), w[variable_middle(program, row)]);
    for (int t = TERM_PATH; t < TERM_COUNT && most == 0; t++) {
        const Term *term = &program->terms[t];
        for (int i = 0; term->map && i < term->map->jacobian.count; i++) {
            const Entry entry = term->map->jacobian.items[i];
            if (entry.column != row || entry.row == term->constraints)
                continue;
            const int k = limited_node(program, term, entry.row);
            const double distance = bound_distance(program, program_value_row(program, term, entry.row) + k,
                                                   nlp->work[t].values[entry.row][k]) /
                                    fabs(nlp->work[t].jacobian[i][k]);
            most =
                distance > 0 && distance < NO_REAL_BOUND && (most == 0 || distance < most) ? distance : most;
        }
    }
    return most;
}

/* Gives scales to the variables that have none, from those that drive them or that they drive. Later rounds
 * reach further. A variable gets its scale once, or scales would feed on one another; but with `widen`, the
 * first round may enlarge a state's. */
static void propagate(Arena *arena, const Nlp *nlp, const double *w, const double *gains, bool widen,
                      double *scales) {
    const Program *program = nlp->program;
    const int n = program->states, count = n + program->controls;
    double *known = RESERVE(arena, double, count), *scratch = RESERVE(arena, double, n);
    for (int round = 0; round < 3; round++) {
        memcpy(known, scales, (size_t)count * sizeof(double));
        for (int row = 0; row < count; row++)
            if (row < n && ((widen && round == 0 && known_scale(program, row) == 0) || known[row] == 0))
                scales[row] = greater(known[row], lesser(state_reach(nlp, w, gains, known, row),
                                                         variable_bound_width(program, row)));
            else if (known[row] == 0)
                scales[row] = first_control_scale(program, gains, known, scratch, row);
    }
}

/* A control that may be off moves from 0, so by half its range or all of it; any other is given all. */
static double bounded_control_scale(const Program *program, int at) {
    const double lower = program->lower[at], upper = program->upper[at];
    return lesser(greater(fabs(lower), fabs(upper)), upper - lower);
}

/* A free constant that is guessed to be 0 has only its bounds to go by, which are at its start. */
static double resting_scale(const Program *program, int state) {
    const double width =
        *program_row(program, program->upper, state) - *program_row(program, program->lower, state);
    return variable_is_free_constant(program, state) && width < NO_REAL_BOUND ? width / 2 : 0;
}

/* Nothing holds a free constant near its guess if it drives no state, has no limit, and the cost is linear in
 * it. It needs a scale at which that slope is more than noise, or a tiny guess would pass for an optimum. */
static double unheld_scale(const Nlp *nlp, const double *w, int state) {
    const Program *program = nlp->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    bool unheld = variable_is_free_constant(program, state) && cost_slope(nlp, state) > 0;
    for (const Entry *entry = jacobian->items; unheld && entry < jacobian->items + jacobian->count; entry++)
        unheld = entry->column != state || entry->row == state || entry->row >= program->states;
    return unheld && cost_pull(nlp, state).distance == 0 && room(nlp, w, state) == 0
               ? NOISE_FRACTION * nlp->cost_magnitude / cost_slope(nlp, state)
               : 0;
}

/* Of a control. Where it is fixed says nothing of how far it has to move. */
static double chosen_span(const Program *program, const double *w, int row) {
    Interval range = {INFINITY, -INFINITY};
    for (int at = row * program->stride; at < row * program->stride + program->stages; at++)
        if (program->lower[at] < program->upper[at])
            range = interval_including(range, w[at]);
    return isfinite(range.max - range.min) ? range.max - range.min : 0;
}

void first_scales_estimate(Arena *arena, const Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    const int n = program->states, count = n + program->controls;
    const double *gains = step_mean_gains(arena, nlp);
    double *scales = program->first_scales;
    measure_pushes(arena, program, w, gains);
    for (int row = 0; row < count; row++) {
        const int at = variable_middle(program, row);
        const double width = variable_bound_width(program, row),
                     span = row < n ? variable_motion(program, w, row) : chosen_span(program, w, row);
        const double moved = span > NOISE_FRACTION * variable_rounding_scale(program, w, row) ? span : 0;
        scales[row] = known_scale(program, row) > 0 ? known_scale(program, row)
                      : row < n                     ? (moved > 0 ? moved : resting_scale(program, row))
                      : width < INFINITY            ? bounded_control_scale(program, at)
                                                    : greater(moved, bound_distance(program, at, w[at]));
    }
    for (int row = n; row < count; row++)
        if (scales[row] > 0 && variable_bound_width(program, row) == INFINITY)
            scales[row] = steady_control_scale(program, w, gains, scales, row);
    propagate(arena, nlp, w, gains, true, scales);

    /* What is at rest in the guess, with no bounded control to move it, goes where the cost draws it. The
     * variable with the most to save leads, since a step's cost draws the others a little too. */
    for (int leader; (leader = most_drawn(nlp, scales)) >= 0;) {
        scales[leader] = cost_pull(nlp, leader).distance;
        propagate(arena, nlp, w, gains, false, scales);
    }
    for (int row = 0; row < count; row++)
        if (scales[row] == 0 && (scales[row] = room(nlp, w, row)) > 0)
            propagate(arena, nlp, w, gains, false, scales);
    for (int row = 0; row < n; row++)
        scales[row] = greater(unheld_scale(nlp, w, row), scales[row]);
    periodic_scales_raise(arena, nlp, scales);
    for (int row = 0; row < count; row++)
        scales[row] =
            scales[variable_original(program, row)] > 0 ? scales[variable_original(program, row)] : 1;
}
