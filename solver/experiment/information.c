#include "experiment/information.h"

#include <cblas.h>

#include "compile/compile.h"
#include "data/moments.h"
#include "model/trajectory.h"
#include "posterior/draws.h"
#include "simulation/run.h"
#include "simulation/simulate.h"
#include "simulation/wiring.h"

/* Of a state's range, for a model that does not say how noisy its sensors are. */
static const double ASSUMED_NOISE = 0.01;
static const SimulationEffort EFFORT = {.tolerance = 1e-8, .most_work = INFINITY};

/* Settings that the request gave stay as they are. */
static bool take_draw(Arena *arena, const Model *draw, Scenario *scenario) {
    const System *given = scenario->system;
    const System *system = draw->function_count > 0 || draw->network.output_count > 0
                               ? system_with_model(arena, given, draw, &(Error){0})
                               : given;
    if (!system)
        return false;
    const double *usual = model_settings(arena, scenario->model, given);
    Signal *settings = scenario_create(arena, system, model_settings(arena, draw, system)).settings;
    for (int i = 0; i < min_int(given->setting_count, system->setting_count); i++)
        if (scenario->settings[i].count > 1 || islessgreater(signal_at(scenario->settings[i], 0), usual[i]))
            settings[i] = scenario->settings[i];
    scenario->system = system;
    scenario->model = draw;
    scenario->settings = settings;
    return true;
}

static void set_scales(Arena *arena, const Scenario *scenario, const Trajectory *path, double cost,
                       Ensemble *ensemble) {
    const System *system = scenario->system;
    const NoiseLevels *levels = &scenario->model->noise;
    const int n = system->spec.state_count;
    ensemble->units = RESERVE(arena, double, n + 1);
    for (int i = 0; i < n; i++)
        ensemble->units[i] = moments_range(moments_of(wiring_channel_values(system, path, i), path->nodes, 1),
                                           scenario->min[i], scenario->max[i]);
    ensemble->units[n] = cost != 0 ? fabs(cost) : 1;
    ensemble->noise = RESERVE(arena, double, wiring_channel_count(system));
    for (int i = 0; i < wiring_channel_count(system); i++) {
        const int found =
            names_find(NAMES(levels->measurement, levels->measurement_count), wiring_channel_name(system, i));
        ensemble->noise[i] =
            found >= 0 && levels->measurement[found].value > 0        ? levels->measurement[found].value
            : i < n && (found >= 0 || levels->measurement_count == 0) ? ASSUMED_NOISE * ensemble->units[i]
                                                                      : INFINITY;
    }
}

const Ensemble *ensemble_create(Arena *arena, const SimulateRequest *request, const Trajectory *path,
                                double cost, uint64_t seed) {
    const Model *draws = model_draws(arena, request->scenario.model, 1 + ENSEMBLE_DRAWS, seed, &(Error){0});
    Ensemble *ensemble = NEW(arena, Ensemble, 1);
    for (int k = 0; k <= ENSEMBLE_DRAWS; k++) {
        ensemble->runs[k] = *request;
        if (k > 0 && !take_draw(arena, &draws[k], &ensemble->runs[k].scenario))
            return NULL;
    }
    set_scales(arena, &request->scenario, path, cost, ensemble);
    return ensemble;
}

/* Writes a run's measurements over their noise, and then its outcome over its units. */
static bool respond(Arena *arena, const Ensemble *ensemble, int draw, Signal *controls,
                    const Monitor *monitor, double *response) {
    const ArenaMark mark = arena_mark(arena);
    SimulateRequest request = ensemble->runs[draw];
    const System *system = request.scenario.system;
    const int n = system->spec.state_count;
    request.controls = controls;
    simulate_fill_delays(arena, &request);
    SimulationRun run;
    const bool whole = simulation_run(arena, &request, EFFORT, monitor, &run, &(Error){0});
    if (whole) {
        const int nodes = run.trajectory.nodes;
        trajectory_add_outputs(arena, &request.scenario, run.controls, monitor, &run.trajectory);
        for (int i = 0; i < wiring_channel_count(system); i++)
            for (int k = 0; k < nodes; k++)
                *response++ =
                    given_or(wiring_channel_values(system, &run.trajectory, i)[k] / ensemble->noise[i], 0);
        for (int i = 0; i < n; i++)
            response[i] = wiring_channel_values(system, &run.trajectory, i)[nodes - 1] / ensemble->units[i];
        response[n] = run.cost / ensemble->units[n];
    }
    arena_rewind(arena, mark);
    return whole && !monitor_stopped(monitor);
}

bool ensemble_predict(Arena *arena, const Ensemble *ensemble, Signal *controls, const Monitor *monitor,
                      RunInformation *expected) {
    const Scenario *scenario = &ensemble->runs->scenario;
    const int measured = wiring_channel_count(scenario->system) * (scenario->steps + 1);
    const int outcomes = scenario->system->spec.state_count + 1;
    *expected = (RunInformation){matrix_create(arena, ENSEMBLE_DRAWS, ENSEMBLE_DRAWS),
                                 matrix_create(arena, outcomes, ENSEMBLE_DRAWS)};
    const ArenaMark mark = arena_mark(arena);
    const DenseMatrix responses = matrix_create(arena, 1 + ENSEMBLE_DRAWS, measured + outcomes);
    bool finite = true;
    for (int k = 0; finite && k <= ENSEMBLE_DRAWS; k++)
        finite = respond(arena, ensemble, k, controls, monitor, matrix_row(responses, k));
    for (int k = 0; finite && k < ENSEMBLE_DRAWS; k++) {
        double *slope = matrix_row(responses, 1 + k);
        for (int i = 0; i < responses.columns; i++)
            slope[i] = (slope[i] - responses.at[i]) / sqrt(ENSEMBLE_DRAWS);
        for (int i = 0; i < outcomes; i++)
            matrix_row(expected->outcome, i)[k] = slope[measured + i];
        for (int j = 0; j <= k; j++)
            matrix_row(expected->information, k)[j] = matrix_row(expected->information, j)[k] =
                cblas_ddot(measured, slope, 1, matrix_row(responses, 1 + j), 1);
        finite = isfinite(cblas_dnrm2(responses.columns, slope, 1));
    }
    arena_rewind(arena, mark);
    return finite;
}

double posterior_variance(Arena *arena, DenseMatrix precision, DenseMatrix goal) {
    const ArenaMark mark = arena_mark(arena);
    DenseMatrix product = goal;
    double trace = matrix_solve(arena, precision, &product) ? 0 : INFINITY;
    for (int i = 0; i < goal.rows; i++)
        trace += matrix_row(product, i)[i];
    arena_rewind(arena, mark);
    return trace;
}
