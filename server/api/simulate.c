/* The simulate request and its result. */
#include "simulation/simulate.h"

#include "api/bands.h"
#include "api/design.h"
#include "api/limits.h"
#include "api/phases.h"
#include "api/scenario.h"
#include "api/task.h"
#include "api/warnings.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "compile/compile.h"
#include "phases/simulation.h"

typedef struct {
    SimulateRequest stated; /* first, so that a pointer to either is one to both */
    SimulateRequest joined; /* what is run, which differs if there are phases */
    BandOptions bands;
    const cJSON *json; /* which is read again under each model that is drawn for them */
} SimulateDocument;

static const Field SIMULATE[] = {
    SCENARIO_FIELDS,
    {.name = "times"},
    {.name = "phases"},
    {.name = "controls"},
    {.name = "applied"},
    {"integrator", read_choice, AT(SimulateRequest, integrator), CHOICES(INTEGRATORS)},
    {"hold", read_choice, AT(SimulateRequest, hold), CHOICES(HOLD_NAMES)},
    {"substeps", read_int, AT(SimulateRequest, substeps), .min = 1, .max = MAX_SUBSTEPS},
    {"bands", read_band_options, AT(SimulateDocument, bands)},
    TASK_FIELDS,
};

/* What comes after the scenario. */
static bool read_run(Reading in, SimulateDocument *document) {
    SimulateRequest *request = &document->stated;
    if (!read_phase_timing(in, false, &request->scenario) ||
        !read_applied(in, request->scenario.system, request->scenario.applied))
        return false;
    const Names controls = system_controls(request->scenario.system);
    request->controls = NEW(in.arena, Signal, controls.count);
    if (!read_signals(in, "controls", controls, "control", request->controls))
        return false;
    document->joined = *request;
    return !request->scenario.system->phases ||
           phases_simulate_request(in.arena, request, &document->joined, in.error);
}

static bool decode(Reading in, const Library *library, void *decoded) {
    SimulateDocument *document = decoded;
    Scenario *scenario = &document->stated.scenario;
    document->stated.integrator = INTEGRATOR_AUTO;
    document->json = in.json;
    return read_fields(in, FIELDS(SIMULATE), document) && read_phased_scenario(in, library, scenario) &&
           read_run(in, document) && check_bands(in, document->bands, scenario->system, scenario->model);
}

static const SimulateRequest *joined_of(const void *decoded) {
    return &((const SimulateDocument *)decoded)->joined;
}

static bool validate(Arena *arena, const void *request, Error *error) {
    (void)arena;
    return simulate_validate(joined_of(request), error);
}

static Footprint footprint(const void *request) {
    const SimulateDocument *document = request;
    Footprint footprint = simulate_footprint(&document->joined);
    if (document->bands.level > 0) {
        footprint.advice = "take fewer steps, or fewer draws";
        footprint.besides +=
            bands_bytes(document->stated.scenario.model, document->bands, 1, footprint.numbers);
        footprint.numbers *= 3;
    }
    return footprint;
}

typedef struct {
    const SimulateDocument *document;
    int nodes;
    Monitor monitor;
} DrawnSimulations;

/* One that blows up is left out whole. */
static void run_draw(Arena *arena, const void *context, const Model *draw, uint64_t seed, double *cells) {
    (void)seed;
    const DrawnSimulations *all = context;
    SimulateDocument own = *all->document;
    const Reading in = {arena, own.json, .error = &(Error){0}};
    const System *system = system_with_model(arena, own.stated.scenario.system, draw, in.error);
    Simulation simulation;
    if (!system || !read_scenario_of(in, system, draw, &own.stated.scenario) || !read_run(in, &own) ||
        !simulate(arena, &own.joined, &all->monitor, &simulation, in.error))
        return;
    if (system->phases)
        phases_read_simulation(arena, &own.joined, &simulation);
    if (simulation.trajectory.nodes == all->nodes)
        band_cells(system, &simulation.trajectory, cells);
}

static bool add_bands(Arena *arena, const SimulateDocument *document, const Trajectory *trajectory,
                      const Monitor *monitor, Text *out, Error *error) {
    const Scenario *scenario = &document->stated.scenario;
    const size_t cells = band_cell_count(scenario->system, trajectory->nodes);
    double *centre = RESERVE(arena, double, cells);
    band_cells(scenario->system, trajectory, centre);
    const DrawnSimulations all = {document, trajectory->nodes, monitor_silenced(monitor)};
    Band band;
    const int diverged =
        bands_find(arena, &(BandProblem){scenario->model, document->bands, 1, cells, centre, run_draw, &all},
                   monitor, &band);
    if (monitor_stopped(monitor))
        return monitor_explain(monitor, error);
    json_begin_object(out, "bands");
    write_band(out, "model", scenario->system, band, trajectory->nodes, (Span){0, trajectory->nodes});
    json_end_object(out);
    json_integer(out, "diverged_draws", diverged);
    return true;
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const SimulateRequest *request = decoded;
    const double began = clock_seconds();
    Simulation simulation;
    if (!simulate(arena, joined_of(request), monitor, &simulation, error))
        return false;
    const double solve_ms = 1e3 * (clock_seconds() - began);
    const double *starts = request->scenario.system->phases
                               ? phases_read_simulation(arena, joined_of(request), &simulation)
                               : NULL;
    const double end = simulation.trajectory.time[simulation.trajectory.nodes - 1];
    Warnings warnings = {0};
    warn_of_scenario(arena, &request->scenario, end, &warnings);
    warn_of_guesses(arena, &request->scenario, "the simulation", &warnings);
    warn_of_unused_times(arena, request->controls, system_controls(request->scenario.system), end, &warnings);
    json_string(&outcome->result, "status", SIMULATION_STATUS_NAMES[simulation.check.status]);
    if (simulation.check.reason)
        json_string(&outcome->result, "reason", simulation.check.reason);
    write_warnings(&outcome->result, warnings);
    write_phases(&outcome->result, request->scenario.system, starts);
    write_trajectory(&outcome->result, request->scenario.system, &simulation.trajectory);
    write_series(&outcome->result, "controls", system_controls(request->scenario.system), simulation.controls,
                 simulation.control_points);
    json_number(&outcome->result, "cost", simulation.cost);
    if (simulation.fixed_steps) {
        json_begin_object(&outcome->result, "check");
        json_number(&outcome->result, "cost", simulation.check.cost);
        json_number(&outcome->result, "error", simulation.check.error);
        json_end_object(&outcome->result);
    }
    json_number(&outcome->result, "solve_ms", solve_ms);
    const SimulateDocument *document = decoded;
    return document->bands.level == 0 ||
           add_bands(arena, document, &simulation.trajectory, monitor, &outcome->result, error);
}

const TaskType SIMULATE_TASK = {"simulate", sizeof(SimulateDocument), decode, validate, footprint,
                                .run = run};
