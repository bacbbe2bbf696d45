/* The recursion cannot fix a state, so an active bound enters by an augmented Lagrangian: its multiplier is
 * estimate + weight * overshoot, and it is dropped when that changes sign. Once the set has settled, the
 * multipliers become the next estimates, until no overshoot is left.
 *
 * Changing many bounds at once is quick but can cycle. After a few such full moves, each therefore stops
 * where the augmented Lagrangian is least, as in Hermans, Themelis and Patrinos's QPALM. */
#include "solvers/active_set.h"

#include "base/numbers.h"

/* Scaled. A higher weight needs fewer updates of the estimates, and loses more digits in the recursion. */
static const double FIRST_WEIGHT = 1e5, MOST_WEIGHT = 1e11;
/* The first is Ipopt's. The least is there because a slack between its bounds has no other curvature. */
static const double LEAST_DAMPING = 1e-8, FIRST_DAMPING = 1e-4, MOST_DAMPING = 1e12;
/* The first trades speed against cycling; the others only bound the work. */
enum { FULL_MOVES = 4, MOST_MOVES = 300, MOST_UPDATES = 8, BISECTIONS = 50 };

ActiveSet active_set_create(Arena *arena, const Iterate *iterate, Newton *newton) {
    const int n = iterate->nlp->variable_count, m = iterate->nlp->constraint_count;
    return (ActiveSet){.iterate = iterate,
                       .newton = newton,
                       .damping = LEAST_DAMPING,
                       .step = NEW(arena, double, n),
                       .multiplier_step = NEW(arena, double, m),
                       .change = NEW(arena, double, m),
                       .estimate = NEW(arena, double, n),
                       .dual = NEW(arena, double, n),
                       .side = NEW(arena, signed char, n),
                       .crossing = RESERVE(arena, int, n),
                       .curvature = NEW(arena, double, n),
                       .residual = NEW(arena, double, n),
                       .next_step = NEW(arena, double, n),
                       .next_multiplier_step = NEW(arena, double, m),
                       .next_dual = NEW(arena, double, n)};
}

/* The multiplier of one of a variable's bounds after this step, were it active. */
static double bound_dual(const ActiveSet *set, int i, int side, double step) {
    const Iterate *iterate = set->iterate;
    const double bound = side < 0 ? iterate->nlp->lower[i] : iterate->nlp->upper[i];
    return set->estimate[i] + set->weight * iterate->unit[i] * (step - (bound - iterate->w[i]));
}

/* That of the bound which is then active, or 0. */
static double active_dual(const ActiveSet *set, int i, double step) {
    return set->iterate->scale[i] > 0
               ? lesser(bound_dual(set, i, -1, step), 0) + greater(bound_dual(set, i, 1, step), 0)
               : 0;
}

static signed char side_after(const ActiveSet *set, int i, double step) {
    const double dual = active_dual(set, i, step);
    return (signed char)((dual > 0) - (dual < 0));
}

/* Whether the set has changed. */
static bool choose_sides(ActiveSet *set) {
    bool changed = false;
    for (int i = 0; i < set->iterate->nlp->variable_count; i++) {
        const signed char side = side_after(set, i, set->step[i]);
        changed |= side != set->side[i];
        set->side[i] = side;
    }
    return changed;
}

/* Finds the next step, for the present set. False unless that problem is convex. */
static bool solve_equalities(ActiveSet *set, const double *constraints, double regularisation) {
    const Iterate *iterate = set->iterate;
    const Nlp *nlp = iterate->nlp;
    for (int i = 0; i < nlp->variable_count; i++) {
        const bool free = iterate->scale[i] > 0, active = set->side[i] != 0;
        set->curvature[i] = free ? (set->damping + active * set->weight) * iterate->unit[i] : FIXED_CURVATURE;
        set->residual[i] =
            free ? nlp->lagrangian_gradient[i] + (active ? bound_dual(set, i, set->side[i], 0) : 0) : 0;
    }
    if (!newton_factor(set->newton, set->curvature, regularisation / iterate->cost_range))
        return false;
    newton_solve(set->newton, set->residual, constraints, set->next_step, set->next_multiplier_step);
    for (int i = 0; i < nlp->variable_count; i++)
        set->next_dual[i] = set->side[i] ? bound_dual(set, i, set->side[i], set->next_step[i]) : 0;
    return true;
}

/* A variable's part in the slope of the augmented Lagrangian, a fraction of the way to the next step.
 * At both ends `dual` balances the cost's gradient, and so between them too: no Hessian is needed. */
static double slope_at(const ActiveSet *set, int i, double fraction) {
    const double change = set->next_step[i] - set->step[i];
    const double balance = set->dual[i] + fraction * (set->next_dual[i] - set->dual[i]);
    return change * (active_dual(set, i, set->step[i] + fraction * change) - balance);
}

/* Errs on the far side, so that the bound which stopped the move joins the set. */
static double best_fraction(const ActiveSet *set) {
    int crossings = 0;
    double others = 0; /* the slope of the other variables, which falls evenly to zero */
    for (int i = 0; i < set->iterate->nlp->variable_count; i++)
        if (side_after(set, i, set->next_step[i]) != set->side[i])
            set->crossing[crossings++] = i;
        else
            others += slope_at(set, i, 0);
    double low = 0, high = 1;
    for (int round = 0; round < BISECTIONS && high - low > 1e-3 * lesser(high, 1 - low); round++) {
        const double middle = (low + high) / 2;
        double slope = (1 - middle) * others;
        for (int j = 0; j < crossings; j++)
            slope += slope_at(set, set->crossing[j], middle);
        if (slope > 0)
            high = middle;
        else
            low = middle;
    }
    return high;
}

static void blend(double *values, const double *next, double fraction, int count) {
    for (int i = 0; i < count; i++)
        values[i] = fraction == 1 ? next[i] : values[i] + fraction * (next[i] - values[i]);
}

static void move(ActiveSet *set, double fraction) {
    const Nlp *nlp = set->iterate->nlp;
    blend(set->step, set->next_step, fraction, nlp->variable_count);
    blend(set->dual, set->next_dual, fraction, nlp->variable_count);
    blend(set->multiplier_step, set->next_multiplier_step, fraction, nlp->constraint_count);
}

/* Writes the nearest step that keeps within the bounds, and holds the active variables on theirs. Returns the
 * most that it had to change. */
static double confine(const ActiveSet *set, double *confined) {
    const Iterate *iterate = set->iterate;
    const Nlp *nlp = iterate->nlp;
    double most = 0;
    for (int i = 0; i < nlp->variable_count; i++) {
        const double down = nlp->lower[i] - iterate->w[i], up = nlp->upper[i] - iterate->w[i];
        const double step = set->side[i] < 0 ? down : set->side[i] > 0 ? up : clamp(set->step[i], down, up);
        most = greater(fabs(step - set->step[i]) / nlp->scale[i], most);
        confined[i] = step;
    }
    return most;
}

/* A step gains about its length squared, and the overshoot must not undo that. */
static bool overshoots(const ActiveSet *set) {
    const double length = lesser(iterate_norm(set->iterate, set->step), 1);
    return confine(set, set->next_step) > greater(1e-5 * square(length), 1e-14);
}

static bool solve_damped(ActiveSet *set, const double *constraints, double regularisation) {
    const Iterate *iterate = set->iterate;
    const int n = iterate->nlp->variable_count;
    set->weight = FIRST_WEIGHT * greater(set->damping, 1);
    for (int i = 0; i < n; i++) {
        set->estimate[i] = iterate_bound_dual(iterate, i);
        set->step[i] = 0;
    }
    choose_sides(set);
    for (int moves = 0, updates = 0; moves < MOST_MOVES; moves++) {
        if (monitor_stopped(iterate->options->monitor) || !solve_equalities(set, constraints, regularisation))
            return false;
        move(set, moves < FULL_MOVES ? 1 : best_fraction(set));
        if (choose_sides(set))
            continue;
        move(set, 1);
        if (!overshoots(set) || ++updates == MOST_UPDATES)
            break;
        row_copy(set->estimate, set->dual, n);
        set->weight = greater(lesser(100 * set->weight, MOST_WEIGHT), set->weight);
    }
    confine(set, set->step);
    return true;
}

bool active_set_damp(ActiveSet *set, double factor) {
    set->damping = greater(factor * set->damping, factor > 1 ? FIRST_DAMPING : LEAST_DAMPING);
    return set->damping <= MOST_DAMPING && !monitor_stopped(set->iterate->options->monitor);
}

bool active_set_solve(ActiveSet *set, const double *constraints, double regularisation) {
    const Nlp *nlp = set->iterate->nlp;
    while (!solve_damped(set, constraints, regularisation))
        if (!active_set_damp(set, 4))
            return false;
    row_clear(set->change, nlp->constraint_count);
    nlp_add_jacobian_product(nlp, set->step, set->change);
    return true;
}

const double *active_set_correct(ActiveSet *set, const double *constraints) {
    const int n = set->iterate->nlp->variable_count;
    row_clear(set->residual, n);
    newton_solve(set->newton, set->residual, constraints, set->next_step, set->next_multiplier_step);
    for (int i = 0; i < n; i++)
        set->next_step[i] = set->side[i] ? 0 : set->next_step[i];
    return set->next_step;
}
