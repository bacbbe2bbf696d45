/* The simulate request and its result. */
#include "simulation/simulate.h"

#include "api/design.h"
#include "api/limits.h"
#include "api/phases.h"
#include "api/scenario.h"
#include "api/task.h"
#include "api/warnings.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "phases/simulation.h"

typedef struct {
    SimulateRequest stated; /* first, so that a pointer to either is one to both */
    SimulateRequest joined; /* what is run, which differs if there are phases */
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
    TASK_FIELDS,
};

static bool decode(Reading in, const Library *library, void *decoded) {
    SimulateRequest *request = decoded;
    request->integrator = INTEGRATOR_AUTO;
    if (!read_fields(in, FIELDS(SIMULATE), request) ||
        !read_phased_scenario(in, library, &request->scenario) ||
        !read_phase_timing(in, false, &request->scenario) ||
        !read_applied(in, request->scenario.system, request->scenario.applied))
        return false;
    const Names controls = system_controls(request->scenario.system);
    request->controls = NEW(in.arena, Signal, controls.count);
    if (!read_signals(in, "controls", controls, "control", request->controls))
        return false;
    SimulateRequest *joined = &((SimulateDocument *)decoded)->joined;
    *joined = *request;
    return !request->scenario.system->phases || phases_simulate_request(in.arena, request, joined, in.error);
}

static const SimulateRequest *joined_of(const void *decoded) {
    return &((const SimulateDocument *)decoded)->joined;
}

static bool validate(Arena *arena, const void *request, Error *error) {
    (void)arena;
    return simulate_validate(joined_of(request), error);
}

static Footprint footprint(const void *request) {
    return simulate_footprint(joined_of(request));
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
    return true;
}

const TaskType SIMULATE_TASK = {"simulate", sizeof(SimulateDocument), decode, validate, footprint,
                                .run = run};
