#include "experiment/trials.h"

#include <cblas.h>

#include "experiment/information.h"
#include "model/trajectory.h"
#include "network/network_weights.h"
#include "posterior/draws.h"
#include "simulation/simulate.h"

/* Perturbations deviate by the whole spread down to 4% of it. */
enum { SIZES = 4 };
static const double SIZE_RATIO = 0.35;
static const double SMOOTHING = 0.03; /* of the steps: slow enough to move the states */
/* Candidates of each size that are not taken; fewer if all would simulate more values than so many, which
 * take some seconds. A network of so many weights doubles a value's cost. */
enum { SPARE_CANDIDATES = 7, WEIGHTS_PER_VALUE = 1000 };
static const double MOST_SIMULATED = 2e7;

typedef struct {
    int size; /* from the widest */
    Random random;
    RunInformation expected;
    bool predicted, taken;
} TrialCandidate;

struct TrialSet {
    const Plan *plan;
    Scenario scenario;
    Excitation excitation;
    TrialCandidate **perturbations;
};

/* The request's scenario, on the plan's grid, and with what the plan chose. Its system's controls have the
 * scenario's bounds. */
static Scenario as_planned(Arena *arena, const PlanRequest *request, const Plan *plan) {
    Scenario scenario = request->scenario;
    System *system = COPY(arena, System, scenario.system, 1);
    system->spec.controls = COPY(arena, Variable, system->spec.controls, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) {
        system->spec.controls[i].min = scenario.min[system->first_control + i];
        system->spec.controls[i].max = scenario.max[system->first_control + i];
    }
    scenario.system = system;
    scenario.steps = plan->trajectory.nodes - 1;
    scenario.times = plan->trajectory.time;
    scenario.horizon = (Horizon){plan->horizon, plan->horizon, plan->horizon};
    scenario.initial = RESERVE(arena, double, system->spec.state_count);
    cblas_dcopy(system->spec.state_count, plan->trajectory.states, plan->trajectory.nodes, scenario.initial,
                1);
    scenario_fix_design(arena, &scenario);
    for (int i = 0; plan->parameters && i < system->spec.design_count; i++)
        if (!isnan(plan->parameters[i]))
            scenario.settings[system_design_setting(system, i)] = (Signal){&plan->parameters[i], .count = 1};
    return scenario;
}

/* A value acts until the next begins, so it keeps to the bounds at both of those times. The plan's own always
 * may stand. */
static void keep_to_varying_bounds(const Scenario *scenario, const Plan *plan, const double *times,
                                   double *controls) {
    const System *system = scenario->system;
    const int points = plan->control_points, per_step = points / scenario->steps;
    for (int at = 0; at < system->spec.control_count * points; at++) {
        const int variable = system->first_control + at / points, k = at % points;
        for (int end = 0; end < 2 && scenario_bounds_vary(scenario, variable); end++) {
            const Interval bounds = scenario_bounds(scenario, variable, k / per_step,
                                                    end ? nextafter(times[k + 1], 0) : times[k]);
            const double kept = clamp(controls[at], lesser(bounds.min, plan->controls[at]),
                                      greater(bounds.max, plan->controls[at]));
            const bool stepped = kept != controls[at] && system_variable(system, variable)->value_count > 0;
            controls[at] = stepped ? plan->controls[at] : kept;
        }
    }
}

/* Without a candidate, the plan's. */
static double *draw_controls(Arena *arena, const TrialSet *set, const TrialCandidate *candidate) {
    Excitation excitation = set->excitation;
    excitation.spread *= candidate ? pow(SIZE_RATIO, candidate->size) : 0;
    Random random = candidate ? candidate->random : (Random){0};
    double *controls =
        excitation_draw(arena, set->scenario.system, excitation, set->plan->control_points, &random);
    keep_to_varying_bounds(&set->scenario, set->plan, excitation.times, controls);
    return controls;
}

static bool predict(Arena *arena, Arena *scratch, const TrialSet *set, const Ensemble *ensemble,
                    const TrialCandidate *candidate, const Monitor *monitor, RunInformation *expected) {
    Signal *controls = control_signals(scratch, set->scenario.system, draw_controls(scratch, set, candidate),
                                       set->plan->control_points);
    const bool predicted = ensemble_predict(arena, ensemble, controls, monitor, expected);
    arena_rewind(scratch, (ArenaMark){0});
    return predicted;
}

/* NULL if there is no uncertainty, or the plan cannot be simulated. */
static const Ensemble *ensemble_for(Arena *arena, const TrialSet *set, Hold hold, uint64_t seed) {
    const Plan *plan = set->plan;
    SimulateRequest request = {
        set->scenario, control_signals(arena, set->scenario.system, plan->controls, plan->control_points),
        .integrator = plan->integrator, .hold = hold, .substeps = plan->substeps};
    return model_is_uncertain(set->scenario.model) && simulate_validate(&request, &(Error){0})
               ? ensemble_create(arena, &request, &plan->trajectory, plan->cost, seed)
               : NULL;
}

static void add_matrix(DenseMatrix sum, double factor, DenseMatrix term) {
    cblas_daxpy(sum.rows * sum.columns, factor, term.at, 1, sum.at, 1);
}

/* What is to be learned: the plan's outcome, and how that changes under an average candidate. Without the
 * second, the best run would be the plan again, which cannot show that another is better. */
static DenseMatrix goal_of(Arena *arena, RunInformation own, TrialCandidate *candidates, int count) {
    const DenseMatrix goal = matrix_gram(arena, own.outcome);
    for (TrialCandidate *candidate = candidates; candidate < candidates + count; candidate++) {
        if (!candidate->predicted)
            continue;
        add_matrix(candidate->expected.outcome, -1, own.outcome);
        add_matrix(goal, 1.0 / count, matrix_gram(arena, candidate->expected.outcome));
    }
    return goal;
}

/* The free candidate of that size which leaves the least variance; or if none was foreseen, the first. */
static TrialCandidate *best_candidate(Arena *arena, TrialCandidate *candidates, int count, int size,
                                      DenseMatrix precision, DenseMatrix goal) {
    TrialCandidate *best = NULL;
    double least = INFINITY;
    for (TrialCandidate *candidate = candidates; candidate < candidates + count; candidate++) {
        if (candidate->taken || candidate->size != size)
            continue;
        double variance = INFINITY;
        if (candidate->predicted) {
            const ArenaMark mark = arena_mark(arena);
            const DenseMatrix after = matrix_part(arena, precision, 0, precision.rows, 0, precision.columns);
            add_matrix(after, 1, candidate->expected.information);
            variance = given_or(posterior_variance(arena, after, goal), INFINITY);
            arena_rewind(arena, mark);
        }
        if (!best || variance < least) {
            best = candidate;
            least = variance;
        }
    }
    return best;
}

/* For one candidate. */
static double simulated_values(const System *system, int nodes) {
    return (1.0 + ENSEMBLE_DRAWS) * nodes * trajectory_width(system);
}

static int count_spares(const TrialSet *set, int perturbations) {
    const Network *network = model_network(set->scenario.model);
    const double each = simulated_values(set->scenario.system, set->plan->trajectory.nodes) *
                        max_int(1, set->plan->substeps) *
                        (1 + (network ? network_weight_count(network) / WEIGHTS_PER_VALUE : 0));
    return clamp_to_int((MOST_SIMULATED / each - perturbations) / SIZES, 0, SPARE_CANDIDATES);
}

/* Greedily: each perturbation is chosen as if the plan and those before it had been run. */
static void choose_perturbations(Arena *arena, TrialSet *set, Hold hold, TrialRequest wanted,
                                 const Monitor *monitor) {
    const int taken = wanted.count - 1, spares = count_spares(set, taken), sizes = min_int(taken, SIZES);
    Random random = {wanted.seed};
    Arena *scratch = arena_create_child(arena);
    const Ensemble *ensemble = spares > 0 ? ensemble_for(arena, set, hold, random_bits(&random)) : NULL;
    RunInformation own;
    const bool informed = ensemble && predict(arena, scratch, set, ensemble, NULL, monitor, &own);
    const int count = taken + (informed ? spares * sizes : 0);
    TrialCandidate *candidates = NEW(arena, TrialCandidate, count);
    for (int i = 0; i < count; i++) {
        TrialCandidate *candidate = &candidates[i];
        *candidate = (TrialCandidate){(wanted.earlier + i % sizes) % SIZES, .random = {random_bits(&random)}};
        candidate->predicted =
            informed && !monitor_stopped(monitor) &&
            predict(arena, scratch, set, ensemble, candidate, monitor, &candidate->expected);
    }
    const DenseMatrix precision = matrix_identity(arena, ENSEMBLE_DRAWS);
    const DenseMatrix goal = informed ? goal_of(arena, own, candidates, count) : precision;
    if (informed)
        add_matrix(precision, 1, own.information);
    for (int i = 0; i < taken; i++) {
        TrialCandidate *best = best_candidate(arena, candidates, count, candidates[i].size, precision, goal);
        best->taken = true;
        set->perturbations[i] = best;
        if (best->predicted)
            add_matrix(precision, 1, best->expected.information);
    }
}

const TrialSet *trials_choose(Arena *arena, const PlanRequest *request, const Plan *plan, TrialRequest wanted,
                              const Monitor *monitor) {
    TrialSet *set = NEW(arena, TrialSet, 1);
    *set = (TrialSet){plan, as_planned(arena, request, plan),
                      .perturbations = NEW(arena, TrialCandidate *, wanted.count)};
    set->excitation = (Excitation){
        .strategy = STRATEGY_AROUND,
        .centre = control_signals(arena, set->scenario.system, plan->controls, plan->control_points),
        .spread = wanted.spread,
        .smoothing = lesser(MAX_SMOOTHING, SMOOTHING * plan->control_points),
        .times = excitation_times(arena, &set->scenario, request->hold)};
    if (wanted.count > 1)
        choose_perturbations(arena, set, request->hold, wanted, monitor);
    return set;
}

double *trials_controls(Arena *arena, const TrialSet *set, int trial) {
    return draw_controls(arena, set, trial > 0 ? set->perturbations[trial - 1] : NULL);
}

double trials_most_bytes(const Scenario *scenario, int steps, int count) {
    const System *system = scenario->system;
    const Network *network = model_network(scenario->model);
    const double model = system->setting_count + (network ? network_weight_count(network) : 0);
    const double responses = lesser(MOST_SIMULATED / SIZES, simulated_values(system, steps + 1));
    const double information = ENSEMBLE_DRAWS * (3.0 * ENSEMBLE_DRAWS + system->spec.state_count);
    const double numbers =
        responses + 8 * (1.0 + ENSEMBLE_DRAWS) * model + (count + SIZES * SPARE_CANDIDATES) * information;
    return count > 1 && scenario->model ? sizeof(double) * numbers : 0;
}
