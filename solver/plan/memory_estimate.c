#include "plan/memory_estimate.h"

#include "base/numbers.h"
#include "integer/rounding.h"
#include "model/binding.h"
#include "model/trajectory.h"
#include "rewrite/delay_lines.h"
#include "rewrite/design.h"

/* A stage has a few matrices and many vectors.  */
static const double MATRICES = 10, VECTORS = 200;
static const double HJB_BYTES = 1 << 30; /* its networks' training does not grow with the steps */

static double count_numbers(const PlanRequest *request, const Scenario *scenario) {
    const System *system = scenario->system;
    const double n = system->spec.state_count, m = system->spec.control_count, nodes = scenario->steps + 1;
    const double controls = m * hold_points(request->hold, scenario->steps);
    const double unknowns = request->sensitivities ? n + system->setting_count : 0;
    return nodes * (trajectory_width(system) - m) + controls + unknowns * (n * nodes + controls) +
           (request->costates ? n * nodes : 0) + (METHODS[request->method].linear ? m * (n + 1) * nodes : 0);
}

static const char *advise(const PlanRequest *request, bool derivatives, int segment_steps) {
    return SOLVERS[request->solver].extra_memory ? "take fewer steps, or the solver 'riccati'"
           : request->scenario.stacked > 1       ? "take fewer scenarios or steps"
           : segment_steps > 1                   ? "take fewer steps, or more segments"
           : request->substeps > 1               ? "take fewer steps or substeps, or a smaller system"
           : derivatives                         ? "take fewer steps, or do without the derivatives"
                                                 : "take fewer steps, or a smaller or sparser system";
}

Footprint plan_memory_bound(const PlanRequest *request, const Scenario *scenario, int segment_steps) {
    const System *system = scenario->system;
    const SystemSpec *spec = &system->spec;
    const bool collocated = METHODS[request->method].collocation,
               derivatives = plan_wants_derivatives(request);
    const double pieces = scenario_most_pieces(scenario) + system->delays.count,
                 substeps = pieces * max_int(request->substeps, 1);
    const int states = spec->state_count + design_most_additions(system) + delay_lines_bound_states(scenario);
    const double variables = (collocated ? 2 : 1) * (states + 1) +
                             (1 + segment_steps * max_int((int)request->hold, 1)) * spec->control_count +
                             (derivatives ? system->setting_count : 0) + values_most_weights(system);
    /* Any node of the graph may be a kink that becomes a constraint. */
    const double limits = spec->constraint_count + states + lesser(system->graph->nodes.count, 10000) / 8;
    const double stage =
        sizeof(double) * ((variables + segment_steps * limits) * (MATRICES * variables + VECTORS) +
                          segment_steps * (2 * pieces * system->symbol_count + spec->output_count));
    const double maps = binding_most_bytes(system, scenario->model, variables,
                                           INTEGRATOR_MOST_CALLS + 2 * (segment_steps + pieces - 1));
    const int plans = request->starts > 1 ? 2 : 1; /* the best so far, and the one under way */
    return (Footprint){
        .advice = advise(request, derivatives, segment_steps),
        .request = request,
        .length = scenario->steps,
        .grain = LANE_BLOCK * segment_steps,
        .most_fixed =
            plans * (maps + 2 * LANE_BLOCK * stage + (derivatives ? 2 * maps + substeps * TILE * stage : 0)) +
            (METHODS[request->method].box ? HJB_BYTES : 0) + rounding_most_bytes(system, variables),
        .most_per_length = plans * stage / segment_steps * (collocated ? substeps : 1) *
                           (1 + SOLVERS[request->solver].extra_memory),
        .numbers = count_numbers(request, scenario)};
}
