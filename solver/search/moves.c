#include "search/moves.h"

#include <float.h>
#include <string.h>

#include "base/numbers.h"
#include "kinks/kinks.h"

/* Lengths, as fractions of a variable's scale. A kink shows in any move, and the shorter that is, the fewer
 * harmless kinks it crosses. A flat point needs a longer one to rise above rounding. */
static const double LONG_MOVE = 0.25, SMALL_MOVE = 0.03, CONTROL_KINK_MOVE = 1e-3;
static const double STATE_FLAT_MOVE = 1e-3, STATE_KINK_MOVE = 1e-5;
static const double SAME = 1e-6, JUMP = 0.1; /* likewise, between neighbours */
/* Falls that count, as fractions of a stage's cost scale: ten times the solvers' tolerance for a small move,
 * and for a long one, enough to be worth another solve. */
static const double NEAR_FALL = 1e-7, FAR_FALL = 1e-4;
/* Every move evaluates the whole program. Scenarios have their flat points in common, so past this many the
 * rest are tried only if those showed something. */
enum { SAMPLED_SCENARIOS = 8 };
enum { SHORT_RUN = 3 }; /* steps on a bound; any more are taken for an arc */

typedef struct {
    Arena *arena;
    const Program *program;
    const NlpPoint *point;
    bool warm;
    Nlp *nlp; /* NULL until a move is tried */
    double *w, *constraints;
    Rows values[TERM_COUNT]; /* of the terms' outputs, at the solution */
    double *curvature;       /* the diagonal of the Lagrangian's Hessian; NULL until it is needed */
    /* Per node: the move being tried, what it does to the Hamiltonian, and the rounding error of that. */
    double *move, *change, *rounding;
    double *near_fall, *far_fall; /* the best so far, for the control being tried */
    BetterStarts starts;
    bool any_far;
} MoveTest;

/* A control that the solution leaves at 0 has lost its scale, but not its first. */
static double row_scale(const Program *program, int row) {
    const int at = row * program->stride + program->stages / 2;
    return lesser(greater(program->scale[at], program->first_scales[row]),
                  program->upper[at] > program->lower[at] ? program->upper[at] - program->lower[at]
                                                          : INFINITY);
}

static void begin(MoveTest *test) {
    if (test->nlp)
        return;
    Arena *arena = test->arena;
    const Program *program = test->program;
    Nlp *nlp = test->nlp = nlp_create(arena, program, NULL);
    test->w = COPY(arena, double, test->point->w, nlp->variable_count);
    test->constraints = NEW(arena, double, nlp->constraint_count);
    Rows rows = rows_create(arena, 5, program->stride);
    test->move = rows[0];
    test->change = rows[1];
    test->rounding = rows[2];
    test->near_fall = rows[3];
    test->far_fall = rows[4];
    nlp_evaluate(nlp, test->w, test->constraints);
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        double **values = NEW(arena, double *, term->constraints + 1);
        for (int i = 0; term->map && i <= term->constraints; i++)
            values[i] = COPY(arena, double, nlp->work[t].values[i], term->nodes);
        test->values[t] = values;
    }
}

/* Leaves the Lagrangian's gradient in the NLP. */
static void differentiate(MoveTest *test) {
    if (test->curvature)
        return;
    const Program *program = test->program;
    test->curvature = NEW(test->arena, double, program->first_value);
    nlp_differentiate(test->nlp, test->point->w, 1, test->point->multipliers, test->constraints);
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &program->terms[t];
        for (int i = 0; term->map && i < term->map->hessian.count; i++) {
            const Entry entry = term->map->hessian.items[i];
            double *total = program_row(program, test->curvature, entry.row) + term->first_node;
            for (int k = 0; entry.row == entry.column && k < term->nodes; k++)
                total[k] += test->nlp->work[t].hessian[i][k];
        }
    }
}

/* What it costs to take a row of the path from one value to another, at a node. Its multiplier is the price
 * only of an equality, or of a limit that has already given way. */
static double limit_change(const MoveTest *test, int row, int node, double before, double after) {
    const Program *program = test->program;
    const Term *path = &program->terms[TERM_PATH];
    const int constraint = term_row(path, row) + node, value = program_value_row(program, path, row) + node;
    const double lower = program->lower[value], upper = program->upper[value];
    const double was = fabs(before - clamp(before, lower, upper)),
                 is = fabs(after - clamp(after, lower, upper));
    const double penalty = program->penalty ? program->penalty[constraint] : 0,
                 allowed = SAME * program->scale[value];
    if (penalty > 0 && penalty != PENALTY_ELASTIC)
        return penalty * (is - was);
    if (lower == upper || was > allowed)
        return test->point->multipliers[constraint] * (after - before);
    return is <= allowed ? 0 : INFINITY;
}

static void add_changes(const MoveTest *test, int t, int output, bool keep_limits) {
    const Term *term = &test->program->terms[t];
    const double *before = test->values[t][output], *after = test->nlp->work[t].values[output];
    const bool is_cost = output == term->constraints, is_limit = keep_limits && t == TERM_PATH && !is_cost;
    for (int k = 0; k < term->nodes; k++) {
        const double weight = is_cost ? 1 : test->point->multipliers[term_row(term, output) + k];
        test->change[term->first_node + k] +=
            is_limit ? limit_change(test, output, k, before[k], after[k]) : weight * (after[k] - before[k]);
        test->rounding[term->first_node + k] += 100 * DBL_EPSILON * fabs(weight * before[k]);
    }
}

/* Cuts `move` back to a row's bounds, and finds what it does at each node. */
static void try_move(const MoveTest *test, int row) {
    const Program *program = test->program;
    const int first = row * program->stride, nodes = program_row_nodes(program, row);
    const double *solution = test->point->w + first;
    for (int k = 0; k < nodes; k++) {
        test->w[first + k] =
            clamp(solution[k] + test->move[k], program->lower[first + k], program->upper[first + k]);
        test->move[k] = test->w[first + k] - solution[k];
    }
    nlp_evaluate(test->nlp, test->w, test->constraints);
    for (int k = 0; k < nodes; k++)
        test->w[first + k] = solution[k];
    row_fill(test->change, program->stride, 0);
    row_fill(test->rounding, program->stride, 0);
    for (int t = 0; t < TERM_COUNT; t++)
        for (int i = 0; program->terms[t].map && i <= program->terms[t].constraints; i++)
            add_changes(test, t, i, row >= program->states);
}

static void propose(const MoveTest *test, double **start, int at, double move) {
    const Program *program = test->program;
    if (!*start)
        *start = COPY(test->arena, double, test->point->w, program->first_value);
    (*start)[at] = clamp(test->point->w[at] + move, program->lower[at], program->upper[at]);
}

/* Whether a control has a neighbour's value at a step, as it does on a tie or a flat point. */
static bool is_resting(const MoveTest *test, int row, int step) {
    const Program *program = test->program;
    const double *u = program_row(program, test->point->w, row), same = SAME * row_scale(program, row);
    return program->stages == 1 || (step > 0 && fabs(u[step] - u[step - 1]) <= same) ||
           (step + 1 < program->stages && fabs(u[step] - u[step + 1]) <= same);
}

/* The Hamiltonian of a true minimum may curve down a little, where the later steps make up for it, and the
 * solver has vouched for that. So only a fall of over twice its quadratic model's counts. The solver does not
 * look at the curvature of a control that a bound holds. A slope is what a loose solve left over, unless the
 * control rests: then it is one side of a tie. */
static bool is_unforeseen(MoveTest *test, int at, double move, double fall, bool resting) {
    differentiate(test);
    const double linear = test->nlp->lagrangian_gradient[at] * move,
                 quadratic = test->curvature[at] * square(move) / 2;
    const bool held = linear > FAR_FALL * test->point->cost_scale;
    return fall > -2 * ((resting ? 0 : lesser(linear, 0)) + (held ? 0 : lesser(quadratic, 0)));
}

static void try_control_move(MoveTest *test, int row, bool small, bool only_resting) {
    try_move(test, row);
    const double least = (small ? NEAR_FALL : FAR_FALL) * test->point->cost_scale;
    for (int k = 0, at = row * test->program->stride; k < test->program->stages; k++, at++) {
        const double fall = -test->change[k] - test->rounding[k] - least;
        if (!(fall > 0 && fall < INFINITY))
            continue;
        const bool resting = is_resting(test, row, k);
        if ((only_resting && !resting) || !is_unforeseen(test, at, test->move[k], fall, resting))
            continue;
        if (small && fall > test->near_fall[k]) {
            test->near_fall[k] = fall;
            propose(test, &test->starts.near, at, test->move[k]);
        }
        if (fall > test->far_fall[k]) {
            test->far_fall[k] = fall;
            test->any_far |= !small;
            propose(test, &test->starts.far, at, test->move[k]);
        }
    }
}

static void try_both_ways(MoveTest *test, int row, double length) {
    for (int sign = 1; sign >= -1; sign -= 2) {
        row_fill(test->move, test->program->stride, sign * length * row_scale(test->program, row));
        try_control_move(test, row, length <= SMALL_MOVE, test->warm && length > SMALL_MOVE);
    }
}

static void try_neighbours(MoveTest *test, int row) {
    const int steps = test->program->stages;
    const double *u = program_row(test->program, test->point->w, row);
    for (int side = -1; side <= 1; side += 2) {
        for (int k = 0; k < steps; k++)
            test->move[k] = u[clamp_to_int(k + side, 0, steps - 1)] - u[k];
        try_control_move(test, row, false, false);
    }
}

/* Whether a control jumps onto a bound and soon off it again. With `at_ends`, a lone first or last step
 * counts too.
 */
static bool has_spike(const Program *program, const double *w, int row, bool at_ends) {
    const int first = row * program->stride, steps = program->stages;
    const double *u = w + first, scale = row_scale(program, row), close = JUMP * JUMP * scale;
    for (int k = 0, since = SHORT_RUN - at_ends; k < steps; k++, since++) {
        if (k + 1 < steps ? fabs(u[k + 1] - u[k]) <= JUMP * scale : !at_ends || since > 0)
            continue;
        if (since < SHORT_RUN &&
            lesser(u[k] - program->lower[first + k], program->upper[first + k] - u[k]) <= close)
            return true;
        since = -1;
    }
    return false;
}

/* How many of a row's values repeat the one before, as they do on a tie or a flat point. */
static int count_repeats(const Program *program, const double *w, int row) {
    const double *values = program_row(program, w, row), same = SAME * row_scale(program, row);
    int repeats = 0;
    for (int k = 1; k < program_row_nodes(program, row); k++)
        repeats += fabs(values[k] - values[k - 1]) <= same;
    return repeats;
}

/* Proposes the controls that move a state, at the nodes where `wanted` is positive, the way of `sign`. They
 * come from a backward pass through the steps' Jacobians, like the costates. */
static void steer_state(MoveTest *test, int state, const double *wanted, double sign) {
    const Program *program = test->program;
    const Pattern *jacobian = &program->terms[TERM_STEP].map->jacobian;
    double *slope = test->w, steepest = 0; /* borrowed */
    row_fill(slope, program->first_value, 0);
    for (int k = program->stages - 1; k >= 0; k--) {
        program_row(program, slope, state)[k + 1] += wanted[k + 1] > 0 ? sign : 0;
        for (int i = 0; i < jacobian->count && jacobian->items[i].row < program->states; i++)
            program_row(program, slope, jacobian->items[i].column)[k] +=
                test->nlp->work[TERM_STEP].jacobian[i][k] *
                program_row(program, slope, jacobian->items[i].row)[k + 1];
    }
    const int first = program->states * program->stride;
    for (int at = first; at < program->first_value; at++)
        steepest = greater(fabs(slope[at] *= row_scale(program, at / program->stride)), steepest);
    for (int at = first; at < program->first_value && steepest > 0 && steepest < INFINITY; at++)
        if (fabs(slope[at]) > 0) {
            const double move = slope[at] / steepest * row_scale(program, at / program->stride);
            propose(test, &test->starts.near, at, SMALL_MOVE * move);
            propose(test, &test->starts.far, at, LONG_MOVE * move);
            test->any_far = true;
        }
    memcpy(test->w, test->point->w, (size_t)program->first_value * sizeof(double));
}

/* A state is not free to move, so a fall of the Lagrangian shows no more than a bend that the derivatives
 * missed. It counts if, over all nodes, it is not small beside the curvature that they did see. */
static void try_state_move(MoveTest *test, int row, double length) {
    const Program *program = test->program;
    const double scale = row_scale(program, row),
                 *costate = test->point->multipliers + term_row(&program->terms[TERM_STEP], row);
    differentiate(test);
    row_fill(test->move, program->stride, length * scale);
    try_move(test, row);
    double *falls = test->near_fall, missed = 0, seen = 0;
    for (int k = 0, at = row * program->stride; k <= program->stages; k++, at++) {
        const double move = test->move[k], quadratic = test->curvature[at] * square(move) / 2;
        const double change = test->change[k] - (k > 0 ? costate[k - 1] * move : 0),
                     linear = test->nlp->lagrangian_gradient[at] * move;
        falls[k] = greater(lesser(linear, 0) + quadratic - change - test->rounding[k], 0);
        missed += falls[k];
        seen += fabs(quadratic);
    }
    if (!(missed > seen / 10 + 100 * DBL_EPSILON * test->point->cost_scale * program->stages))
        return;
    for (int k = 0, at = row * program->stride; k <= program->stages; k++, at++)
        if (falls[k] > 0) {
            propose(test, &test->starts.near, at, copysign(SMALL_MOVE * scale, length));
            propose(test, &test->starts.far, at, copysign(LONG_MOVE * scale, length));
        }
    steer_state(test, row, falls, copysign(1, length));
}

/* Whether a control rests all along where neither derivative shows any effect. */
static bool is_flat(MoveTest *test, int row) {
    const Program *program = test->program;
    if (count_repeats(program, test->point->w, row) < program->stages - 1)
        return false;
    differentiate(test);
    const int at = row * program->stride + program->stages / 2;
    const double scale = row_scale(program, row);
    return fabs(test->nlp->lagrangian_gradient[at]) * scale + fabs(test->curvature[at]) * square(scale) <
           FAR_FALL * test->point->cost_scale;
}

/* Whether two derivatives in these symbols fail to tell the whole story. */
static bool is_beyond_quadratic(Arena *arena, const Scenario *scenario, int first, int end) {
    const Graph *graph = scenario->system->graph;
    int *degrees = RESERVE(arena, int, graph->nodes.count);
    graph_find_degrees(graph, first, end, degrees);
    bool beyond = scenario->model && scenario->model->kind == MODEL_NEURAL;
    for (Node node = 0; node < graph->nodes.count; node++)
        beyond |= degrees[node] == DEGREE_HIGHER;
    return beyond;
}

/* Of one of the system's `count` states, or of its controls where each scenario has its own. */
static bool is_tried(const MoveTest *test, const Scenario *scenario, int index, int count) {
    return index * scenario->stacked < SAMPLED_SCENARIOS * count || test->starts.near || test->any_far;
}

static void test_controls(MoveTest *test, const Scenario *scenario, bool kinked) {
    const Program *program = test->program;
    const bool warm = test->warm;
    const System *system = scenario->system;
    const bool curved =
        is_beyond_quadratic(test->arena, scenario, system->first_control, system->first_setting);

    for (int row = program->states;
         row < program->states + program->controls &&
         (program->ties.count == 0 || is_tried(test, scenario, row - program->states, program->controls));
         row++) {
        const bool spike = has_spike(program, test->point->w, row, !warm),
                   all = curved &&
                         (!warm || program->stages == 1 || count_repeats(program, test->point->w, row) > 0);
        if (!spike && !all && !(curved && kinked))
            continue;
        begin(test);
        row_fill(test->near_fall, program->stride, 0);
        row_fill(test->far_fall, program->stride, 0);
        if (curved && kinked)
            try_both_ways(test, row, CONTROL_KINK_MOVE);
        if (all) {
            try_both_ways(test, row, SMALL_MOVE);
            try_both_ways(test, row, LONG_MOVE);
            try_both_ways(test, row, 1);
            test->starts.flat |= !warm && is_flat(test, row);
        }
        if (spike)
            try_neighbours(test, row);
    }
}

/* Without kinks, only a state that rests all along can be on a flat point. */
static void test_states(MoveTest *test, const Scenario *scenario, bool kinked) {
    const Program *program = test->program;
    const System *system = scenario->system;
    const bool curved = is_beyond_quadratic(test->arena, scenario, 0, system->first_setting);
    for (int row = 0;
         curved && row < system->first_control && is_tried(test, scenario, row, system->first_control);
         row++) {
        const bool rests = count_repeats(program, test->point->w, row) == program->stages;
        for (int sign = -1; (rests || kinked) && sign <= 1; sign += 2) {
            begin(test);
            try_state_move(test, row, sign * (rests ? STATE_FLAT_MOVE : STATE_KINK_MOVE));
        }
    }
}

BetterStarts moves_find(Arena *arena, const Shooting *shooting, const NlpPoint *point, bool warm) {
    MoveTest test = {arena, shooting->program, point, .warm = warm};
    /* A network has kinks everywhere, and a plan that is on the move is always near one that is harmless. */
    const bool kinked =
        warm ? system_has_kinks(shooting->scenario->system) : scenario_has_kinks(shooting->scenario);
    test_controls(&test, shooting->scenario, kinked);
    test_states(&test, shooting->scenario, kinked);
    test.starts.far = test.any_far ? test.starts.far : NULL;
    return test.starts;
}

/* Per state and control, whether the Hessian's diagonal is clearly positive in the middle of the plan. */
static const bool *find_convex(Arena *arena, const Nlp *nlp, const NlpPoint *point) {
    const Program *program = nlp->program;
    bool *convex = NEW(arena, bool, program->states + program->controls);
    for (int t = TERM_STEP; t <= TERM_PATH; t++)
        for (int i = 0; program->terms[t].map && i < program->terms[t].map->hessian.count; i++) {
            const Entry entry = program->terms[t].map->hessian.items[i];
            convex[entry.row] |= entry.row == entry.column && nlp->work[t].hessian[i][program->stages / 2] *
                                                                      square(row_scale(program, entry.row)) >
                                                                  FAR_FALL * point->cost_scale;
        }
    return convex;
}

bool moves_may_help(Arena *arena, const Shooting *shooting, const NlpPoint *point, const Nlp *convexified) {
    const Program *program = shooting->program;
    const System *system = shooting->scenario->system;
    const bool *convex = find_convex(arena, convexified, point);
    bool helps = system_has_kinks(system), control_rests = false;
    for (int row = 0; !helps && row < system->first_control; row++)
        helps = !convex[row] && count_repeats(program, point->w, row) == program->stages;
    for (int row = program->states; !helps && row < program->states + program->controls; row++) {
        helps = !convex[row];
        control_rests |= count_repeats(program, point->w, row) >= program->stages / 2;
    }
    return helps || (control_rests && is_beyond_quadratic(arena, shooting->scenario, system->first_control,
                                                          system->first_setting));
}
