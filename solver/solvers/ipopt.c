/* Ipopt as a solver of stage-wise programs. It is given the scaled problem, and only what is in use. It runs
 * in another process, whose questions are answered here. */
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "interior/interior.h"
#include "ipopt/child.h"
#include "ipopt/protocol.h"
#include "nlp/redundancy.h"
#include "nlp/scaling.h"
#include "solvers/list.h"

/* Fitted, with a margin, to what Ipopt 3.11 took on programs of 2 to 128 states, sparse and dense. */
static const double UNKNOWN_BYTES = 500, ENTRY_BYTES = 100, FILL_BYTES = 4, DENSE_FILL = 12;

/* An entry of a sparse matrix in Ipopt's numbering, whose value is *source * scale. */
typedef struct {
    int row, column;
    const double *source;
    double scale;
} Triplet;

typedef LIST(Triplet) Triplets;

/* The entries of one of the NLP's vectors that Ipopt sees. */
typedef struct {
    int count;
    int *index;                   /* in the NLP, per entry of Ipopt's */
    int *number;                  /* in Ipopt, per entry of the NLP's; or -1 */
    const double *scale, *origin; /* the latter is NULL for 0 */
} Subset;

typedef struct {
    Nlp *nlp;
    const NlpOptions *options;
    NlpPoint *point;
    Subset variables, constraints;
    Triplets jacobian, hessian;
    double *values; /* of the constraints */
    double cost;
    int order; /* of what is known at point->w: -1 for nothing */
    int iterations;

    IpoptChild *child;
    double *x, *iterate; /* the point that it asks about, and the last that it accepted */
    double *answer;
} Bridge;

static Subset select_entries(Arena *arena, int count, const double *low, const double *high,
                             const double *scale) {
    Subset subset = {0, NEW(arena, int, count), NEW(arena, int, count), scale, NULL};
    for (int i = 0; i < count; i++) {
        const bool used = (low ? low[i] : 0) < high[i];
        subset.number[i] = used ? subset.count : -1;
        if (used)
            subset.index[subset.count++] = i;
    }
    return subset;
}

static void add_jacobian(Arena *arena, Bridge *bridge, int constraint, int variable, const double *source,
                         double factor) {
    const Triplet entry = {bridge->constraints.number[constraint], bridge->variables.number[variable], source,
                           factor * bridge->nlp->scale[variable] *
                               bridge->nlp->inverse_constraint_scale[constraint]};
    if (entry.row >= 0 && entry.column >= 0)
        *PUSH(arena, bridge->jacobian) = entry;
}

static void add_hessian(Arena *arena, Bridge *bridge, int a, int b, const double *source) {
    const Triplet entry = {bridge->variables.number[a], bridge->variables.number[b], source,
                           bridge->nlp->scale[a] * bridge->nlp->scale[b] / bridge->point->cost_scale};
    if (entry.row >= 0 && entry.column >= 0)
        *PUSH(arena, bridge->hessian) = entry;
}

static void make_room(Arena *arena, Triplets *triplets, double count) {
    triplets->items = RESERVE(arena, Triplet, count);
    triplets->capacity = (int)lesser(count, INT_MAX);
}

/* Lists that grew as they went would take up to four times as much. */
static void make_room_for_entries(Arena *arena, Bridge *bridge) {
    const Program *program = bridge->nlp->program;
    double jacobian = bridge->nlp->variable_count, hessian = 0;
    for (const Term *term = program->terms; term < program->terms + TERM_COUNT; term++)
        if (term->map) {
            jacobian += (double)term->nodes * term->map->jacobian.count;
            hessian += (double)term->nodes * term->map->hessian.count;
        }
    make_room(arena, &bridge->jacobian, jacobian);
    make_room(arena, &bridge->hessian, hessian);
}

static void list_entries(Arena *arena, Bridge *bridge) {
    static const double one = 1;
    const Nlp *nlp = bridge->nlp;
    const int stride = nlp->program->stride;
    for (int t = 0; t < TERM_COUNT; t++) {
        const Term *term = &nlp->program->terms[t];
        for (int k = 0; term->map && k < term->nodes; k++) {
            const int node = term->first_node + k;
            const Entry *jacobian = term->map->jacobian.items, *hessian = term->map->hessian.items;
            for (int i = 0; i < term->map->jacobian.count && jacobian[i].row < term->constraints; i++)
                add_jacobian(arena, bridge, term_row(term, jacobian[i].row) + k,
                             jacobian[i].column * stride + node, &nlp->work[t].jacobian[i][k], 1);
            for (int i = 0; i < term->map->hessian.count; i++)
                add_hessian(arena, bridge, hessian[i].row * stride + node, hessian[i].column * stride + node,
                            &nlp->work[t].hessian[i][k]);
            for (int i = 0; t == TERM_STEP && i < term->constraints; i++)
                add_jacobian(arena, bridge, term_row(term, i) + k, i * stride + node + 1, &one, -1);
        }
    }
    for (const SlackGroup *group = nlp->slacks; group < nlp->slacks + nlp->slack_count; group++)
        for (int i = 0; i < group->count; i++)
            add_jacobian(arena, bridge, group->constraint + i, group->variable + i, &one, group->sign);
}

/* A constraint on fixed variables alone would count against Ipopt's degrees of freedom. */
static void select_constraints(Arena *arena, Bridge *bridge) {
    const Nlp *nlp = bridge->nlp;
    const int m = nlp->constraint_count;
    bridge->constraints = select_entries(arena, m, NULL, nlp->constraint_scale, nlp->constraint_scale);
    list_entries(arena, bridge);
    double *entries = NEW(arena, double, m);
    for (int i = 0; i < bridge->jacobian.count; i++)
        entries[bridge->constraints.index[bridge->jacobian.items[i].row]]++;
    bridge->constraints = select_entries(arena, m, NULL, entries, nlp->constraint_scale);
    bridge->jacobian.count = bridge->hessian.count = 0;
}

/* To Ipopt, and from it. A primal entry is taken from its origin and divided by its scale, and a dual one,
 * given `cost_scale`, by the cost's over its own. */
static double unit_of(Subset subset, int i, double cost_scale) {
    const double scale = subset.scale[subset.index[i]];
    return cost_scale > 0 ? cost_scale / scale : scale;
}

static double origin_of(Subset subset, int i, double cost_scale) {
    return subset.origin && cost_scale == 0 ? subset.origin[subset.index[i]] : 0;
}

/* Whether all is finite: MUMPS crashes on anything else. */
static bool export(Subset subset, const double *values, double cost_scale, double *scaled) {
    bool finite = true;
    for (int i = 0; i < subset.count; i++)
        finite &= isfinite(scaled[i] = (values[subset.index[i]] - origin_of(subset, i, cost_scale)) /
                                       unit_of(subset, i, cost_scale)) != 0;
    return finite;
}

static void import(Subset subset, const double *scaled, double cost_scale, double *values) {
    for (int i = 0; i < subset.count; i++)
        values[subset.index[i]] =
            origin_of(subset, i, cost_scale) + scaled[i] * unit_of(subset, i, cost_scale);
}

static void move_to(Bridge *bridge, const double *x) {
    import(bridge->variables, x, 0, bridge->point->w);
    bridge->order = -1;
}

static void evaluate(Bridge *bridge, int order, double cost_weight) {
    if (order > bridge->order || order == 2)
        bridge->cost = order == 0 ? nlp_evaluate(bridge->nlp, bridge->point->w, bridge->values)
                                  : nlp_differentiate(bridge->nlp, bridge->point->w, cost_weight,
                                                      bridge->point->multipliers, bridge->values);
    bridge->order = order == 2 ? 0 : max_int(order, bridge->order);
}

static bool fill_values(Triplets matrix, double *values) {
    bool finite = true;
    for (int i = 0; i < matrix.count; i++)
        finite &= isfinite(values[i] = *matrix.items[i].source * matrix.items[i].scale) != 0;
    return finite;
}

static bool send_numbers(const Bridge *bridge, const double *numbers, size_t count) {
    return ipopt_child_send(bridge->child, numbers, count * sizeof *numbers);
}

static bool receive_numbers(const Bridge *bridge, double *numbers, size_t count) {
    return ipopt_child_receive(bridge->child, numbers, count * sizeof *numbers);
}

/* With the values that follow its first number. */
static bool send_answer(const Bridge *bridge, bool granted, int count) {
    *bridge->answer = granted;
    return send_numbers(bridge, bridge->answer, 1 + (size_t)(granted ? count : 0));
}

static bool send_pattern(const Bridge *bridge, Triplets matrix) {
    _Static_assert(2 * sizeof(int) == sizeof(double), "a row and a column take the place of a value");
    char *rows = (char *)(bridge->answer + 1), *columns = rows + matrix.count * sizeof(int);
    for (int i = 0; i < matrix.count; i++) {
        memcpy(rows + i * sizeof(int), &matrix.items[i].row, sizeof(int));
        memcpy(columns + i * sizeof(int), &matrix.items[i].column, sizeof(int));
    }
    return send_answer(bridge, true, matrix.count);
}

/* Ipopt asks for slopes at the points that it accepts, and not at those that it only tries. */
static void differentiate(Bridge *bridge) {
    memcpy(bridge->iterate, bridge->x, (size_t)bridge->variables.count * sizeof(double));
    evaluate(bridge, 1, 1);
}

static bool may_go_on(Bridge *bridge, const IpoptQuestion *question) {
    const Monitor *monitor = bridge->options->monitor;
    bridge->iterations = question->iteration;
    monitor_report(monitor,
                   (Progress){"solving", 0, question->iteration, question->cost * bridge->point->cost_scale});
    return !redundancy_release(bridge->nlp, question->iteration, question->violation) &&
           !monitor_stopped(monitor);
}

static bool answer(Bridge *bridge, const IpoptQuestion *question) {
    const double cost_scale = bridge->point->cost_scale;
    const int n = bridge->variables.count, m = bridge->constraints.count;
    double *values = bridge->answer + 1;
    if (question->moved) {
        if (!receive_numbers(bridge, bridge->x, (size_t)n))
            return false;
        move_to(bridge, bridge->x);
    }
    switch (question->topic) {
    case ASK_COST:
        evaluate(bridge, 0, 1);
        return send_answer(bridge, isfinite(*values = bridge->cost / cost_scale), 1);
    case ASK_CONSTRAINTS:
        evaluate(bridge, 0, 1);
        return send_answer(bridge, export(bridge->constraints, bridge->values, 0, values), m);
    case ASK_GRADIENT:
        differentiate(bridge);
        return send_answer(bridge, export(bridge->variables, bridge->nlp->cost_gradient, cost_scale, values),
                           n);
    case ASK_JACOBIAN:
        differentiate(bridge);
        return send_answer(bridge, fill_values(bridge->jacobian, values), bridge->jacobian.count);
    case ASK_HESSIAN:
        if (!receive_numbers(bridge, values, (size_t)m))
            return false;
        import(bridge->constraints, values, cost_scale, bridge->point->multipliers);
        evaluate(bridge, 2, question->cost_weight);
        return send_answer(bridge, fill_values(bridge->hessian, values), bridge->hessian.count);
    case ASK_JACOBIAN_PATTERN:
        return send_pattern(bridge, bridge->jacobian);
    case ASK_HESSIAN_PATTERN:
        return send_pattern(bridge, bridge->hessian);
    default:
        return send_answer(bridge, may_go_on(bridge, question), 0);
    }
}

static IpoptTask describe_task(const Bridge *bridge) {
    const NlpOptions *options = bridge->options;
    const NlpPoint *point = bridge->point;
    const double mu = greater(point->mu, options->tolerance / 10);
    return (IpoptTask){bridge->variables.count,
                       bridge->constraints.count,
                       bridge->jacobian.count,
                       bridge->hessian.count,
                       options->max_iterations,
                       point->warm,
                       .tolerance =
                           options->tolerance + 10 * scaling_slope_rounding(bridge->nlp) / point->cost_scale,
                       .first_mu = point->warm || point->mu > 0 ? mu : 0.1,
                       .warm_push = 1e-3 * mu};
}

/* If Ipopt is cut short, the point stays at its last iterate, with the last multipliers that it gave. */
static NlpStatus converse(Bridge *bridge, const IpoptTask *task, double *numbers) {
    const int n = task->variables;
    IpoptQuestion question;
    bool connected = ipopt_child_send(bridge->child, task, sizeof *task) &&
                     send_numbers(bridge, numbers, 2 * (size_t)n + ipopt_iterate_size(task));
    while ((connected = connected && ipopt_child_receive(bridge->child, &question, sizeof question)) &&
           question.topic != ASK_NO_MORE)
        connected = answer(bridge, &question);
    if (!connected || !receive_numbers(bridge, bridge->answer, ipopt_iterate_size(task)))
        return NLP_STOPPED;
    ipopt_child_keep(bridge->child);

    NlpPoint *point = bridge->point;
    const double *x = bridge->answer, *below = x + n, *above = below + n, *multipliers = above + n;
    memcpy(bridge->iterate, x, (size_t)n * sizeof *x);
    import(bridge->variables, below, point->cost_scale, point->lower_dual);
    import(bridge->variables, above, point->cost_scale, point->upper_dual);
    import(bridge->constraints, multipliers, point->cost_scale, point->multipliers);
    return question.status;
}

/* Ipopt allocates for itself, so as much is set aside in the arena, and never touched. Its factors fill in as
 * the states reach one another, until each stage is dense. */
static size_t set_memory_aside(Arena *arena, const Bridge *bridge) {
    const Program *program = bridge->nlp->program;
    const double unknowns = (double)bridge->variables.count + bridge->constraints.count,
                 entries = (double)bridge->jacobian.count + bridge->hessian.count;
    const double fill = program->states * lesser(entries, DENSE_FILL * program->states * program->stages);
    const size_t bytes = (size_t)(UNKNOWN_BYTES * unknowns + ENTRY_BYTES * entries + FILL_BYTES * fill);
    arena_reserve(arena, bytes, 1);
    return bytes;
}

static NlpStatus run(Arena *arena, Bridge *bridge) {
    const Nlp *nlp = bridge->nlp;
    const NlpPoint *point = bridge->point;
    const IpoptTask task = describe_task(bridge);
    const int n = task.variables, entries = max_int(task.jacobian_entries, task.hessian_entries);
    const size_t size = ipopt_iterate_size(&task), bytes = set_memory_aside(arena, bridge);
    double *lower = NEW(arena, double, 2 * (size_t)n + size), *upper = lower + n, *x = upper + n,
           *below = x + n, *above = below + n, *multipliers = above + n;
    export(bridge->variables, nlp->lower, 0, lower);
    export(bridge->variables, nlp->upper, 0, upper);
    export(bridge->variables, point->w, 0, x);
    export(bridge->variables, point->lower_dual, point->cost_scale, below);
    export(bridge->variables, point->upper_dual, point->cost_scale, above);
    export(bridge->constraints, point->multipliers, point->cost_scale, multipliers);
    bridge->iterate = x;
    bridge->x = COPY(arena, double, x, n);
    bridge->answer = RESERVE(arena, double, 2 + greater((double)size, entries));
    if (monitor_stopped(bridge->options->monitor))
        return NLP_STOPPED;

    bridge->child = ipopt_child_take(arena, bridge->options->monitor, bytes);
    const NlpStatus status = converse(bridge, &task, lower);
    move_to(bridge, bridge->iterate);
    evaluate(bridge, 0, 1);
    return status;
}

static NlpOutcome solve_at_present_scales(Arena *arena, Nlp *nlp, const NlpOptions *options,
                                          NlpPoint *point) {
    const ArenaMark mark = arena_mark(arena);
    Bridge bridge = {.nlp = nlp,
                     .options = options,
                     .point = point,
                     .variables =
                         select_entries(arena, nlp->variable_count, nlp->lower, nlp->upper, nlp->scale),
                     .values = NEW(arena, double, nlp->constraint_count),
                     .order = -1};
    make_room_for_entries(arena, &bridge);
    select_constraints(arena, &bridge);
    list_entries(arena, &bridge);
    if (!point->warm)
        nlp_start_inside(nlp, point->w, 0, bridge.values);
    nlp_set_origin(nlp, point->w);
    if (nlp->far_from_zero)
        nlp_differentiate(nlp, point->w, 1, point->multipliers, bridge.values);
    bridge.variables.origin = nlp->origin;
    NlpStatus status = run(arena, &bridge);
    arena_rewind(arena, mark);
    if (monitor_stopped(options->monitor) && status != NLP_CONVERGED)
        status = NLP_STOPPED;
    return (NlpOutcome){status, bridge.iterations, bridge.cost, NAN, false, 0};
}

/* Far enough beyond its scales, any slope looks flat to Ipopt. So from there it starts again, with larger
 * ones. */
NlpOutcome ipopt_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    NlpOptions left = *options;
    NlpOutcome outcome;
    for (bool outgrown = true; outgrown;) {
        outcome = solve_at_present_scales(arena, nlp, &left, point);
        left.max_iterations -= outcome.iterations;
        outgrown = outcome.status == NLP_CONVERGED && nlp->elasticity.weight == 0 &&
                   scaling_travel(nlp, point->w) > NLP_OUTGROWN;
        if (outgrown && scaling_grow(nlp, point->w) > NLP_ENDLESS) {
            outcome.status = NLP_UNBOUNDED;
            break;
        }
        point->warm |= outgrown;
    }
    outcome.iterations = options->max_iterations - left.max_iterations;
    if (outcome.status == NLP_CONVERGED && interior_is_saddle(arena, nlp, options, point))
        outcome.status = NLP_SADDLE;
    return outcome;
}
