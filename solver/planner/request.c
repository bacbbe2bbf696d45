#include "planner/request.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "indirect/linear_quadratic.h"
#include "integer/values.h"
#include "rewrite/delayed_signals.h"

const char *const BOUNDING_NAMES[BOUNDING_COUNT] = {"projection", "reparametrisation"};
const char *const ENFORCEMENT_NAMES[ENFORCE_COUNT] = {"everywhere", "nodes"};

static const double TIGHTEST = 1e-13,
                    LOOSEST = 1e-2; /* tolerances: near rounding, and as loose as is any use */

static bool check_range(int value, int most, const char *field, Error *error) {
    return (value >= 0 && value <= most) ||
           error_invalid(error, field, "%s must be from 1 to %d", field, most);
}

static bool has_value_per_step(const Signal *signals, int count) {
    for (int i = 0; signals && i < count; i++)
        if (signals[i].count > 1 && !signals[i].times)
            return true;
    return false;
}

/* Derivatives are for a caller that needs the same shape every time. The indirect methods are approximate on
 * any grid. A move penalty counts per step, and controls with values switch at the nodes, so another grid
 * would be another problem. */
bool plan_chooses_grid(const PlanRequest *request) {
    return plan_leaves_grid_open(request) && request->segments == 0 && !plan_wants_derivatives(request) &&
           !METHODS[request->method].indirect && !system_has_move_penalty(request->scenario.system) &&
           !values_find(request->scenario.system);
}

bool plan_leaves_grid_open(const PlanRequest *request) {
    const Scenario *scenario = &request->scenario;
    const System *system = scenario->system;
    if (scenario->timeline)
        return scenario->timeline->refines;
    return scenario->steps == 0 && !scenario->times && !system->spec.discrete &&
           !has_value_per_step(scenario->settings, system->setting_count) &&
           !has_value_per_step(scenario->min_series, system->first_setting) &&
           !has_value_per_step(scenario->max_series, system->first_setting);
}

int plan_step_controls(const PlanRequest *request) {
    return max_int(1, request->scenario.system->spec.control_count * max_int(1, (int)request->hold));
}

int plan_segment_steps(const PlanRequest *request, const Scenario *scenario) {
    return METHODS[request->method].one_segment ? scenario->steps
           : request->segments > 0              ? scenario->steps / request->segments
                                                : 1;
}

static bool check_segments(const PlanRequest *request, const Scenario *scenario, Error *error) {
    if (request->segments != 0 && !METHODS[request->method].sparse)
        return error_invalid(error, "segments", "only multiple_shooting takes segments");
    if (request->segments < 0 || (request->segments > 0 && scenario->steps % request->segments != 0))
        return error_invalid(error, "segments", "the segments must divide the %d steps evenly",
                             scenario->steps);
    const int length = plan_segment_steps(request, scenario);
    const int values = length * plan_step_controls(request);
    return length == 1 || values <= MAX_SEGMENT_CONTROLS ||
           error_invalid(error, request->segments ? "segments" : "steps",
                         "one segment would have %d control values, and the limit is %d; take fewer steps, "
                         "or multiple_shooting with more segments",
                         values, MAX_SEGMENT_CONTROLS);
}

/* Combinations that make no sense. */
static bool check_transcription(const PlanRequest *request, const Scenario *scenario, Error *error) {
    const SystemSpec *spec = &scenario->system->spec;
    const bool collocated = METHODS[request->method].collocation,
               integrates = request->integrator != INTEGRATOR_AUTO && request->integrator != INTEGRATOR_RK4;
    if (INTEGRATORS[request->integrator].adaptive)
        return error_invalid(error, "integrator",
                             "'adaptive' is for simulation; a plan refines its own integration");
    if (collocated && integrates)
        return error_invalid(error, "integrator",
                             "collocation is its own integration rule, so it takes no integrator");
    if (spec->discrete && (collocated || integrates || request->substeps > 1 || request->hold != HOLD_ZERO))
        return error_invalid(
            error,
            collocated              ? "method"
            : integrates            ? "integrator"
            : request->substeps > 1 ? "substeps"
                                    : "hold",
            "a discrete system has nothing between its steps to integrate, collocate or hold a control over");
    for (int i = 0; request->hold == HOLD_QUADRATIC && i < spec->control_count; i++)
        if (spec->controls[i].max_rate > 0)
            return error_invalid(error, "hold",
                                 "a quadratic hold could exceed the max_rate of '%s' between its points",
                                 spec->controls[i].name);
    return check_segments(request, scenario, error);
}

static bool check_series(const Signal *series, Names names, int length, const char *field, Error *error) {
    for (int i = 0; i < names.count; i++)
        if (series[i].count > 1 && series[i].count != length) {
            const char *name = names_at(names, i);
            error_invalid(error, name, "'%s' has %d values; give one number, or %d as the plan will have",
                          name, series[i].count, length);
            error_in_field(error, field);
            return error_in_field(error, "loss_gradient");
        }
    return true;
}

static bool check_derivatives(const PlanRequest *request, const Scenario *scenario, Error *error) {
    const PlanSeries *loss = &request->loss_gradient;
    const System *system = scenario->system;
    if (!plan_wants_derivatives(request))
        return true;
    const char *field = request->sensitivities ? "sensitivities" : "loss_gradient";
    if (!METHODS[request->method].sparse || request->segments != 0 || !SOLVERS[request->solver].barrier)
        return error_invalid(error, field,
                             "a plan's derivatives need multiple_shooting without segments, "
                             "and the solver 'riccati' or 'ipopt'");
    const double numbers = (double)(system->spec.state_count + system->setting_count) *
                           system->first_setting * hold_points(request->hold, scenario->steps);
    if (request->sensitivities && numbers > MAX_SENSITIVITIES)
        return error_invalid(
            error, field,
            "there would be %.0f sensitivities, and the limit is %d; give a loss_gradient instead", numbers,
            MAX_SENSITIVITIES);
    return !loss->states ||
           (check_series(loss->states, system_states(system), scenario->steps + 1, "states", error) &&
            check_series(loss->controls, system_controls(system), hold_points(request->hold, scenario->steps),
                         "controls", error));
}

static bool check_values(const PlanRequest *request, const Scenario *scenario, Error *error) {
    const System *system = scenario->system;
    const Variable *control = values_find(system);
    for (int i = system->first_control; control && i < system->first_setting; i++)
        if (!values_check_bounds(system, i, (Interval){scenario->min[i], scenario->max[i]}, error))
            return false;
    const char *field = request->method != METHOD_MULTIPLE_SHOOTING ? "method"
                        : request->segments != 0                    ? "segments"
                        : request->hold != HOLD_ZERO                ? "hold"
                        : !SOLVERS[request->solver].barrier         ? "solver"
                        : request->costates                         ? "costates"
                        : request->sensitivities                    ? "sensitivities"
                        : request->loss_gradient.states             ? "loss_gradient"
                                                                    : NULL;
    return !control || !field ||
           error_invalid(
               error, field,
               "'%s' takes only its values, so the plan needs multiple_shooting with held controls and "
               "'riccati' or 'ipopt', and has no derivatives; leave '%s' out",
               control->name, field);
}

/* Under a free horizon, the times at which things arrive would move against the steps. */
static bool check_delays(const PlanRequest *request, const Scenario *scenario, Error *error) {
    const Delays *delays = &scenario->system->delays;
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++) {
        const bool chosen = delay->control != NOT_DELAYED;
        if (chosen && request->hold != HOLD_ZERO)
            return error_invalid(error, "hold",
                                 "a plan with %s holds its controls over each step; leave the hold out",
                                 delay->name);
        if (scenario_has_free_time(scenario) &&
            (chosen || (scenario->settings[delay->input].count > 1 &&
                        scenario->settings[delay->input].hold == HOLD_ZERO)))
            return error_invalid(
                error, "horizon",
                "%s jumps within the steps, which a free final time does not allow; fix the horizon",
                delay->name);
    }
    for (int i = 0; scenario->settings && i < scenario->system->spec.parameter_count; i++)
        if (scenario->settings[i].guessed && delays_use_parameter(delays, i))
            return error_invalid(
                error, "parameters",
                "'%s' sets the time of a delay(), which a plan cannot choose; give it a number",
                scenario->system->settings[i].name);
    return !scenario->settings || delayed_check_times(scenario->system, scenario->settings, error);
}

bool plan_settle(const PlanRequest *request, Scenario *scenario, Error *error) {
    *scenario = request->scenario;
    if (scenario->system->spec.phase_count > 0 && !scenario->timeline)
        return error_invalid(error, "system",
                             "controllers, imitation and exploration cannot take a system with phases");
    if (request->bounding != BOUNDING_PROJECTION && !SOLVERS[request->solver].reparametrises)
        return error_invalid(error, "bounding",
                             "only the solvers 'extragradient' and 'agda' reparametrise their bounds");
    if (request->tolerance != 0 && !(request->tolerance >= TIGHTEST && request->tolerance <= LOOSEST))
        return error_invalid(error, "tolerance", "the tolerance must be from %g to %g", TIGHTEST, LOOSEST);
    return scenario_settle(scenario, error) && check_values(request, scenario, error) &&
           check_transcription(request, scenario, error) && check_derivatives(request, scenario, error) &&
           check_delays(request, scenario, error) &&
           check_range(request->substeps, MAX_SUBSTEPS, "substeps", error) &&
           check_range(request->max_iterations, MAX_ITERATIONS, "max_iterations", error) &&
           check_range(request->starts, MAX_STARTS, "starts", error);
}

static bool has_soft_constraint(const Constraint *constraints, int count) {
    for (int i = 0; i < count; i++)
        if (constraints[i].penalty > 0)
            return true;
    return false;
}

static const char *unfit_variable(Arena *arena, const Scenario *scenario, bool constrained) {
    const SystemSpec *spec = &scenario->system->spec;
    for (int i = 0; i < spec->state_count; i++) {
        const char *name = spec->states[i].name;
        const bool aimed = !isnan(scenario->final[i]);
        if (spec->states[i].periodic && (!constrained || isnan(scenario->initial[i])))
            return arena_printf(arena, "a periodic state, which '%s' is", name);
        if (isnan(scenario->initial[i]))
            return arena_printf(arena, "a free initial value, which '%s' has", name);
        if (aimed && !constrained)
            return arena_printf(arena, "a final value, which '%s' has", name);
        if (spec->states[i].penalty > 0 || (aimed && scenario->final_penalty[i] > 0))
            return arena_printf(arena, "a soft limit, which '%s' has", name);
    }
    for (int i = 0; i < spec->control_count; i++)
        if (spec->controls[i].max_rate > 0)
            return arena_printf(arena, "a max_rate, which '%s' has", spec->controls[i].name);
        else if (spec->controls[i].move_penalty > 0)
            return arena_printf(arena, "a move_penalty, which '%s' has", spec->controls[i].name);
        else if (spec->controls[i].read_at_end)
            return arena_printf(arena, "an output at the final time on which '%s' acts directly",
                                spec->controls[i].name);
    for (int i = 0; i < spec->design_count; i++)
        if (scenario->settings[system_design_setting(scenario->system, i)].guessed)
            return arena_printf(arena, "a design parameter, which '%s' is", spec->design[i].name);
    return NULL;
}

/* What the scenario has and the method cannot take, or NULL. */
static const char *unfit_feature(Arena *arena, const Scenario *scenario, MethodType method) {
    const System *system = scenario->system;
    const SystemSpec *spec = &system->spec;
    if (spec->control_count == 0)
        return "a system without controls";
    if (spec->discrete && !method.discrete)
        return "discrete time";
    if (scenario_has_free_time(scenario))
        return "a free final time";
    if (delays_first_of_control(&system->delays))
        return arena_printf(arena, "a delayed control, such as %s",
                            delays_first_of_control(&system->delays)->name);
    for (int i = 0; method.box && i < spec->control_count; i++) /* a stored policy has one range for each */
        if (scenario_bounds_vary(scenario, system->first_control + i))
            return arena_printf(arena, "a control whose bounds change in time, which '%s' is",
                                spec->controls[i].name);
    const char *variable = unfit_variable(arena, scenario, method.constrained);
    if (variable)
        return variable;
    if (spec->constraint_count + spec->terminal_constraint_count > 0 && !method.constrained)
        return "constraints";
    if (has_soft_constraint(system->constraints, spec->constraint_count) ||
        has_soft_constraint(system->terminal_constraints, spec->terminal_constraint_count))
        return "soft constraints";
    return NULL;
}

static bool check_box(const PlanRequest *request, const Scenario *scenario, Error *error) {
    if (!request->box_min)
        return true;
    if (!METHODS[request->method].box)
        return error_invalid(error, "box", "only '%s' takes a box", METHODS[METHOD_HJB].name);
    for (int i = 0; i < scenario->system->spec.state_count; i++) {
        const double min = request->box_min[i], max = request->box_max[i], start = scenario->initial[i];
        if (min >= max || start < min || start > max) {
            error_invalid(error, scenario->system->spec.states[i].name,
                          "the box, [%g, %g], must have some width and hold the initial value, %g", min, max,
                          start);
            return error_in_field(error, "box");
        }
    }
    return true;
}

static bool check_method(Arena *arena, const PlanRequest *request, const Scenario *scenario, Error *error) {
    const char *name = METHODS[request->method].name;
    if (!check_box(request, scenario, error))
        return false;
    if (!METHODS[request->method].indirect)
        return true;
    if (METHODS[request->method].backwards && INTEGRATORS[request->integrator].implicit)
        return error_invalid(
            error, "integrator",
            "'%s' integrates backwards, which a stiff system does not allow; use an explicit integrator",
            name);
    if (request->solver != SOLVER_AUTO)
        return error_invalid(error, "solver", "'%s' is its own solver; leave the solver out", name);
    if (request->hold != HOLD_ZERO)
        return error_invalid(error, "hold", "'%s' holds each control over its step; leave the hold out",
                             name);
    if (request->starts > 1)
        return error_invalid(error, "starts", "'%s' makes one start; leave the starts out", name);
    const char *unfit = METHODS[request->method].linear ? linear_quadratic_objection(arena, scenario) : NULL;
    if (!unfit)
        unfit = unfit_feature(arena, scenario, METHODS[request->method]);
    return !unfit || error_invalid(error, "method", "'%s' cannot take %s; use '%s'", name, unfit,
                                   METHODS[METHOD_MULTIPLE_SHOOTING].name);
}

static bool check_network_inputs(const Scenario *scenario, Error *error) {
    const Network *network = model_network(scenario->model);
    for (int i = 0; network && i < network->input_count; i++)
        if (scenario->settings[names_find(system_settings(scenario->system), network->inputs[i])].guessed)
            return error_invalid(
                error, "parameters",
                "a plan cannot choose '%s', since it is an input of the network; give it a value",
                network->inputs[i]);
    return true;
}

bool plan_validate(Arena *arena, const PlanRequest *request, Error *error) {
    Scenario scenario;
    return plan_settle(request, &scenario, error) && check_network_inputs(&scenario, error) &&
           check_method(arena, request, &scenario, error);
}
