#include "solvers/iterate.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/row_measures.h"
#include "interior/interior.h"
#include "nlp/extents.h"
#include "nlp/scaling.h"

/* Differentiates too. */
static void take_scales(Iterate *iterate) {
    const Nlp *nlp = iterate->nlp;
    for (int i = 0; i < nlp->variable_count; i++)
        iterate->scale[i] = nlp->lower[i] < nlp->upper[i] ? nlp->scale[i] : 0;
    iterate_differentiate(iterate);
    const double range =
        nlp->kernels->norms(nlp->cost_gradient, iterate->scale, nlp->program->first_value).sum;
    iterate->cost_range = greater(range / nlp->program->stages, iterate->point->cost_scale);
    for (int i = 0; i < nlp->variable_count; i++)
        iterate->unit[i] = iterate->cost_range / square(nlp->scale[i]);
}

static void start_cold(Iterate *iterate) {
    Nlp *nlp = iterate->nlp;
    const double mu = iterate->point->mu;
    row_clear(iterate->multipliers, nlp->constraint_count);
    nlp_start_inside(nlp, iterate->w, mu > 0 ? lesser(mu, NLP_BOUND_PUSH) : NLP_BOUND_PUSH,
                     iterate->constraints);
    /* The elastic variables take up what their constraints miss by. */
    nlp_evaluate(nlp, iterate->w, iterate->constraints);
    for (const SlackGroup *group = nlp->slacks + 1; group < nlp->slacks + nlp->slack_count; group++)
        for (int i = 0; i < group->count; i++)
            iterate->w[group->variable + i] =
                clamp(-group->sign * iterate->constraints[group->constraint + i], 0,
                      nlp->upper[group->variable + i]);
}

Iterate iterate_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    const int n = nlp->variable_count, m = nlp->constraint_count;
    Iterate iterate = {.nlp = nlp,
                       .options = options,
                       .point = point,
                       .scale = RESERVE(arena, double, n),
                       .unit = RESERVE(arena, double, n),
                       .w = point->w,
                       .multipliers = point->multipliers,
                       .constraints = NEW(arena, double, m),
                       .trial = NEW(arena, double, n),
                       .trial_multipliers = NEW(arena, double, m),
                       .trial_constraints = NEW(arena, double, m)};
    if (point->warm)
        nlp_clamp(nlp, iterate.w);
    else
        start_cold(&iterate);
    nlp_set_origin(nlp, iterate.w);
    take_scales(&iterate);
    return iterate;
}

double iterate_room(const Iterate *iterate, int variable) {
    const Nlp *nlp = iterate->nlp;
    const double bound = nlp->lagrangian_gradient[variable] > 0 ? nlp->lower[variable] : nlp->upper[variable];
    return fabs(iterate->w[variable] - bound) / nlp->scale[variable];
}

double iterate_bound_dual(const Iterate *iterate, int variable) {
    const bool active = iterate->scale[variable] > 0 && iterate_room(iterate, variable) <= NLP_FEASIBLE;
    return active ? -iterate->nlp->lagrangian_gradient[variable] : 0;
}

/* A slope towards a bound is that bound's multiplier, and counts only as their product with the distance. */
static double measure_stationarity(const Iterate *iterate) {
    const Nlp *nlp = iterate->nlp;
    double worst = 0, undefined = 0;
    for (int i = 0; i < nlp->variable_count; i++) {
        const double slope =
            iterate->scale[i] > 0 ? fabs(nlp->lagrangian_gradient[i]) * iterate->scale[i] : 0;
        worst = greater(slope * lesser(iterate_room(iterate, i), 1), worst);
        undefined += 0 * slope;
    }
    const double mean =
        nlp->kernels->norms(iterate->multipliers, nlp->constraint_scale, nlp->constraint_count).sum /
        nlp->constraint_count;
    worst = greater(worst - scaling_slope_rounding(nlp), 0);
    return worst / greater(mean / NLP_LARGE_MULTIPLIER, iterate->point->cost_scale) + undefined;
}

static bool is_defined(const Iterate *iterate) {
    return isfinite(iterate->cost + iterate->violation + iterate->stationarity);
}

bool iterate_differentiate(Iterate *iterate) {
    Nlp *nlp = iterate->nlp;
    iterate->cost = nlp_differentiate(nlp, iterate->w, 1, iterate->multipliers, iterate->constraints);
    const Norms violation =
        nlp->kernels->norms(iterate->constraints, nlp->inverse_constraint_scale, nlp->constraint_count);
    iterate->violation = isnan(violation.sum) ? NAN : violation.max;
    iterate->stationarity = measure_stationarity(iterate);
    return is_defined(iterate);
}

double iterate_try(Iterate *iterate) {
    nlp_clamp(iterate->nlp, iterate->trial);
    return nlp_evaluate(iterate->nlp, iterate->trial, iterate->trial_constraints);
}

static bool exchange_with_trial(Iterate *iterate) {
    cblas_dswap(iterate->nlp->variable_count, iterate->w, 1, iterate->trial, 1);
    cblas_dswap(iterate->nlp->constraint_count, iterate->multipliers, 1, iterate->trial_multipliers, 1);
    return iterate_differentiate(iterate);
}

bool iterate_accept(Iterate *iterate) {
    const bool defined = exchange_with_trial(iterate);
    if (!defined)
        exchange_with_trial(iterate);
    return defined;
}

double iterate_norm(const Iterate *iterate, const double *step) {
    double most = 0;
    VECTORIZE(reduction(max : most))
    for (int i = 0; i < iterate->nlp->variable_count; i++)
        most = greater(iterate->scale[i] > 0 ? fabs(step[i]) / iterate->scale[i] : 0, most);
    return most;
}

/* Enlarges the scales if the point has outgrown them. False if it does so without end. */
static bool keep_scales(Iterate *iterate) {
    if (iterate->nlp->elasticity.weight > 0 || scaling_travel(iterate->nlp, iterate->w) <= NLP_OUTGROWN)
        return true;
    const double growth = scaling_grow(iterate->nlp, iterate->w);
    take_scales(iterate);
    return growth <= NLP_ENDLESS;
}

/* Tiny defects of one sign add up over the stages. This is how much they lower the cost, to first order. */
static double saving(const Iterate *iterate) {
    return cblas_ddot(iterate->nlp->constraint_count, iterate->multipliers, 1, iterate->constraints, 1);
}

static double cost_allowance(const Iterate *iterate, double tolerance) {
    return greater(tolerance, NLP_FEASIBLE) * iterate->cost_range * iterate->nlp->program->stages;
}

bool iterate_is_within(const Iterate *iterate, double tolerance) {
    return iterate->stationarity <= tolerance && iterate->violation <= lesser(tolerance, NLP_FEASIBLE) &&
           fabs(saving(iterate)) <= cost_allowance(iterate, tolerance);
}

bool iterate_continues(Iterate *iterate, NlpStatus *status) {
    const NlpOptions *options = iterate->options;
    if (monitor_stopped(options->monitor)) {
        *status = NLP_STOPPED;
    } else if (!is_defined(iterate)) {
        *status = NLP_UNDEFINED;
    } else if (iterate_is_within(iterate, options->tolerance)) {
        *status = NLP_CONVERGED;
    } else if (iterate->iterations >= options->max_iterations) {
        *status = NLP_ITERATION_LIMIT;
    } else if (!keep_scales(iterate)) {
        *status = iterate->violation <= NOISE_FRACTION ? NLP_UNBOUNDED : NLP_STALLED;
    } else {
        const double done = log(greater(iterate->stationarity, iterate->violation)) / log(options->tolerance);
        monitor_report(options->monitor,
                       (Progress){"solving", clamp(done, 0, 1), iterate->iterations++, iterate->cost});
        return true;
    }
    return false;
}

/* A state or control can be at rest throughout, and then what the iterations left there is noise.
 * Later scales must not be taken from that, so it goes, unless that costs or breaks anything. */
static void clear_noise(Iterate *iterate) {
    const Nlp *nlp = iterate->nlp;
    const Program *program = nlp->program;
    bool cleared = false;
    row_copy(iterate->trial, iterate->w, nlp->variable_count);
    row_copy(iterate->trial_multipliers, iterate->multipliers, nlp->constraint_count);
    for (int i = 0; i < program->states + program->controls; i++) {
        double *row = program_row(program, iterate->trial, i);
        const int nodes = program_row_nodes(program, i);
        const double span = row_span(row, nodes);
        const double scale = greater(*program_row(program, nlp->scale, i), program->first_scales[i]);
        const double level = fabs(row[0]) <= NOISE_FRACTION * scale ? 0 : row[0];
        if (span <= NOISE_FRACTION * scale && (span > 0 || level != row[0])) {
            row_fill(row, nodes, level);
            cleared = true;
        }
    }
    if (!cleared)
        return;
    const double most = iterate->cost + saving(iterate) + cost_allowance(iterate, NLP_FEASIBLE);
    nlp_clamp(nlp, iterate->trial);
    if (!exchange_with_trial(iterate) || iterate->violation > NLP_FEASIBLE ||
        iterate->cost + saving(iterate) > most)
        exchange_with_trial(iterate);
}

NlpOutcome iterate_end(Arena *arena, Iterate *iterate, NlpStatus status) {
    Nlp *nlp = iterate->nlp;
    NlpPoint *point = iterate->point;
    if (nlp_is_solved(status))
        clear_noise(iterate);
    for (int i = 0; i < nlp->variable_count; i++) {
        const bool bounded = iterate->scale[i] > 0 && iterate_room(iterate, i) < 1;
        const double slope = bounded ? nlp->lagrangian_gradient[i] : 0;
        point->lower_dual[i] = greater(slope, 0);
        point->upper_dual[i] = greater(-slope, 0);
    }
    /* The saddle test works on a barrier, and with this it first steps off the bounds. */
    point->mu = iterate->options->tolerance / 10;
    if (status == NLP_CONVERGED && interior_is_saddle(arena, nlp, iterate->options, point))
        status = NLP_SADDLE;
    if (status == NLP_STALLED && monitor_stopped(iterate->options->monitor))
        status = NLP_STOPPED;
    return (NlpOutcome){status, iterate->iterations, iterate->cost, iterate->violation, false, 0};
}
