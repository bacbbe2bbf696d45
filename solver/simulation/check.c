#include "simulation/check.h"

#include "base/numbers.h"

const char *const SIMULATION_STATUS_NAMES[SIMULATION_STATUS_COUNT] = {"ok", "inaccurate", "unchecked"};

/* What a plan's errors may come to over its horizon, and a tolerance that leaves no doubt about that. */
static const double MOST_ERROR = 1e-4, CHECK_TOLERANCE = 1e-9;
/* A state counts as at least this fraction of the largest, or of 1: below it, rounding could fail it. */
static const double LEAST_SIZE = 1e-10;
/* The check may take so many times the run's own work, and a fraction of a second besides. Round choices. */
static const double WORK_RATIO = 20, FREE_WORK = 2e9;

typedef struct {
    double error;
    int state, node;
} WorstError;

static WorstError compare(int states, const SimulationRun *run, const SimulationRun *exact) {
    const size_t nodes = (size_t)run->trajectory.nodes;
    double largest = 0;
    for (int i = 0; i < states; i++)
        largest = greater(exact->peaks[i], largest);
    WorstError worst = {0};
    for (int i = 0; i < states; i++) {
        const double *given = run->trajectory.states + i * nodes,
                     *right = exact->trajectory.states + i * nodes;
        const double size = greater(exact->peaks[i], LEAST_SIZE * (largest > 0 ? lesser(largest, 1) : 1));
        for (int k = 0; k <= exact->steps_taken; k++)
            if (fabs(given[k] - right[k]) > worst.error * size)
                worst = (WorstError){fabs(given[k] - right[k]) / size, i, k};
    }
    return worst;
}

SimulationCheck simulation_check(Arena *arena, const SimulateRequest *request, const SimulationRun *run,
                                 const Monitor *monitor) {
    const SystemSpec *spec = &request->scenario.system->spec;
    SimulateRequest controlled = *request;
    controlled.integrator = INTEGRATOR_AUTO;
    const Monitor silent = monitor_silenced(monitor);
    const SimulationEffort effort = {CHECK_TOLERANCE, WORK_RATIO * run->work + FREE_WORK};
    SimulationRun exact;
    Error failure;
    const bool whole = simulation_run(arena, &controlled, effort, &silent, &exact, &failure);
    const WorstError worst = compare(spec->state_count, run, &exact);
    SimulationCheck check = {SIMULATION_INACCURATE, NULL, whole ? exact.cost : NAN, worst.error};
    const double *time = run->trajectory.time;
    const size_t at = (size_t)worst.state * run->trajectory.nodes + worst.node;
    if (exact.outcome == IVP_UNDEFINED) {
        check.reason = arena_printf(arena, "with error control, %s", failure.message);
    } else if (worst.error > MOST_ERROR) {
        check.reason = arena_printf(arena,
                                    "'%s' is %g at t = %g, where error control gives %g: take more substeps, "
                                    "or the integrator 'auto'",
                                    spec->states[worst.state].name, run->trajectory.states[at],
                                    time[worst.node], exact.trajectory.states[at]);
    } else if (!whole) {
        check.status = SIMULATION_UNCHECKED;
        check.reason = arena_printf(arena, "error control takes too long to check it past t = %g",
                                    time[exact.steps_taken]);
    } else {
        check.status = SIMULATION_OK;
    }
    return check;
}
