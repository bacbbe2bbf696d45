#include "phases/simulation.h"

#include "phases/join.h"
#include "phases/series.h"
#include "phases/steps.h"

static bool check_durations(const Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    for (int i = 0; i < spec->phase_count; i++)
        if (scenario_duration(scenario, i).min < scenario_duration(scenario, i).max)
            return error_invalid(error, "phases",
                                 "the duration of '%s' is free, so a simulation must give one",
                                 spec->phases[i].name);
    return true;
}

/* As without phases, a control's series sets the steps if nothing else does. 0 if none does. */
static int steps_of_controls(const SimulateRequest *request) {
    const SystemSpec *spec = &request->scenario.system->spec;
    bool shared = false;
    for (int i = 0; i < spec->phase_count; i++)
        shared |= spec->phases[i].steps == 0 && !spec->discrete;
    for (int i = 0; shared && i < spec->control_count; i++) {
        const Signal control = request->controls[i];
        if (control.count > 1 && !control.times)
            return max_int(
                (request->hold == HOLD_ZERO ? control.count : (control.count - 1) / (int)request->hold) -
                    phases_shown_junctions(spec, request->hold),
                1);
    }
    return 0;
}

bool phases_simulate_request(Arena *arena, const SimulateRequest *stated, SimulateRequest *joined,
                             Error *error) {
    const Names names = system_controls(stated->scenario.system);
    Scenario scenario = stated->scenario;
    if (scenario.steps == 0)
        scenario.steps = steps_of_controls(stated);
    *joined = *stated;
    if (!check_durations(&scenario, error) ||
        !phases_join(arena, &scenario, stated->hold, &joined->scenario, error))
        return false;
    joined->controls = COPY(arena, Signal, stated->controls, names.count);
    for (int i = 0; i < names.count; i++)
        if (!phases_spread(arena, (PhasedGrid){&joined->scenario, stated->hold}, stated->hold,
                           names_at(names, i), &joined->controls[i], error))
            return error_in_field(error, "controls");
    return true;
}

const double *phases_read_simulation(Arena *arena, const SimulateRequest *joined, Simulation *simulation) {
    const PhasedGrid grid = {&joined->scenario, joined->hold};
    simulation->control_points =
        phases_gather(grid, grid.hold, simulation->controls, joined->scenario.system->spec.control_count);
    return phases_gather_trajectory(arena, grid, &simulation->trajectory);
}
