/* The plan request and its result. */
#include "plan/plan.h"

#include "api/derivatives.h"
#include "api/design.h"
#include "api/goal.h"
#include "api/law.h"
#include "api/limits.h"
#include "api/margins.h"
#include "api/phases.h"
#include "api/scenario.h"
#include "api/scenario_set.h"
#include "api/task.h"
#include "api/trials.h"
#include "api/warnings.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "model/trajectory.h"
#include "network/network_weights.h"
#include "phases/plan.h"
#include "phases/solve.h"
#include "plan/extrapolation.h"
#include "scenarios/plan.h"

typedef struct {
    PlanRequest plan;   /* first, so that a pointer to either is one to both */
    PlanRequest joined; /* what is solved, which differs if there are phases or scenarios */
    ScenarioSet scenarios;
    Trials trials;
} PlanDocument;

#define FINEST_ACCURACY 1e-8 /* the default tolerance, below which a cost is not known */

static const Field PLAN[] = {
    SCENARIO_FIELDS,
    SCENARIO_SET_FIELDS,
    {.name = "times"},
    {.name = "phases"},
    LIMIT_FIELDS,
    GOAL_FIELDS,
    {.name = "applied"},
    {.name = "guess"},
    {.name = "box"},
    {"method", read_choice, AT(PlanRequest, method), CHOICES(METHODS)},
    {"integrator", read_choice, AT(PlanRequest, integrator), CHOICES(INTEGRATORS)},
    {"hold", read_choice, AT(PlanRequest, hold), CHOICES(HOLD_NAMES)},
    {"solver", read_choice, AT(PlanRequest, solver), CHOICES(SOLVERS)},
    {"bounding", read_choice, AT(PlanRequest, bounding), CHOICES(BOUNDING_NAMES)},
    {"substeps", read_int, AT(PlanRequest, substeps), .min = 1, .max = MAX_SUBSTEPS},
    {"segments", read_int, AT(PlanRequest, segments), .min = 1, .max = MAX_STEPS},
    {"costates", read_bool, AT(PlanRequest, costates)},
    {"margin_curves", read_bool, AT(PlanRequest, margin_curves)},
    {"sensitivities", read_bool, AT(PlanRequest, sensitivities)},
    {.name = "loss_gradient"},
    {"enforce", read_choice, AT(PlanRequest, enforce), CHOICES(ENFORCEMENT_NAMES)},
    {"accuracy", read_number, AT(PlanRequest, accuracy), .min = FINEST_ACCURACY, .max = 1},
    {"tolerance", read_positive, AT(PlanRequest, tolerance)},
    {"max_iterations", read_int, AT(PlanRequest, max_iterations), .min = 1, .max = MAX_ITERATIONS},
    {"starts", read_int, AT(PlanRequest, starts), .min = 1, .max = MAX_STARTS},
    {"seed", read_uint64, AT(PlanRequest, seed)},
    {"extrapolate", read_bool, AT(PlanRequest, extrapolate)},
    {"trials", read_trials, AT(PlanDocument, trials)},
    TASK_FIELDS,
};

static const Field GUESS[] = {
    {.name = "states"},
    {.name = "controls"},
    {.name = "parameters"},
    {"horizon", read_positive, AT(PlanSeries, horizon)},
    {"time", read_node_times, AT(PlanSeries, time)},
    {.name = "phases"},
    {.name = "scenarios"},
    /* The rest of a result, so that an earlier plan can be passed as it is. */
    {.name = "status"},
    {.name = "reason"},
    {.name = "warnings"},
    {.name = "cost"},
    {.name = "lower_bound"},
    {.name = "penalty"},
    {.name = "limited_by_data"},
    {.name = "outputs"},
    {.name = "costates"},
    {.name = "sensitivities"},
    {.name = "gradient"},
    {.name = "gains"},
    {.name = "feedforward"},
    {.name = "policy"},
    {.name = "residual"},
    {.name = "margins"},
    {.name = "gave_way"},
    {.name = "check"},
    {.name = "method"},
    {.name = "integrator"},
    {.name = "hold"},
    {.name = "solver"},
    {.name = "substeps"},
    {.name = "iterations"},
    {.name = "solve_ms"},
    {.name = "trials"},
};

static const Field SCENARIO_GUESS[] = {
    {.name = "states"}, {.name = "controls"}, {.name = "outputs"}, {.name = "cost"}, {.name = "penalty"},
};

static const Field LOSS_GRADIENT[] = {
    {.name = "states"},
    {.name = "controls"},
    {.name = "parameters"},
    {"horizon", read_number, AT(PlanSeries, horizon)},
};

static bool read_series(Reading in, Fields fields, FieldReader *read, const System *system,
                        PlanSeries *series) {
    const Field states = {"states", read, .item_size = sizeof(Signal)},
                controls = {"controls", read, .item_size = sizeof(Signal)};
    series->states = NEW(in.arena, Signal, system->spec.state_count);
    series->controls = NEW(in.arena, Signal, system->spec.control_count);
    return read_fields(in, fields, series) &&
           read_by_name(in, &states, system_states(system), "state", series->states) &&
           read_by_name(in, &controls, system_controls(system), "control", series->controls) &&
           read_design(in, system, &series->parameters);
}

static bool read_plan_series(Reading request, const char *field, Fields fields, FieldReader *read,
                             const System *system, PlanSeries *series) {
    const Reading in = reading_at(request, json_member(request.json, field));
    return !in.json || read_series(in, fields, read, system, series) || error_in_field(in.error, field);
}

/* An earlier plan's scenarios are guesses for as many first ones. */
static bool read_scenario_guesses(Reading guess, const System *system, int count, PlanSeries *guesses) {
    const cJSON *listed = json_member(guess.json, "scenarios");
    if (listed && !cJSON_IsArray(listed)) {
        reading_expected(reading_at(guess, listed), "an array");
        return error_in_field(guess.error, "scenarios");
    }
    const cJSON *item = listed ? listed->child : NULL;
    for (int i = 0; item && i < count; i++, item = item->next)
        if (!read_series(reading_at(guess, item), FIELDS(SCENARIO_GUESS), read_signal, system, &guesses[i]))
            return error_in_scenario(guess.error, i);
    return true;
}

static bool stack_scenarios(Reading in, PlanDocument *document) {
    const ScenarioSet *set = &document->scenarios;
    PlanSeries *guesses = NEW(in.arena, PlanSeries, set->count);
    const Reading guess = reading_at(in, json_member(in.json, "guess"));
    if (guess.json && !read_scenario_guesses(guess, document->plan.scenario.system, set->count, guesses))
        return error_in_field(in.error, "guess");
    return set->count == 0 ||
           scenarios_plan_request(in.arena, set, &document->plan, guesses, &document->joined, in.error);
}

static bool join_phases(Reading in, PlanDocument *document) {
    const System *system = document->plan.scenario.system;
    const double *guessed = NULL;
    document->joined = document->plan;
    if (!read_guessed_durations(reading_at(in, json_member(in.json, "guess")), system, &guessed))
        return error_in_field(in.error, "guess");
    if (!system->phases)
        return true;
    if (document->trials.count > 0)
        return error_invalid(in.error, "trials", "a plan with phases has no trials");
    return phases_plan_request(in.arena, &document->plan, guessed, &document->joined, in.error);
}

static const PlanRequest *joined_of(const void *decoded) {
    return &((const PlanDocument *)decoded)->joined;
}

static bool decode(Reading in, const Library *library, void *decoded) {
    PlanRequest *request = decoded;
    Scenario *scenario = &request->scenario;
    return read_fields(in, FIELDS(PLAN), request) && goal_expand(&in, library) &&
           read_stated_scenario(in, library, read_phased_scenario, scenario) &&
           read_phase_timing(in, true, scenario) && read_limits(in, scenario) &&
           goal_check_given(scenario, in.error) && read_applied(in, scenario->system, scenario->applied) &&
           read_box(in, request) &&
           read_plan_series(in, "guess", FIELDS(GUESS), read_signal, scenario->system, &request->guess) &&
           read_plan_series(in, "loss_gradient", FIELDS(LOSS_GRADIENT), read_step_signal, scenario->system,
                            &request->loss_gradient) &&
           read_scenario_set(in, library, scenario, request->seed, &((PlanDocument *)decoded)->scenarios) &&
           join_phases(in, decoded) && stack_scenarios(in, decoded);
}

static bool validate(Arena *arena, const void *request, Error *error) {
    return plan_validate(arena, joined_of(request), error);
}

static Footprint footprint(const void *decoded) {
    const PlanDocument *request = decoded;
    Footprint footprint = plan_footprint(&request->joined);
    const Network *network = model_network(request->plan.scenario.model);
    footprint.besides += trials_most_bytes(&request->plan.scenario, footprint.length, request->trials.count);
    footprint.numbers += (double)request->trials.count * request->plan.scenario.system->spec.control_count *
                         hold_points(request->plan.hold, footprint.length);
    footprint.numbers += (double)request->scenarios.count * trajectory_width(request->plan.scenario.system) *
                         hold_points(request->plan.hold, footprint.length + 1);
    if (request->plan.margin_curves) {
        const System *joined = request->joined.scenario.system;
        const double numbers =
            4.0 * footprint.length * (joined->first_setting + joined->spec.constraint_count);
        footprint.besides += sizeof(double) * numbers;
        footprint.numbers += numbers;
    }
    if (network && request->plan.loss_gradient.states)
        footprint.numbers += network_weight_count(network);
    return footprint;
}

static Warnings list_warnings(Arena *arena, const PlanRequest *request, const Plan *plan) {
    Warnings warnings = {plan->warnings.items, plan->warnings.count, plan->warnings.capacity};
    warn_of_scenario(arena, &request->scenario, plan->horizon, &warnings);
    if (!goal_is_given(&request->scenario))
        *PUSH(arena, warnings) = "the system has no cost and no target, so the plan only keeps its limits";
    if (system_has_move_penalty(request->scenario.system) && plan_leaves_grid_open(request))
        *PUSH(arena, warnings) =
            "a move_penalty counts per step, so the plan did not choose its grid; give the "
            "'steps' that the penalty is meant for";
    if (request->accuracy > 0 && !plan_chooses_grid(joined_of(request)))
        *PUSH(arena, warnings) = "'accuracy' had no effect, since the request or its method fixes the grid";
    return warnings;
}

static void write_scenarios(Text *out, const System *system, const Plan *each, int count) {
    json_begin_array(out, "scenarios");
    for (const Plan *plan = each; plan < each + count; plan++) {
        const Trajectory *path = &plan->trajectory;
        json_begin_object(out, NULL);
        json_number(out, "cost", plan->cost);
        if (plan->penalty > 0)
            json_number(out, "penalty", plan->penalty);
        write_series(out, "states", system_states(system), path->states, path->nodes);
        if (system->spec.output_count)
            write_series(out, "outputs", system_outputs(system), path->outputs, path->nodes);
        write_series(out, "controls", system_controls(system), plan->controls, plan->control_points);
        json_end_object(out);
    }
    json_end_array(out);
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const PlanRequest *request = decoded;
    Plan plan;
    if (!phases_solve(arena, joined_of(request), monitor, &plan, error))
        return false;

    const System *system = request->scenario.system;
    const double *starts =
        system->phases ? phases_read_plan(arena, request, joined_of(request), &plan) : NULL;
    const ScenarioSet *set = &((const PlanDocument *)decoded)->scenarios;
    const Plan *each = set->count > 0 ? scenarios_read_plan(arena, set, request, monitor, &plan) : NULL;
    if (!each)
        extrapolation_point_out(arena, request, &plan);
    Text *out = &outcome->result;
    json_string(out, "status", PLAN_STATUS_NAMES[plan.status]);
    if (plan.reason)
        json_string(out, "reason", plan.reason);
    write_warnings(out, list_warnings(arena, request, &plan));
    json_number(out, "cost", plan.cost);
    if (!isnan(plan.lower_bound))
        json_number(out, "lower_bound", plan.lower_bound);
    if (plan.penalty > 0)
        json_number(out, "penalty", plan.penalty);
    if (plan.limited_count)
        json_strings(out, "limited_by_data", NAMES(plan.limited_by_data, plan.limited_count));
    json_number(out, "horizon", plan.horizon);
    write_design(out, system, plan.parameters);
    write_phases(out, system, starts);
    write_trajectory(out, system, &plan.trajectory);
    write_series(out, "controls", system_controls(system), plan.controls, plan.control_points);
    if (each)
        write_scenarios(out, system, each, set->count);
    if (plan.costates)
        write_series(out, "costates", system_states(system), plan.costates, plan.trajectory.nodes);
    write_margins(out, system, &plan.check);
    write_derivatives(out, &request->scenario, &plan);
    json_begin_object(out, "check");
    json_number(out, "cost", plan.check.cost);
    json_number(out, "step_error", plan.check.step_error);
    json_number(out, "violation", plan.check.violation);
    json_end_object(out);
    json_string(out, "method", METHODS[request->method].name);
    if (!METHODS[request->method].collocation)
        json_string(out, "integrator", INTEGRATORS[plan.integrator].name);
    json_string(out, "hold", HOLD_NAMES[request->hold]);
    if (!METHODS[request->method].indirect)
        json_string(out, "solver", SOLVERS[plan.solver].name);
    json_integer(out, "substeps", plan.substeps);
    json_integer(out, "iterations", plan.iterations);
    json_number(out, "solve_ms", plan.solve_ms);
    write_trials(out, ((const PlanDocument *)decoded)->trials, request, &plan, monitor);
    return write_law(outcome, system, &plan, error);
}

static bool check_direct(const void *decoded, Error *error) {
    const PlanRequest *request = decoded;
    return request->method != METHOD_HJB ||
           error_invalid(error, "method", "'hjb' stores a policy, so it runs as a job; post it to /v1/jobs");
}

const TaskType PLAN_TASK = {"plan", sizeof(PlanDocument),        decode, validate, footprint,
                            run,    .check_direct = check_direct};
