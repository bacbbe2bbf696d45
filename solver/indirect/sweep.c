/* The forward-backward sweep, and successive approximations.
 *
 * Both run the states forwards and the costates backwards, and then improve the Hamiltonian at every step on
 * its own. The sweep minimises it; successive approximations move down its gradient. Either overshoots,
 * because the states and costates respond. So a proximal term holds the controls back, with the weight that
 * the last change showed that response to have (the rule of Barzilai and Borwein), and a line search between
 * the old and the new controls lowers the cost. The sweep also adds a quasi-Newton correction. */
#include "base/numbers.h"
#include "indirect/augmented.h"
#include "indirect/hamiltonian.h"
#include "indirect/indirect.h"
#include "nlp/scaling.h"
#include "optimize/lbfgs.h"
#include "transcribe/adjoint.h"
#include "transcribe/probe.h"

/* The memory and Armijo constant of Raydan's (1997) nonmonotone line search for that rule. */
enum { MEMORY = 10, MOST_BACKTRACKS = 30 };
static const double ARMIJO = 1e-4;
static const double FEASIBLE = 5e-7;       /* of a limit's scale: just within what a plan's check allows */
static const double INNER_ACCURACY = 0.01; /* of the effect of updating the estimates: a gap that will do */
/* Of the cost's scale: a negligible cost and proximal weight, and a cost that is taken to be unbounded. */
static const double COST_NOISE = 1e-6, LEAST_PROXIMAL = 1e-12, RUNAWAY = 1e12;

typedef struct {
    const IndirectProblem *problem;
    const Program *program;
    Probe step;
    AugmentedLagrangian augmented;
    Hamiltonian *hamiltonian; /* these two are NULL for successive approximations */
    Lbfgs *lbfgs;
    int first, end; /* of the controls, in a vector of variables */
    double proximal;
    AugmentedMerit merit;
    double recent[MEMORY]; /* merits; a step must improve on the worst of the first `remembered` */
    int remembered;
    /* Vectors of variables. The Hamiltonian looks at `proposal`. */
    double *w, *proposal, *trial, *gradient;
    double *rest;    /* of the gradient, what L-BFGS leaves to the Hamiltonian */
    double **slopes; /* the rows of controls in `rest` */
} Sweep;

static Sweep create(const IndirectProblem *problem) {
    Arena *arena = problem->arena;
    const Program *program = problem->shooting->program;
    Sweep sweep = {.problem = problem,
                   .program = program,
                   .step = probe_create(arena, problem->shooting, problem->shooting->step),
                   .augmented = augmented_create(arena, problem->nlp, problem->point),
                   .first = program->states * program->stride,
                   .end = program->first_value,
                   .w = problem->point->w,
                   .proposal = NEW(arena, double, program->variable_count),
                   .trial = COPY(arena, double, problem->point->w, program->variable_count),
                   .gradient = NEW(arena, double, program->variable_count),
                   .rest = NEW(arena, double, program->variable_count),
                   .slopes = NEW(arena, double *, program->controls)};
    rows_list(sweep.slopes, sweep.rest + sweep.first, program->controls, (size_t)program->stride);
    return sweep;
}

static AugmentedMerit evaluate(const Sweep *sweep, const double *w) {
    return augmented_evaluate(&sweep->augmented, w, sweep->problem->point->multipliers);
}

static void sweep_backwards(Sweep *sweep) {
    const IndirectProblem *problem = sweep->problem;
    double *multipliers = problem->point->multipliers, *constraints = sweep->augmented.constraints;
    row_copy(sweep->gradient, adjoint_solve(problem->nlp, sweep->w, multipliers, constraints), sweep->end);
}

/* For a new merit function. */
static void restart(Sweep *sweep) {
    sweep->merit = evaluate(sweep, sweep->w);
    row_fill(sweep->recent, MEMORY, sweep->merit.merit);
    sweep_backwards(sweep);
}

/* Where a control goes down its gradient against a proximal term. Spare lanes have no gradient, and stay. */
static double descend(const Sweep *sweep, int i, double proximal) {
    const Program *program = sweep->program;
    if (sweep->gradient[i] == 0)
        return sweep->w[i];
    return clamp(sweep->w[i] - sweep->gradient[i] * square(program->scale[i]) / proximal, program->lower[i],
                 program->upper[i]);
}

/* What the cost could still fall by, if it curved as a cost of this magnitude usually does. */
static double gap(const Sweep *sweep, double magnitude) {
    double total = 0;
    for (int i = sweep->first; i < sweep->end; i++)
        total += sweep->gradient[i] * (sweep->w[i] - descend(sweep, i, magnitude / sweep->program->stages));
    return total;
}

static void minimize_hamiltonians(const Sweep *sweep) {
    const int first = sweep->first;
    lbfgs_reduce(sweep->lbfgs, sweep->w + first, sweep->gradient + first, sweep->rest + first);
    hamiltonian_minimize(sweep->hamiltonian, sweep->proximal, sweep->slopes);
    lbfgs_complete(sweep->lbfgs, sweep->w + first, sweep->proposal + first);
}

/* Returns the merit's slope towards the proposal. */
static double propose(const Sweep *sweep) {
    row_copy(sweep->proposal, sweep->w, sweep->end);
    if (sweep->hamiltonian)
        minimize_hamiltonians(sweep);
    else
        for (int i = sweep->first; i < sweep->end; i++)
            sweep->proposal[i] = descend(sweep, i, sweep->proximal);
    double slope = 0;
    for (int i = sweep->first; i < sweep->end; i++)
        slope += sweep->gradient[i] * (sweep->proposal[i] - sweep->w[i]);
    return slope;
}

/* Leaves in `trial` a run part of the way to the proposal. False if none is better. */
static bool search_line(Sweep *sweep, double slope) {
    double worst = -INFINITY, fraction = 1;
    for (int i = 0; i < sweep->remembered; i++)
        worst = greater(worst, sweep->recent[i]);
    for (int tries = 0; slope < 0 && tries < MOST_BACKTRACKS; tries++) {
        for (int i = sweep->first; i < sweep->end; i++)
            sweep->trial[i] = sweep->proposal[i] + (1 - fraction) * (sweep->w[i] - sweep->proposal[i]);
        probe_run(&sweep->step, NULL, NULL, sweep->trial);
        const AugmentedMerit merit = evaluate(sweep, sweep->trial);
        if (merit.merit < worst + ARMIJO * fraction * slope && isfinite(merit.merit)) {
            sweep->merit = merit;
            return true;
        }
        const double curvature = merit.merit - sweep->merit.merit - fraction * slope;
        fraction *= clamp(given_or(-fraction * slope / (2 * curvature), 0), 0.1, 0.5);
    }
    return false;
}

/* How much the slope along the step to the trial rises if the states and costates stay as they are. */
static double predicted_rise(const Sweep *sweep) {
    const Program *program = sweep->program;
    row_copy(sweep->proposal + sweep->first, sweep->trial + sweep->first, sweep->end - sweep->first);
    Rows slopes = hamiltonian_slopes(sweep->hamiltonian);
    double rise = 0;
    for (int i = 0; i < program->controls; i++)
        for (int k = 0, at = sweep->first + i * program->stride; k < program->stages; k++, at++)
            rise += (sweep->trial[at] - sweep->w[at]) * (slopes[i][k] - sweep->rest[at]);
    return rise;
}

/* Moves to the trial, and sets the proximal weight by how much more the slope rose than was predicted. */
static void accept(Sweep *sweep) {
    const int first = sweep->first;
    double excess = sweep->hamiltonian ? -predicted_rise(sweep) : 0, length = 0;
    double *step = sweep->proposal, *before = sweep->rest;
    for (int i = first; i < sweep->end; i++)
        step[i] = sweep->trial[i] - sweep->w[i];
    row_copy(before, sweep->gradient, sweep->end);
    row_copy(sweep->w, sweep->trial, sweep->end);
    sweep_backwards(sweep);
    if (sweep->lbfgs)
        lbfgs_add(sweep->lbfgs, step + first, before + first, sweep->gradient + first);
    for (int i = first; i < sweep->end; i++) {
        excess += step[i] * (sweep->gradient[i] - before[i]);
        length += square(step[i] / sweep->program->scale[i]);
    }
    sweep->proximal = greater(excess > 0 ? excess / length : sweep->proximal / 10,
                              LEAST_PROXIMAL * sweep->problem->point->cost_scale);
}

static NlpStatus iterate(Sweep *sweep, int *iterations) {
    const NlpOptions *options = &sweep->problem->options;
    const double usual = sweep->problem->point->cost_scale * sweep->program->stages;
    double first_gap = 0;
    for (bool stuck = false;; ++*iterations) {
        /* No larger than the cost's slopes suggested, or a constant in it would loosen the tolerance. */
        const double magnitude = clamp(sweep->problem->nlp->cost_magnitude, COST_NOISE * usual, usual);
        const double left = gap(sweep, magnitude), wanted = options->tolerance * magnitude;
        const bool feasible = sweep->merit.miss <= FEASIBLE;
        if (!isfinite(left + sweep->merit.merit))
            return NLP_UNDEFINED;
        if (sweep->merit.merit < -RUNAWAY * usual)
            return NLP_UNBOUNDED;
        /* Far enough beyond its scales, any slope looks flat. */
        if (feasible && (left <= wanted || stuck) && scaling_travel(sweep->problem->nlp, sweep->w) > 10) {
            if (scaling_grow(sweep->problem->nlp, sweep->w) > NLP_ENDLESS)
                return NLP_UNBOUNDED;
            stuck = false;
            continue;
        }
        if (feasible && (left <= wanted || stuck))
            return left <= sqrt(wanted * magnitude) ? NLP_APPROXIMATE : NLP_STALLED;
        if (monitor_stopped(options->monitor))
            return NLP_STOPPED;
        if (*iterations >= options->max_iterations)
            return NLP_ITERATION_LIMIT;
        first_gap = greater(first_gap, left);
        const double done = clamp(given_or(log(first_gap / left) / log(first_gap / wanted), 0), 0, 1);
        monitor_report(options->monitor, (Progress){"sweeping", done, *iterations, sweep->merit.cost});

        if (!feasible && (stuck || left <= INNER_ACCURACY * sweep->merit.pending)) {
            if (!augmented_update(&sweep->augmented, sweep->problem->point->multipliers, sweep->merit))
                return NLP_INFEASIBLE;
            restart(sweep);
        }
        const bool moved = search_line(sweep, propose(sweep));
        stuck = !moved && !(sweep->lbfgs && lbfgs_forget(sweep->lbfgs));
        if (moved)
            accept(sweep);
        else
            restart(sweep);
        sweep->recent[*iterations % sweep->remembered] = sweep->merit.merit;
    }
}

static NlpOutcome run(Sweep *sweep) {
    NlpOutcome outcome = {0};
    probe_run(&sweep->step, NULL, NULL, sweep->w);
    restart(sweep);
    nlp_set_origin(sweep->problem->nlp, sweep->w);
    outcome.status = iterate(sweep, &outcome.iterations);
    outcome.cost = sweep->merit.cost;
    return outcome;
}

NlpOutcome sweep_solve(IndirectProblem *problem) {
    const Shooting *shooting = problem->shooting;
    const Program *program = shooting->program;
    Sweep sweep = create(problem);
    double **inputs = shooting_inputs(problem->arena, shooting, sweep.proposal, 0),
           **costates = NEW(problem->arena, double *, program->states);

    rows_list(costates, problem->point->multipliers, program->states, (size_t)program->stride);
    sweep.hamiltonian =
        hamiltonian_create(problem->arena, shooting, shooting->step,
                           (HamiltonianPoints){inputs, costates, program->stages, .at_nodes = true});
    sweep.lbfgs = lbfgs_create(problem->arena, sweep.end - sweep.first, program->lower + sweep.first,
                               program->upper + sweep.first);
    sweep.remembered = 1;
    return run(&sweep);
}

NlpOutcome msa_solve(IndirectProblem *problem) {
    Sweep sweep = create(problem);
    sweep.proximal = problem->point->cost_scale;
    sweep.remembered = MEMORY; /* its long steps pay off only later */
    return run(&sweep);
}
