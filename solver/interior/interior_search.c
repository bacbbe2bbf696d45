/* The filter line search of the interior-point method. */
#include "interior/interior.h"

#include <float.h>

#include "base/numbers.h"

/* Waechter and Biegler's gamma_theta, gamma_phi, eta_phi, s_theta and s_phi. */
static const double VIOLATION_MARGIN = 1e-5, OBJECTIVE_MARGIN = 1e-8, ARMIJO = 1e-8;
static const double VIOLATION_POWER = 1.1, OBJECTIVE_POWER = 2.3;
static const double SHORTEST_LENGTH = 1e-10;
/* Of the way to a bound, a step goes at most this share, or 1 - mu if that is more. */
static const double BOUND_SHARE = 0.9;
/* Steps and violations this small change the merits by rounding alone. */
static const double NEGLIGIBLE = 1e-9;
enum { MOST_CORRECTIONS = 4 };

FilterEntry interior_merit(const Interior *interior, double cost, double log_sum, Norms violation) {
    return (FilterEntry){violation.sum, cost / interior->cost_scale - interior->mu * log_sum};
}

static FilterEntry present_merit(const Interior *interior) {
    return interior_merit(interior, interior->cost, interior->log_sum, interior->violation);
}

static FilterEntry with_margin(FilterEntry merit) {
    return (FilterEntry){(1 - VIOLATION_MARGIN) * merit.violation,
                         merit.objective - OBJECTIVE_MARGIN * merit.violation};
}

/* What rounding can hide in the objective. */
static double noise(const Interior *interior) {
    return 10 * DBL_EPSILON * greater(fabs(interior->cost), interior->nlp->cost_magnitude) /
           interior->cost_scale;
}

static bool improves(const Interior *interior, FilterEntry merit, FilterEntry other) {
    return merit.violation < other.violation || merit.objective <= other.objective + noise(interior);
}

bool interior_filter_accepts(const Interior *interior, FilterEntry merit) {
    if (!(merit.violation <= interior->most_violation && isfinite(merit.objective)))
        return false;
    for (int i = 0; i < interior->filter_count; i++)
        if (!improves(interior, merit, interior->filter[i]))
            return false;
    return true;
}

void interior_filter_add(Interior *interior) {
    const FilterEntry corner = with_margin(present_merit(interior));
    const int oldest = interior->filter_count == FILTER_CAPACITY; /* which makes room */
    int kept = 0;
    for (int i = oldest; i < interior->filter_count; i++)
        if (interior->filter[i].violation < corner.violation ||
            interior->filter[i].objective < corner.objective)
            interior->filter[kept++] = interior->filter[i];
    interior->filter[kept] = corner;
    interior->filter_count = kept + 1;
}

typedef struct {
    Centering target;
    FilterEntry present;
    double slope;     /* of the scaled objective along the Newton step */
    double switching; /* steps longer than this must lower the objective, rather than just one of the two */
    double length, dual_length;
    FilterEntry trial;
    double log_gain;
} Search;

/* Solves for the step that removes `constraints`, and sets the longest lengths that keep inside the bounds.
 */
static StepMeasures solve_step(Interior *interior, const double *constraints, Search *search) {
    const StepMeasures step = interior_solve_step(interior, search->target, constraints);
    const double share = greater(BOUND_SHARE, 1 - interior->mu);
    search->length = share / greater(step.primal_rate, share);
    search->dual_length = share / greater(step.dual_rate, share);
    return step;
}

static void try_length(Interior *interior, Search *search) {
    const NlpKernels *kernels = interior->kernels;
    kernels->combine(interior->trial, interior->barrier.w, search->length, interior->barrier.step,
                     interior->barrier.count);
    search->log_gain = kernels->log_gain(&interior->barrier, interior->trial);
    Norms violation;
    const double cost = interior_evaluate(interior, interior->trial, interior->trial_constraints, &violation);
    search->trial = interior_merit(interior, cost, interior->log_sum + search->log_gain, violation);
}

static bool lowers_objective(const Interior *interior, const Search *search, double length) {
    return length > search->switching && search->trial.objective - search->present.objective <=
                                             ARMIJO * length * search->slope + noise(interior);
}

/* `length` is that of the uncorrected step. */
static bool is_acceptable(const Interior *interior, const Search *search, double length) {
    if (!interior_filter_accepts(interior, search->trial))
        return false;
    if (length > search->switching && search->present.violation <= interior->small_violation)
        return lowers_objective(interior, search, length);
    return improves(interior, search->trial, with_margin(search->present));
}

void interior_move(Interior *interior, double length, double dual_length) {
    interior->length = length;
    double *previous = interior->barrier.w;
    interior->barrier.w = interior->trial;
    interior->trial = previous;
    interior->kernels->accept(&interior->barrier, dual_length, interior->mu * interior->cost_scale);
    interior->kernels->combine(interior->multipliers, interior->multipliers, length,
                               interior->multiplier_step, interior->nlp->constraint_count);
    interior_differentiate(interior);
}

static void accept(Interior *interior, const Search *search, double length) {
    if (!lowers_objective(interior, search, length))
        interior_filter_add(interior);
    interior->log_sum += search->log_gain;
    interior_move(interior, search->length, search->dual_length);
}

/* Second-order corrections, for a full step that the constraints' curvature spoilt. */
static bool correct(Interior *interior, Search search) {
    const double length = search.length;
    const double *previous = interior->constraints;
    for (int i = 0; i < MOST_CORRECTIONS; i++) {
        const double violation = search.trial.violation;
        interior->kernels->combine(interior->corrected_constraints, interior->trial_constraints,
                                   search.length, previous, interior->nlp->constraint_count);
        previous = interior->corrected_constraints;
        solve_step(interior, previous, &search);
        try_length(interior, &search);
        if (is_acceptable(interior, &search, length)) {
            accept(interior, &search, length);
            return true;
        }
        if (!(search.trial.violation <= 0.99 * violation))
            break;
    }
    return false;
}

static double shortest_length(const Interior *interior, const Search *search) {
    double length = VIOLATION_MARGIN;
    if (search->slope < 0)
        length = lesser(length, OBJECTIVE_MARGIN * search->present.violation / -search->slope);
    if (search->present.violation <= interior->small_violation)
        length = lesser(length, search->switching);
    return greater(0.05 * length, SHORTEST_LENGTH);
}

bool interior_search_line(Interior *interior, Centering target) {
    Search search = {.target = target, .present = present_merit(interior)};
    const StepMeasures step = solve_step(interior, interior->constraints, &search);
    if (!isfinite(step.slope))
        return false;
    search.slope = step.slope / interior->cost_scale;
    search.switching = search.slope < 0 ? pow(search.present.violation, VIOLATION_POWER) /
                                              pow(-search.slope, OBJECTIVE_POWER)
                                        : INFINITY;
    const bool tiny = step.length < NEGLIGIBLE && interior->violation.max < NEGLIGIBLE;
    const double shortest = shortest_length(interior, &search);
    interior->backtracks = 0;
    interior->idle_steps = step.length < 1e-14 ? interior->idle_steps + 1 : 0;
    for (; search.length >= shortest; search.length /= 2, interior->backtracks++) {
        try_length(interior, &search);
        if (is_acceptable(interior, &search, search.length) ||
            (tiny && isfinite(search.trial.objective + search.trial.violation))) {
            accept(interior, &search, search.length);
            return true;
        }
        if (target.share > 0)
            break;
        if (interior->backtracks == 0 && search.trial.violation >= search.present.violation &&
            isfinite(search.trial.violation)) {
            if (correct(interior, search))
                return true;
            solve_step(interior, interior->constraints, &search);
        }
    }
    /* Mehrotra's correction need not lead downhill, so it gets one try. */
    return target.share > 0 && interior_search_line(interior, (Centering){target.mu, 0});
}
