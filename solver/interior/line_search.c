#include "interior/line_search.h"

#include <float.h>

#include "base/numbers.h"

/* Their gamma_theta, gamma_phi, eta_phi, s_theta and s_phi, at Ipopt's defaults. */
static const double VIOLATION_MARGIN = 1e-5, OBJECTIVE_MARGIN = 1e-8, ARMIJO = 1e-8;
static const double VIOLATION_POWER = 1.1, OBJECTIVE_POWER = 2.3;
static const double SHORTEST_LENGTH = 5e-7; /* the first term of their alpha_min */
/* Their tau_min: a step goes at most this far to a bound, or 1 - mu. Theirs, 0.99, allows longer steps. */
static const double FRACTION_TO_BOUNDARY = 0.9;
/* Steps and violations this small change the filter's measures by rounding alone. */
static const double NEGLIGIBLE = 1e-9;
/* The filter alone would pay any cost for a little less violation. A step may cost this many times what its
 * model expects. From 1 to 10, the benchmarks' iterations are the same. */
static const double MOST_RISE = 3;
enum { MOST_CORRECTIONS = 4 }; /* their p_max */

FilterEntry interior_filter_entry(const Interior *interior, double cost, double log_sum, Norms violation) {
    return (FilterEntry){violation.sum, cost / interior->cost_scale - interior->mu * log_sum};
}

static FilterEntry present_entry(const Interior *interior) {
    return interior_filter_entry(interior, interior->cost, interior->log_sum, interior->violation);
}

static FilterEntry with_margin(FilterEntry entry) {
    return (FilterEntry){(1 - VIOLATION_MARGIN) * entry.violation,
                         entry.objective - OBJECTIVE_MARGIN * entry.violation};
}

/* What rounding can hide in the objective. */
static double noise(const Interior *interior) {
    return 10 * DBL_EPSILON * greater(fabs(interior->cost), interior->nlp->cost_magnitude) /
           interior->cost_scale;
}

static bool improves(const Interior *interior, FilterEntry entry, FilterEntry other) {
    return entry.violation < other.violation || entry.objective <= other.objective + noise(interior);
}

bool interior_filter_accepts(const Interior *interior, FilterEntry entry) {
    if (!(entry.violation <= interior->most_violation && isfinite(entry.objective)))
        return false;
    for (int i = 0; i < interior->filter_count; i++)
        if (!improves(interior, entry, interior->filter[i]))
            return false;
    return true;
}

void interior_filter_add(Interior *interior) {
    const FilterEntry corner = with_margin(present_entry(interior));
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
    Centering centering;
    FilterEntry present;
    double slope;     /* of the scaled objective along the Newton step */
    double switching; /* steps longer than this must lower the objective, rather than just one of the two */
    double worth;     /* the most that the step should raise the objective, by its model */
    double length, dual_length;
    FilterEntry trial;
    double log_gain;
} LineSearch;

/* Finds the step that removes `constraints`, and the longest lengths that keep inside the bounds. */
static StepMeasures solve_step(Interior *interior, const double *constraints, LineSearch *search) {
    const StepMeasures step = interior_solve_step(interior, search->centering, constraints);
    const double fraction = greater(FRACTION_TO_BOUNDARY, 1 - interior->mu);
    search->length = fraction / greater(step.primal_rate, fraction);
    search->dual_length = fraction / greater(step.dual_rate, fraction);
    return step;
}

static void try_length(Interior *interior, LineSearch *search) {
    const NlpKernels *kernels = interior->kernels;
    kernels->combine(interior->trial, interior->barrier.w, search->length, interior->barrier.step,
                     interior->barrier.count);
    search->log_gain = kernels->log_gain(&interior->barrier, interior->trial);
    Norms violation;
    const double cost = interior_evaluate(interior, interior->trial, interior->trial_constraints, &violation);
    search->trial = interior_filter_entry(interior, cost, interior->log_sum + search->log_gain, violation);
}

static bool lowers_objective(const Interior *interior, const LineSearch *search, double length) {
    return length > search->switching && search->trial.objective - search->present.objective <=
                                             ARMIJO * length * search->slope + noise(interior);
}

/* `length` is that of the uncorrected step. */
static bool is_acceptable(const Interior *interior, const LineSearch *search, double length) {
    if (!interior_filter_accepts(interior, search->trial))
        return false;
    if (length > search->switching && search->present.violation <= interior->small_violation)
        return lowers_objective(interior, search, length);
    const double rise = search->trial.objective - search->present.objective;
    return rise <= MOST_RISE * length * search->worth + noise(interior) &&
           improves(interior, search->trial, with_margin(search->present));
}

static void accept(Interior *interior, const LineSearch *search, double length) {
    if (!lowers_objective(interior, search, length))
        interior_filter_add(interior);
    interior->log_sum += search->log_gain;
    interior_move(interior, search->length, search->dual_length);
}

/* Second-order corrections, for a full step that the constraints' curvature spoilt. */
static bool try_corrections(Interior *interior, LineSearch search) {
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

/* What removing the violation costs, by the new multipliers. */
static double violation_worth(const Interior *interior) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int i = 0; i < interior->nlp->constraint_count; i++)
        sum += fabs((interior->multipliers[i] + interior->multiplier_step[i]) * interior->constraints[i]);
    return sum / interior->cost_scale;
}

bool interior_search_line(Interior *interior, Centering centering) {
    LineSearch search = {.centering = centering, .present = present_entry(interior)};
    const StepMeasures step = solve_step(interior, interior->constraints, &search);
    if (!isfinite(step.slope))
        return false;
    search.slope = step.slope / interior->cost_scale;
    search.worth = violation_worth(interior) + greater(search.slope, 0);
    search.switching = search.slope < 0 ? pow(search.present.violation, VIOLATION_POWER) /
                                              pow(-search.slope, OBJECTIVE_POWER)
                                        : INFINITY;
    const bool tiny = step.length < NEGLIGIBLE && interior->violation.max < NEGLIGIBLE;
    interior->backtracks = 0;
    interior->idle_steps = step.length < 1e-14 ? interior->idle_steps + 1 : 0;
    for (; search.length >= SHORTEST_LENGTH; search.length /= 2, interior->backtracks++) {
        try_length(interior, &search);
        if (is_acceptable(interior, &search, search.length) ||
            (tiny && isfinite(search.trial.objective + search.trial.violation))) {
            accept(interior, &search, search.length);
            return true;
        }
        if (centering.fraction > 0)
            break;
        if (interior->backtracks == 0 && search.trial.violation >= search.present.violation &&
            isfinite(search.trial.violation)) {
            if (try_corrections(interior, search))
                return true;
            solve_step(interior, interior->constraints, &search);
        }
    }
    /* Mehrotra's correction need not lead downhill, so it gets one try. */
    return centering.fraction > 0 && interior_search_line(interior, (Centering){centering.mu, 0});
}
