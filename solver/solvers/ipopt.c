/* Ipopt as a solver of stage-wise programs. It is given the scaled problem, and only what is in use. */
#include <IpStdCInterface.h>
#include <limits.h>
#include <pthread.h>

#include "base/names.h"
#include "base/numbers.h"
#include "interior/interior.h"
#include "nlp/redundancy.h"
#include "nlp/scaling.h"
#include "solvers/list.h"

/* Fitted, with a margin, to what Ipopt 3.11 took on programs of 2 to 128 states, sparse and dense. */
static const double UNKNOWN_BYTES = 500, ENTRY_BYTES = 100, FILL_BYTES = 4, DENSE_FILL = 12;

/* Ipopt's linear solver, MUMPS, has global state, so solves take turns, an iteration at a time. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned next, serving;
} turns = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

static void wait_for_turn(void) {
    pthread_mutex_lock(&turns.mutex);
    for (const unsigned ticket = turns.next++; ticket != turns.serving;)
        pthread_cond_wait(&turns.changed, &turns.mutex);
    pthread_mutex_unlock(&turns.mutex);
}

static void end_turn(void) {
    pthread_mutex_lock(&turns.mutex);
    turns.serving++;
    pthread_cond_broadcast(&turns.changed);
    pthread_mutex_unlock(&turns.mutex);
}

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

static Bridge *move_to(void *context, const double *x, Bool moved, int order, double cost_weight) {
    Bridge *bridge = context;
    if (moved) {
        import(bridge->variables, x, 0, bridge->point->w);
        bridge->order = -1;
    }
    if (order > bridge->order || order == 2)
        bridge->cost = order == 0 ? nlp_evaluate(bridge->nlp, bridge->point->w, bridge->values)
                                  : nlp_differentiate(bridge->nlp, bridge->point->w, cost_weight,
                                                      bridge->point->multipliers, bridge->values);
    bridge->order = order == 2 ? 0 : max_int(order, bridge->order);
    return bridge;
}

static Bool list_or_fill(Triplets matrix, int *rows, int *columns, double *values) {
    bool finite = true;
    for (int i = 0; i < matrix.count; i++) {
        if (values) {
            finite &= isfinite(values[i] = *matrix.items[i].source * matrix.items[i].scale) != 0;
        } else {
            rows[i] = matrix.items[i].row;
            columns[i] = matrix.items[i].column;
        }
    }
    return finite;
}

#define UNUSED __attribute__((unused))

static Bool evaluate_cost(UNUSED int n, double *x, Bool moved, double *cost, void *context) {
    const Bridge *bridge = move_to(context, x, moved, 0, 1);
    return isfinite(*cost = bridge->cost / bridge->point->cost_scale) != 0;
}

static Bool evaluate_constraints(UNUSED int n, double *x, Bool moved, UNUSED int m, double *values,
                                 void *context) {
    const Bridge *bridge = move_to(context, x, moved, 0, 1);
    return export(bridge->constraints, bridge->values, 0, values);
}

static Bool evaluate_gradient(UNUSED int n, double *x, Bool moved, double *gradient, void *context) {
    const Bridge *bridge = move_to(context, x, moved, 1, 1);
    return export(bridge->variables, bridge->nlp->cost_gradient, bridge->point->cost_scale, gradient);
}

static Bool evaluate_jacobian(UNUSED int n, double *x, Bool moved, UNUSED int m, UNUSED int count, int *rows,
                              int *columns, double *values, void *context) {
    const Bridge *bridge = values ? move_to(context, x, moved, 1, 1) : context;
    return list_or_fill(bridge->jacobian, rows, columns, values);
}

static Bool evaluate_hessian(UNUSED int n, double *x, Bool moved, double cost_weight, UNUSED int m,
                             double *multipliers, UNUSED Bool new_multipliers, UNUSED int count, int *rows,
                             int *columns, double *values, void *context) {
    const Bridge *bridge = context;
    if (values) {
        import(bridge->constraints, multipliers, bridge->point->cost_scale, bridge->point->multipliers);
        move_to(context, x, moved, 2, cost_weight);
    }
    return list_or_fill(bridge->hessian, rows, columns, values);
}

static Bool after_iteration(UNUSED int mode, int iteration, double cost, double violation, UNUSED double dual,
                            UNUSED double mu, UNUSED double length, UNUSED double damping,
                            UNUSED double dual_step, UNUSED double primal_step, UNUSED int trials,
                            void *context) {
    Bridge *bridge = context;
    bridge->iterations = iteration;
    end_turn();
    monitor_report(bridge->options->monitor,
                   (Progress){"solving", 0, iteration, cost * bridge->point->cost_scale});
    const bool released = redundancy_release(bridge->nlp, iteration, violation);
    wait_for_turn();
    return !released && !monitor_stopped(bridge->options->monitor);
}

static void set_options(IpoptProblem problem, const Bridge *bridge) {
    const NlpOptions *options = bridge->options;
    const NlpPoint *point = bridge->point;
    char *const texts[][2] = {{"sb", "yes"},
                              {"option_file_name", ""},
                              {"nlp_scaling_method", "none"},
                              {"warm_start_init_point", point->warm ? "yes" : "no"}};
    const double mu = greater(point->mu, options->tolerance / 10);
    const struct {
        char *name;
        double value;
    } numbers[] = {{"tol", options->tolerance + 10 * scaling_slope_rounding(bridge->nlp) / point->cost_scale},
                   {"constr_viol_tol", NLP_FEASIBLE},
                   {"bound_relax_factor", 0},
                   {"mu_init", point->warm || point->mu > 0 ? mu : 0.1},
                   {"warm_start_bound_push", 1e-3 * mu},
                   {"warm_start_bound_frac", 1e-3 * mu},
                   {"warm_start_mult_bound_push", 1e-3 * mu}};
    for (int i = 0; i < COUNT_OF(texts); i++)
        AddIpoptStrOption(problem, texts[i][0], texts[i][1]);
    for (int i = 0; i < COUNT_OF(numbers); i++)
        AddIpoptNumOption(problem, numbers[i].name, numbers[i].value);
    AddIpoptIntOption(problem, "print_level", 0);
    AddIpoptIntOption(problem, "max_iter", options->max_iterations);
    AddIpoptIntOption(problem, "acceptable_iter", 0);
    /* It refuses more equations than unknowns, unless it is told to look for those that repeat. */
    if (bridge->constraints.count >= bridge->variables.count)
        AddIpoptStrOption(problem, "dependency_detector", "mumps");
    SetIntermediateCallback(problem, after_iteration);
}

static NlpStatus translate(enum ApplicationReturnStatus status) {
    switch (status) {
    case Solve_Succeeded:
        return NLP_CONVERGED;
    case Infeasible_Problem_Detected:
        return NLP_INFEASIBLE;
    case Maximum_Iterations_Exceeded:
        return NLP_ITERATION_LIMIT;
    case Diverging_Iterates:
        return NLP_UNBOUNDED;
    case Invalid_Number_Detected:
        return NLP_UNDEFINED;
    default:
        return NLP_STALLED;
    }
}

static NlpStatus run(Arena *arena, Bridge *bridge) {
    const Nlp *nlp = bridge->nlp;
    NlpPoint *point = bridge->point;
    const int n = bridge->variables.count, m = bridge->constraints.count;
    double *x = NEW(arena, double, n), *lower = NEW(arena, double, n), *upper = NEW(arena, double, n);
    double *below = NEW(arena, double, n), *above = NEW(arena, double, n);
    double *zeros = NEW(arena, double, m), *multipliers = NEW(arena, double, m);
    export(bridge->variables, nlp->lower, 0, lower);
    export(bridge->variables, nlp->upper, 0, upper);
    export(bridge->variables, point->w, 0, x);
    export(bridge->variables, point->lower_dual, point->cost_scale, below);
    export(bridge->variables, point->upper_dual, point->cost_scale, above);
    export(bridge->constraints, point->multipliers, point->cost_scale, multipliers);
    if (monitor_stopped(bridge->options->monitor))
        return NLP_STOPPED;

    wait_for_turn();
    enum ApplicationReturnStatus status = Invalid_Problem_Definition;
    IpoptProblem problem = CreateIpoptProblem(n, lower, upper, m, zeros, zeros, bridge->jacobian.count,
                                              bridge->hessian.count, 0, evaluate_cost, evaluate_constraints,
                                              evaluate_gradient, evaluate_jacobian, evaluate_hessian);
    if (problem) {
        set_options(problem, bridge);
        status = IpoptSolve(problem, x, NULL, NULL, multipliers, below, above, bridge);
        FreeIpoptProblem(problem);
    }
    end_turn();
    if (status == Insufficient_Memory)
        arena_raise(arena, ERROR_RESOURCE, "out of memory");

    move_to(bridge, x, true, 0, 1);
    import(bridge->variables, below, point->cost_scale, point->lower_dual);
    import(bridge->variables, above, point->cost_scale, point->upper_dual);
    import(bridge->constraints, multipliers, point->cost_scale, point->multipliers);
    return translate(status);
}

/* Ipopt allocates for itself, so as much is set aside in the arena, and never touched. Its factors fill in as
 * the states reach one another, until each stage is dense. */
static void set_memory_aside(Arena *arena, const Bridge *bridge) {
    const Program *program = bridge->nlp->program;
    const double unknowns = (double)bridge->variables.count + bridge->constraints.count,
                 entries = (double)bridge->jacobian.count + bridge->hessian.count;
    const double fill = program->states * lesser(entries, DENSE_FILL * program->states * program->stages);
    arena_reserve(arena, (size_t)(UNKNOWN_BYTES * unknowns + ENTRY_BYTES * entries + FILL_BYTES * fill), 1);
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
    set_memory_aside(arena, &bridge);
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
