#include "nlp/scaling.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/interval.h"
#include "nlp/periodic_scales.h"

/* Of an estimated scale, the least fraction that counts as more than noise: 100 to 1,000 times the solvers'
 * tolerance of 1e-8, so that what is scaled by it keeps some digits. */
static const double NOISE_FRACTION = 1e-5, COST_NOISE_FRACTION = 1e-6;
/* The least scale, as a fraction of a value: the tolerance times this is some fifty ulps. */
static const double ROUNDING_FRACTION = 1e-6;
/* A round choice: of the largest force on a state, what counts as its range if the forces cancel. */
static const double BALANCED_FRACTION = 1e-3;
/* A node has a scale of its own where a constraint varies by less than this of its row's. Ordinary rows do
 * not. */
static const double LOCAL_FRACTION = 0.03;
static const double TYPICAL_FRACTION = 0.2; /* a variable's mean over its largest; only the order matters */
/* A cost this far below its scale is scaled again. It trades further solves against lost digits. */
static const double OVERSIZED = 300;
/* Of the cost: a saving this small comes of a slope of 1e-11, which may be the rounding error of a sum that
 * cancels, as a sine's does over whole periods. */
static const double NOISE_SAVING = 1e-22;

static double largest(const double *values, int count) {
    double most = 0;
    for (int k = 0; k < count; k++)
        most = greater(fabs(values[k]), most);
    return most;
}

static double mean_magnitude(const double *values, int count) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int k = 0; k < count; k++)
        sum += fabs(values[k]);
    return isfinite(sum) ? sum / count : 0;
}

double scaling_span(const double *values, int count) {
    double low = INFINITY, high = -INFINITY;
    VECTORIZE(reduction(min : low) reduction(max : high))
    for (int k = 0; k < count; k++) {
        low = lesser(values[k], low);
        high = greater(values[k], high);
    }
    return isfinite(high - low) ? high - low : 0;
}

static double row_magnitude(const Program *program, const double *w, int row) {
    return largest(program_row(program, w, row), program_row_nodes(program, row));
}

static double rounding_scale(const Program *program, const double *w, int row) {
    return ROUNDING_FRACTION * greater(row_magnitude(program, w, row), program->pushes[row]);
}

static double scale_of(const Program *program, int row) {
    return *program_row(program, program->scale, row);
}

static double least_scale(const Program *program, int row) {
    return program->least_scales && row < program->states ? program->least_scales[row] : 0;
}

static double known_scale(const Program *program, int row) {
    return program->known_scales ? program->known_scales[row] : 0;
}

static void set_scale(const Program *program, int row, double scale) {
    row_fill(program_row(program, program->scale, row), program->stride, scale);
}

/* Where a row has its usual bounds: a state's first and last may be special, and a control may be fixed at
 * some stages. */
static int middle_of(const Program *program, int row) {
    const int first = row * program->stride, middle = program->stages / 2;
    for (int k = 0; row >= program->states && k < program->stages; k++) {
        const int at = first + (middle + k) % program->stages;
        if (program->lower[at] < program->upper[at])
            return at;
    }
    return first + middle + (row < program->states && program->stages == 1);
}

/* How far apart the bounds are, or infinity. */
static double bound_width(const Program *program, int row) {
    const double width = program->upper[middle_of(program, row)] - program->lower[middle_of(program, row)];
    return width < NO_REAL_BOUND ? width : INFINITY;
}

/* How far a value is from the nearer bound of a variable, or 0 if that has none. */
static double bound_distance(const Program *program, int at, double value) {
    const double distance = lesser(fabs(value - program->lower[at]), fabs(program->upper[at] - value));
    return distance < NO_REAL_BOUND ? distance : 0;
}

/* Whether a state is one unknown number, as a free horizon is: its start is free, and nothing drives it. */
static bool is_free_constant(const Program *program, int row) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    bool constant = row < program->states &&
                    *program_row(program, program->lower, row) < *program_row(program, program->upper, row);
    for (int i = 0; constant && i < jacobian->count; i++)
        constant = jacobian->items[i].row != row || jacobian->items[i].column == row;
    return constant;
}

static int original_of(const Program *program, int row) {
    return program->originals && row < program->states ? program->originals[row] : row;
}

/* A variable's range of motion. A free constant has none, so its magnitude has to serve. */
static double motion(const Program *program, const double *w, int row) {
    row = original_of(program, row);
    const double span = greater(scaling_span(program_row(program, w, row), program_row_nodes(program, row)),
                                least_scale(program, row));
    return is_free_constant(program, row)
               ? greater(span, lesser(row_magnitude(program, w, row), bound_width(program, row)))
               : span;
}

/* The least scale that suits a row of `w`. */
static double extent(const Program *program, const double *w, int row) {
    return greater(motion(program, w, row), rounding_scale(program, w, row));
}

/* Over how many stages a push on a state adds up: all of them, unless the state decays sooner. */
static double memory(const Program *program, const double *gains, int state) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].row == state && jacobian->items[i].column == state)
            return lesser(1 / fabs(1 - gains[i]), program->stages);
    return 1;
}

/* How far a state could move over the horizon, pushed by the variables that have scales so far. */
static double reach(const Nlp *nlp, const double *w, const double *gains, const double *scales, int state) {
    const Program *program = nlp->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    const double *x = program_row(program, w, state), *next = nlp->work[TERM_STEP].values[state];
    double drive = 0;
    for (int k = 0; k < program->stages; k++)
        drive += fabs(next[k] - x[k]) / program->stages;
    drive = isfinite(drive) ? drive : 0;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        if (entry.row == state && entry.column != state)
            drive += TYPICAL_FRACTION * gains[i] * scales[entry.column];
    }
    return drive * memory(program, gains, state);
}

/* For a variable without bounds or a guess: the scale at which it moves some state by that state's scale. */
static double useful_scale(const Program *program, const double *gains, const double *scales, int row) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double scale = INFINITY;
    for (int i = 0; i < jacobian->count; i++) {
        const Entry entry = jacobian->items[i];
        const bool same = row < program->states ? entry.column == row
                                                : entry.column >= program->states &&
                                                      (entry.column - row) % program->quantities == 0;
        if (same && entry.row < program->states && gains[i] > 0 && scales[entry.row] > 0)
            scale =
                lesser(scale, scales[entry.row] / (gains[i] * greater(memory(program, gains, entry.row), 1)));
    }
    return scale < INFINITY ? scale : 0;
}

/* The same, unless the control's only gain in a scaled state is rounding error, as the last value of a
 * quadratic hold has in a position. Its way through the states without a scale shows that, and serves
 * instead. */
static double first_control_scale(const Program *program, const double *gains, const double *scales,
                                  double *scratch, int control) {
    for (int row = 0; row < program->states; row++)
        scratch[row] = scales[row] > 0 ? 0 : useful_scale(program, gains, scales, row);
    const double direct = useful_scale(program, gains, scales, control),
                 indirect = useful_scale(program, gains, scratch, control);
    return indirect > 0 && indirect < ROUNDING_FRACTION * direct ? indirect : direct;
}

/* A control may move the states while it hardly varies itself, and then its own range says too little. */
static double steady_control_scale(const Program *program, const double *w, const double *gains,
                                   const double *scales, int control) {
    return greater(lesser(useful_scale(program, gains, scales, control), row_magnitude(program, w, control)),
                   scales[control]);
}

/* Per entry of the step's Jacobian, its mean magnitude. */
static double *mean_gains(Arena *arena, const Nlp *nlp) {
    const int count = nlp->program->terms[TERM_STEP].map->jacobian.count;
    double *gains = NEW(arena, double, count);
    for (int i = 0; i < count; i++)
        gains[i] = mean_magnitude(nlp->work[TERM_STEP].jacobian[i], nlp->program->stages);
    return gains;
}

/* A state that is held still by forces that cancel has their rounding errors, however small it is itself. */
static void measure_pushes(Arena *arena, const Program *program, const double *w, const double *gains) {
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double *magnitudes = RESERVE(arena, double, program->states + program->controls);
    for (int row = 0; row < program->states + program->controls; row++)
        magnitudes[row] = row_magnitude(program, w, row);
    row_clear(program->pushes, program->states);
    for (int i = 0; i < jacobian->count && jacobian->items[i].row < program->states; i++)
        if (jacobian->items[i].row != jacobian->items[i].column)
            program->pushes[jacobian->items[i].row] = greater(
                gains[i] * magnitudes[jacobian->items[i].column], program->pushes[jacobian->items[i].row]);
}

/* How far a variable is from where the cost alone would put it, and what it would save there, by Newton's
 * step. */
typedef struct {
    double distance, saving;
} CostPull;

static CostPull cost_pull(const Nlp *nlp, int row) {
    const Program *program = nlp->program;
    double curvature = 0;
    for (int t = 0; t < TERM_COUNT; t++)
        for (int i = 0; program->terms[t].map && i < program->terms[t].map->hessian.count; i++) {
            const Entry entry = program->terms[t].map->hessian.items[i];
            if (entry.row == row && entry.column == row)
                curvature += program->terms[t].nodes *
                             mean_magnitude(nlp->work[t].hessian[i], program->terms[t].nodes);
        }
    const int nodes = program_row_nodes(program, row);
    const double slope = nodes * mean_magnitude(program_row(program, nlp->cost_gradient, row), nodes);
    const double distance = curvature > 0 ? lesser(slope / curvature, bound_width(program, row)) : 0;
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
    double most = bound_distance(program, middle_of(program, row), w[middle_of(program, row)]);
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
                scales[row] =
                    greater(known[row], lesser(reach(nlp, w, gains, known, row), bound_width(program, row)));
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
    return is_free_constant(program, state) && width < NO_REAL_BOUND ? width / 2 : 0;
}

/* Of a control. Where it is fixed says nothing of how far it has to move. */
static double chosen_span(const Program *program, const double *w, int row) {
    Interval range = {INFINITY, -INFINITY};
    for (int at = row * program->stride; at < row * program->stride + program->stages; at++)
        if (program->lower[at] < program->upper[at])
            range = interval_including(range, w[at]);
    return isfinite(range.max - range.min) ? range.max - range.min : 0;
}

static void scale_variables(Arena *arena, const Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    const int n = program->states, count = n + program->controls;
    const double *gains = mean_gains(arena, nlp);
    double *scales = program->first_scales;
    measure_pushes(arena, program, w, gains);
    for (int row = 0; row < count; row++) {
        const int at = middle_of(program, row);
        const double width = bound_width(program, row),
                     span = row < n ? motion(program, w, row) : chosen_span(program, w, row);
        const double moved = span > NOISE_FRACTION * rounding_scale(program, w, row) ? span : 0;
        scales[row] = known_scale(program, row) > 0 ? known_scale(program, row)
                      : row < n                     ? (moved > 0 ? moved : resting_scale(program, row))
                      : width < INFINITY            ? bounded_control_scale(program, at)
                                                    : greater(moved, bound_distance(program, at, w[at]));
    }
    for (int row = n; row < count; row++)
        if (scales[row] > 0 && bound_width(program, row) == INFINITY)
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
    periodic_scales_raise(arena, nlp, scales);
    for (int row = 0; row < count; row++)
        scales[row] = scales[original_of(program, row)] > 0 ? scales[original_of(program, row)] : 1;
}

/* The mean change of a term's output at a node, when its variables change by their scales. */
static double variation(const Nlp *nlp, int t, int output) {
    const Term *term = &nlp->program->terms[t];
    const Pattern *jacobian = &term->map->jacobian;
    double total = 0;
    for (int i = 0; i < jacobian->count; i++)
        if (jacobian->items[i].row == output)
            total += mean_magnitude(nlp->work[t].jacobian[i], term->nodes) *
                     scale_of(nlp->program, jacobian->items[i].column);
    return total;
}

static double constraint_scale(const Nlp *nlp, int t, int constraint) {
    const Program *program = nlp->program;
    const Term *term = &program->terms[t];
    const double *values = nlp->work[t].values[constraint];
    const int first = program_value_row(program, term, constraint);
    double excess = 0;
    for (int k = 0; k < term->nodes; k++)
        excess += fabs(values[k] - clamp(values[k], program->lower[first + k], program->upper[first + k]));
    double scale = greater(isfinite(excess) ? excess / term->nodes : 0, variation(nlp, t, constraint));
    if (scale == 0)
        scale = bound_distance(program, first, values[0]);
    scale = greater(ROUNDING_FRACTION * mean_magnitude(values, term->nodes), scale);
    return scale > 0 ? scale : 1;
}

/* A row's scale comes from the whole motion, and may dwarf what matters near its limit, as for a small
 * obstacle on a long path. So a node where the constraint varies far less, and is that near its limit, gets a
 * scale of its own. */
static void scale_nodes(const Nlp *nlp, int constraint) {
    const Program *program = nlp->program;
    const Term *term = &program->terms[TERM_PATH];
    const TermWork *work = &nlp->work[TERM_PATH];
    const Pattern *jacobian = &term->map->jacobian;
    for (int k = 0, at = program_value_row(program, term, constraint); k < term->nodes; k++, at++) {
        const double value = work->values[constraint][k];
        double local = bound_distance(program, at, value) + ROUNDING_FRACTION * fabs(value);
        for (int i = 0; i < jacobian->count && local < LOCAL_FRACTION * program->scale[at]; i++)
            if (jacobian->items[i].row == constraint)
                local += fabs(work->jacobian[i][k]) * scale_of(program, jacobian->items[i].column);
        if (local > 0)
            program->scale[at] = lesser(local / LOCAL_FRACTION, program->scale[at]);
    }
}

static void scale_constraints(const Nlp *nlp) {
    const Program *program = nlp->program;
    for (int t = TERM_PATH; t < TERM_COUNT; t++)
        for (int i = 0; i < program->terms[t].constraints; i++)
            row_fill(program->scale + program_value_row(program, &program->terms[t], i),
                     program->terms[t].nodes, constraint_scale(nlp, t, i));
    for (int i = 0; i < program->terms[TERM_PATH].constraints; i++)
        scale_nodes(nlp, i);
}

/* Needs the derivatives of the cost alone. */
static double scale_cost(const Nlp *nlp) {
    const Program *program = nlp->program;
    double total = 0;
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        if (!term->map)
            continue;
        double change = variation(nlp, t, term->constraints);
        for (int i = 0; i < term->map->hessian.count; i++) {
            const Entry entry = term->map->hessian.items[i];
            if (entry.row == entry.column)
                change += TYPICAL_FRACTION / 2 * mean_magnitude(nlp->work[t].hessian[i], term->nodes) *
                          square(scale_of(program, entry.row));
        }
        total += change * term->nodes;
    }
    return total > 0 && total < INFINITY ? total / program->stages : 1;
}

static void differentiate_cost(Arena *arena, Nlp *nlp, const double *w) {
    nlp_differentiate(nlp, w, 1, NEW(arena, double, nlp->constraint_count),
                      NEW(arena, double, nlp->constraint_count));
}

double scaling_estimate(Arena *arena, Nlp *nlp, const double *w) {
    const ArenaMark mark = arena_mark(arena);
    differentiate_cost(arena, nlp, w);
    const Program *program = nlp->program;
    if (program->first_scales[0] == 0)
        scale_variables(arena, nlp, w);
    for (int row = 0; row < program->states + program->controls; row++)
        set_scale(program, row, greater(extent(program, w, row), program->first_scales[row]));
    scale_constraints(nlp);
    nlp_take_scales(nlp);
    nlp_take_bounds(nlp);
    arena_rewind(arena, mark);
    return nlp->elasticity.weight > 0 ? 1 : scale_cost(nlp);
}

/* The furthest that some variables have moved since the solve began. */
static double travel(const Nlp *nlp, const double *w, int first, int count) {
    double most = 0;
    for (int i = first; i < first + count; i++)
        most = greater(fabs(w[i] - nlp->origin[i]), most);
    return most;
}

double scaling_travel(const Nlp *nlp, const double *w) {
    double most = 0;
    VECTORIZE(reduction(max : most))
    for (int i = 0; i < nlp->variable_count; i++)
        most = greater(nlp->lower[i] < nlp->upper[i] ? fabs(w[i] - nlp->origin[i]) / nlp->scale[i] : 0, most);
    return most;
}

double scaling_growth(const Program *program) {
    double most = 1;
    for (int row = 0; row < program->states + program->controls; row++)
        most = greater(scale_of(program, row) / program->first_scales[row], most);
    return most;
}

/* Whether a constraint compares a state with its frozen copy. */
static bool has_copy(const Program *program, const Term *term, int constraint) {
    const Pattern *jacobian = &term->map->jacobian;
    for (const Entry *entry = jacobian->items; entry < jacobian->items + jacobian->count; entry++)
        if (entry->row == constraint && original_of(program, entry->column) != entry->column)
            return true;
    return false;
}

double scaling_grow(Nlp *nlp, const double *w) {
    const Program *program = nlp->program;
    double most = 1;
    for (int row = 0; row < program->states + program->controls; row++) {
        const double moved = travel(nlp, w, row * program->stride, program_row_nodes(program, row));
        most = greater(most, moved / scale_of(program, row));
        set_scale(program, row, greater(moved, scale_of(program, row)));
    }
    for (const Term *term = &program->terms[TERM_PATH]; term < program->terms + TERM_COUNT; term++)
        for (int i = 0; i < term->constraints; i++) {
            const int row = program_value_row(program, term, i);
            double scale = largest(program->scale + row, term->nodes);
            if (has_copy(program, term, i)) /* its value is fixed, so it shows no travel */
                scale = greater(variation(nlp, (int)(term - program->terms), i), scale);
            for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
                scale = greater(
                    travel(nlp, w, group->variable + term_row(term, i) - group->constraint, term->nodes),
                    scale);
            row_fill(program->scale + row, term->nodes, scale);
        }
    nlp_take_scales(nlp);
    return nlp->growth *= most;
}

double scaling_state_scale(const Program *program, const double *w, int state) {
    /* A state that a varying load moves only between the nodes shows no range at them. */
    const double push = program->pushes[state];
    const bool balanced = motion(program, w, state) < BALANCED_FRACTION * ROUNDING_FRACTION * push;
    /* A decay from 1 to a half is as much a motion of size 1 as a decay to 0 is. */
    const double moved = greater(extent(program, w, state), balanced ? BALANCED_FRACTION * push : 0);
    return greater(clamp(row_magnitude(program, w, state), moved, 2 * moved),
                   NOISE_FRACTION * scale_of(program, state));
}

double scaling_cost_size(const Nlp *nlp) {
    const double change = nlp->kernels->norms(nlp->cost_gradient, nlp->scale, nlp->program->first_value).sum;
    return lesser(change, nlp->cost_magnitude) / nlp->program->stages;
}

double scaling_slope_rounding(const Nlp *nlp) {
    const Program *program = nlp->program;
    double total = 0;
    for (int t = 0; t < TERM_COUNT && nlp->far_from_zero; t++)
        for (int i = 0; program->terms[t].map && i < program->terms[t].map->hessian.count; i++) {
            const Entry entry = program->terms[t].map->hessian.items[i];
            total += largest(nlp->work[t].hessian[i], program->terms[t].nodes) *
                     (fabs(*program_row(program, nlp->origin, entry.row)) * scale_of(program, entry.column) +
                      fabs(*program_row(program, nlp->origin, entry.column)) * scale_of(program, entry.row));
        }
    return isfinite(total) ? DBL_EPSILON * total : 0;
}

static bool is_oversized(const Program *program, const double *w) {
    for (int i = 0; i < program->states; i++)
        if (extent(program, w, i) < 10 * NOISE_FRACTION * scale_of(program, i))
            return true;
    return false;
}

/* Shrinks the scales to a solution's. A state that is nearly zero may be only the rounding error of what
 * drives it, so it keeps the scale that it could reach. A control that is nearly zero may be needed in the
 * next solve, so it shrinks by at most NOISE_FRACTION at a time. So does a state that nothing has moved, if
 * the cost is `cheap`: far below its scale, which that state's may have inflated. */
static void shrink(Arena *arena, Nlp *nlp, const double *w, bool cheap) {
    const Program *program = nlp->program;
    const int count = program->states + program->controls;
    differentiate_cost(arena, nlp, w);
    const double *gains = mean_gains(arena, nlp);
    measure_pushes(arena, program, w, gains);
    double *actual = NEW(arena, double, count);
    for (int row = 0; row < count; row++)
        actual[row] = extent(program, w, row);
    for (int row = program->states; row < count; row++)
        actual[row] = steady_control_scale(program, w, gains, actual, row);
    for (int row = 0; row < count; row++) {
        const double moved = row < program->states ? reach(nlp, w, gains, actual, row) : 0;
        const bool gradually = row >= program->states || (cheap && moved + actual[row] == 0);
        const double scale =
            greater(gradually ? NOISE_FRACTION * scale_of(program, row) : moved, actual[row]);
        if (scale > 1e-100 && scale < scale_of(program, row))
            set_scale(program, row, scale);
    }
    scale_constraints(nlp);
    nlp_take_scales(nlp);
}

void scaling_shrink(Arena *arena, Nlp *nlp, const double *w) {
    const ArenaMark mark = arena_mark(arena);
    if (is_oversized(nlp->program, w))
        shrink(arena, nlp, w, false);
    arena_rewind(arena, mark);
}

bool scaling_tighten(Arena *arena, Nlp *nlp, const double *w, double tolerance, double least_cost_scale,
                     double *cost_scale) {
    const Program *program = nlp->program;
    const ArenaMark mark = arena_mark(arena);
    double *constraints = NEW(arena, double, nlp->constraint_count);
    nlp_evaluate(nlp, w, constraints);
    const bool cheap = scaling_cost_size(nlp) < *cost_scale / OVERSIZED;
    if (cheap || is_oversized(program, w))
        shrink(arena, nlp, w, cheap);

    bool loose = nlp->kernels->norms(constraints, nlp->inverse_constraint_scale, nlp->constraint_count).max >
                 10 * tolerance;
    for (int i = 0; i < program->states; i++)
        if (largest(program_row(program, constraints, i), program->stages) >
            10 * tolerance * scaling_state_scale(program, w, i)) {
            set_scale(program, i, scaling_state_scale(program, w, i));
            loose = true;
        }
    const double scale = cheap ? greater(greater(10 * scaling_cost_size(nlp), least_cost_scale),
                                         COST_NOISE_FRACTION * scale_cost(nlp))
                               : *cost_scale;
    if (scale < *cost_scale / 10) {
        *cost_scale = scale;
        loose = true;
    }
    arena_rewind(arena, mark);
    return loose;
}
