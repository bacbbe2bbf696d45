#include "mpc/controller.h"

#include <string.h>

#include "base/numbers.h"
#include "estimate/estimator.h"
#include "integer/convexify.h"
#include "integer/dwell.h"
#include "kinks/kinks.h"
#include "kinks/switching.h"
#include "model/trajectory.h"
#include "mpc/arrivals.h"
#include "mpc/nominal.h"
#include "mpc/replanner.h"
#include "plan/memory_estimate.h"
#include "rewrite/delay_lines.h"

const char *const MODE_NAMES[MODE_COUNT] = {"converged", "realtime"};

static const double DEFAULT_DEADLINE_MS = 1000, DEFAULT_TOLERANCE = 1e-8;
enum { COLD_ITERATIONS = 900 }; /* three of the search's attempts */
enum { PLANS = 4 };             /* a controller takes less memory than this many */

struct Controller {
    ControllerSpec spec;
    Scenario
        scenario;    /* as it is now: its start is the latest state, and its signals are the program's data */
    double period;   /* of the plan's first step */
    Monitor watcher; /* stops everything */
    Monitor monitor; /* stops the planning: the same, and at the step's deadline */
    Forecast *forecast;
    History history;
    Dwell dwell;
    Arrivals arrivals;
    ProcessModel process;
    Estimator estimator;
    Receding receding;
    Replanner replanner;

    Readout *readout;
    const double *resting; /* the controls that are taken to act before the first step */

    double time;    /* of the latest step; NAN before the first */
    double *origin; /* the state at which a shrinking horizon began */
    double *ahead, *disturbances, *control;
    Trajectory prediction;
    double *predicted_controls;
    Signal *control_signals;
    Replan replan;
};

/* A forecast may have any length. */
static bool check_settings(const System *system, const Signal *settings, Error *error) {
    for (int i = 0; settings && i < system->setting_count; i++)
        if (!signal_check(settings[i], settings[i].count, system->settings[i].name, error))
            return error_in_field(error, i < system->spec.parameter_count ? "parameters" : "inputs");
    return true;
}

static bool settle(const ControllerSpec *spec, Scenario *scenario, Error *error) {
    *scenario = spec->scenario;
    if (scenario_has_free_time(scenario))
        return error_invalid(error, "horizon",
                             "the system's final time is free, so a controller must be given a horizon");
    PlanRequest plan = {.scenario = *scenario,
                        .integrator = spec->integrator,
                        .substeps = spec->substeps,
                        .tolerance = spec->tolerance};
    plan.scenario.settings = NULL; /* forecasts may have any length */
    if (!plan_settle(&plan, scenario, error))
        return false;
    scenario->settings = spec->scenario.settings;
    if (!check_settings(scenario->system, scenario->settings, error) ||
        !arrivals_check_spec(scenario, spec->estimator.disturbances, error))
        return false;
    if (!(spec->delay >= 0 &&
          spec->delay <= scenario_step_length(scenario, 0, scenario->horizon.min) * HISTORY_LENGTH / 4))
        return error_invalid(error, "delay", "the delay must be from 0 to %d steps of the plan",
                             HISTORY_LENGTH / 4);
    if (scenario->system->spec.discrete && spec->delay != rint(spec->delay))
        return error_invalid(error, "delay", "a discrete system's delay is a whole number of steps");
    return spec->deadline_ms >= 0 || error_invalid(error, "deadline_ms", "the deadline must be positive");
}

bool controller_validate(const ControllerSpec *spec, Error *error) {
    Scenario scenario;
    return settle(spec, &scenario, error);
}

static void own_scenario(Arena *arena, Scenario *scenario) {
    const System *system = scenario->system;
    scenario->initial = COPY(arena, double, scenario->initial, system->spec.state_count);
    scenario->final = COPY(arena, double, scenario->final, system->spec.state_count);
    scenario->applied = COPY(arena, double, scenario->applied, system->spec.control_count);
    scenario->min = COPY(arena, double, scenario->min, system->first_setting);
    scenario->max = COPY(arena, double, scenario->max, system->first_setting);
    scenario->settings = COPY(arena, Signal, scenario->settings, system->setting_count);
}

/* Later plans differ from the nominal one, so a checked mode gets a margin. A real-time step is approximate
 * anyway, and is content with a hundred times the error. */
static double step_error(ControllerMode mode) {
    return mode == MODE_REALTIME ? 100 * CHECK_STEP_ERROR : CHECK_STEP_ERROR / 16;
}

static void send_delays(const Controller *controller, bool has_past, double time) {
    if (controller->scenario.system->delays.count > 0)
        arrivals_update_plan(&controller->arrivals, has_past, time, controller->receding.start,
                             receding_nodes(&controller->receding));
}

/* Feedback makes up for a blend that is wider than a plan's, and so takes fewer substeps. */
static void blend_jumps(Arena *arena, Scenario *scenario) {
    const double time = scenario_step_length(scenario, 0, scenario->horizon.min) / 4;
    if (system_may_jump(arena, scenario->system, false))
        scenario->system = system_blended(arena, scenario->system, (Transition){time, .roundness = 0.25});
}

static Controller *build(Arena *arena, const ControllerSpec *spec, const Monitor *monitor, Error *error) {
    Controller *controller = NEW(arena, Controller, 1);
    Scenario *scenario = &controller->scenario;
    NominalPlan nominal;
    if (!settle(spec, scenario, error))
        return NULL;
    *scenario = convexify(arena, scenario, false);
    blend_jumps(arena, scenario);
    if (!nominal_plan(arena,
                      (PlanRequest){values_relaxed(arena, scenario), .integrator = spec->integrator,
                                    .substeps = spec->substeps, .extrapolate = spec->extrapolate,
                                    .enforce = ENFORCE_NODES},
                      step_error(spec->mode), monitor, &nominal, error))
        return NULL;
    const System *unlifted = scenario->system;
    const System *system = scenario->system =
        system_lift_kinks(arena, scenario, (LiftOptions){.held = true, .settings_change = true});
    const int n = system->spec.state_count, m = system->spec.control_count;
    own_scenario(arena, scenario);
    if (spec->shrinking)
        scenario->origin = controller->origin = COPY(arena, double, nominal.start, n);
    controller->spec = *spec;
    controller->period = scenario_step_length(scenario, 0, scenario->horizon.min);
    controller->time = NAN;
    controller->resting = nominal.resting;
    controller->forecast = forecast_create(arena, scenario);
    controller->history = history_create(arena, m);
    memcpy(history_add(&controller->history, -INFINITY), nominal.resting, (size_t)m * sizeof(double));
    controller->dwell = dwell_create(arena, scenario);
    controller->arrivals = arrivals_create(arena, scenario, controller->forecast, &controller->history);
    controller->process =
        process_create(arena, scenario,
                       (ProcessOptions){spec->estimator.disturbances, nominal.scales, nominal.integration,
                                        spec->integrator == INTEGRATOR_AUTO},
                       controller->forecast, &controller->history, &controller->watcher);
    controller->estimator = estimator_create(arena, &controller->process, &spec->estimator, nominal.start,
                                             nominal.scales, scenario->horizon.min);
    controller->ahead = NEW(arena, double, controller->process.unknowns);
    controller->control = NEW(arena, double, m);
    controller->disturbances = NEW(arena, double, n + system->setting_count);
    controller->prediction = trajectory_create(arena, scenario, 0);
    controller->predicted_controls = NEW(arena, double, (size_t)m * scenario->steps);
    controller->control_signals = NEW(arena, Signal, m);

    controller->receding =
        (Receding){scenario,
                   &controller->process,
                   &controller->monitor,
                   {nominal.integration, nominal.integration,
                    .may_switch = spec->integrator == INTEGRATOR_AUTO, .may_refine = spec->substeps == 0},
                   spec->shrinking,
                   spec->extrapolate,
                   .unknowns = controller->ahead,
                   .last = nominal.resting,
                   .held = controller->dwell.held,
                   .lifted = system,
                   .unlifted = unlifted};
    receding_init(arena, &controller->receding);
    send_delays(controller, false, 0);
    controller->readout = readout_create(arena, scenario, &controller->watcher, &controller->prediction);
    const NlpOptions options = {.tolerance = spec->tolerance > 0 ? spec->tolerance : DEFAULT_TOLERANCE,
                                .max_iterations = COLD_ITERATIONS,
                                .monitor = &controller->monitor};
    replanner_init(&controller->replanner, arena, &controller->receding, &nominal,
                   (ReplannerOptions){options, spec->mode == MODE_REALTIME, spec->enforce});
    return controller;
}

static void dry_run(Arena *arena, const void *context, int steps) {
    ControllerSpec spec = *(const ControllerSpec *)context;
    Scenario whole;
    settle(&spec, &whole, &(Error){0});
    spec.scenario = delay_lines_shorten(arena, &whole, steps);
    spec.delay = 0;
    build(arena, &spec, &OUT_OF_TIME, &(Error){0});
}

Footprint controller_footprint(const ControllerSpec *spec) {
    PlanRequest plan = {.integrator = spec->integrator, .substeps = spec->substeps};
    settle(spec, &plan.scenario, &(Error){0});
    Footprint footprint = plan_memory_bound(&plan, &plan.scenario, 1);
    const int unknowns = plan.scenario.system->symbol_count; /* the most that the filter can have */
    footprint.dry_run = dry_run;
    footprint.request = spec;
    footprint.most_fixed =
        PLANS * footprint.most_fixed +
        (spec->estimator.disturbances
             ? binding_most_bytes(plan.scenario.system, plan.scenario.model, unknowns, INTEGRATOR_MOST_CALLS)
             : 0);
    footprint.most_per_length *= PLANS;
    footprint.numbers = 0;
    return footprint;
}

Controller *controller_create(Arena *arena, const ControllerSpec *spec, const Monitor *monitor,
                              Error *error) {
    if (!controller_validate(spec, error))
        return NULL;
    const Footprint footprint = controller_footprint(spec);
    return footprint_check(arena, &footprint, "controller", error) ? build(arena, spec, monitor, error)
                                                                   : NULL;
}

void controller_watch(Controller *controller, const Monitor *monitor) {
    controller->monitor = controller->watcher = monitor_silenced(monitor);
}

int controller_steps(const Controller *controller) {
    return controller->scenario.steps;
}

IntegratorChoice controller_integration(const Controller *controller) {
    return controller->receding.adaptation.now;
}

/* Count 0 if that side of the variable's bounds stays as it is. */
static Signal changed_bound(const ControllerChanges *changes, int variable, bool upper) {
    const Signal *series = upper ? changes->max_series : changes->min_series;
    const double *constants = upper ? changes->max : changes->min;
    if (series && series[variable].count > 0)
        return series[variable];
    return constants && !isnan(constants[variable]) ? (Signal){&constants[variable], .count = 1}
                                                    : (Signal){0};
}

static bool check_bounds(const Controller *controller, const ControllerChanges *changes, int variable,
                         double now, Error *error) {
    const Scenario *scenario = &controller->scenario;
    Signal sides[] = {changed_bound(changes, variable, false), changed_bound(changes, variable, true)};
    if (sides[0].count + sides[1].count == 0)
        return true;
    double since[2];
    for (int side = 0; side < 2; side++) {
        const int index = forecast_bound(scenario->system, variable, side);
        if (!signal_check(sides[side], sides[side].count, system_variable(scenario->system, variable)->name,
                          error))
            return error_in_field(error, "bounds");
        since[side] = sides[side].count == 0  ? lesser(forecast_since(controller->forecast, index), now)
                      : sides[side].count > 1 ? given_at(changes->since, index, now)
                                              : now;
        if (sides[side].count == 0)
            sides[side] = forecast_signal(controller->forecast, index);
    }
    const Interval widest = {signal_range(sides[0]).min, signal_range(sides[1]).max};
    if (widest.min <= widest.max && !values_check_bounds(scenario->system, variable, widest, error))
        return false;
    return sides[0].count + sides[1].count == 2
               ? scenario_check_bounds(scenario->system, variable, *sides[0].values, *sides[1].values, error)
               : scenario_check_bound_series(scenario, variable, sides, since, now, error);
}

/* For a step at the time `now`. */
static bool check_changes(const Controller *controller, const ControllerChanges *changes, double now,
                          Error *error) {
    const System *system = controller->scenario.system;
    for (int i = 0; i < system->first_setting; i++)
        if (!check_bounds(controller, changes, i, now, error))
            return false;
    return check_settings(system, changes->settings, error) &&
           arrivals_check_changes(&controller->arrivals, changes->settings, error);
}

static double next_time(const Controller *controller) {
    return given_or(controller->time + controller->period, 0);
}

static bool change(double *value, double next) {
    const bool same = *value == next || (isnan(*value) && isnan(next));
    *value = next;
    return !same;
}

/* Returns whether the program's limits need listing again. */
static bool change_bound(Controller *controller, const ControllerChanges *changes, int variable, bool upper) {
    const Scenario *scenario = &controller->scenario;
    const Signal bound = changed_bound(changes, variable, upper);
    if (bound.count == 0)
        return false;
    const int index = forecast_bound(scenario->system, variable, upper);
    forecast_set(controller->forecast, index, bound,
                 bound.count > 1 ? given_at(changes->since, index, NAN) : NAN);
    const Interval range = signal_range(bound);
    return upper ? change(&scenario->max[variable], range.max) : change(&scenario->min[variable], range.min);
}

static void apply_changes(Controller *controller, const ControllerChanges *changes) {
    const Scenario *scenario = &controller->scenario;
    const System *system = scenario->system;
    for (int i = 0; changes->settings && i < system->setting_count; i++)
        if (changes->settings[i].count > 0) {
            const double now = given_or(controller->time, 0),
                         before = forecast_at(controller->forecast, i, now);
            forecast_set(controller->forecast, i, changes->settings[i], given_at(changes->since, i, NAN));
            if (forecast_at(controller->forecast, i, now) !=
                before) /* a client may send it with every step */
                estimator_reset_setting(&controller->estimator, i, now);
        }
    bool changed = false;
    for (int i = 0; i < system->first_setting; i++) {
        changed |= change_bound(controller, changes, i, false);
        changed |= change_bound(controller, changes, i, true);
    }
    for (int i = 0; changes->final && i < system->spec.state_count; i++)
        changed |= change(&scenario->final[i],
                          isinf(changes->final[i]) ? NAN : given_at(changes->final, i, scenario->final[i]));
    controller->replanner.outdated |= changed;
}

bool controller_change(Controller *controller, const ControllerChanges *changes, Error *error) {
    if (!check_changes(controller, changes, next_time(controller), error))
        return false;
    apply_changes(controller, changes);
    return true;
}

/* Brings the history and the filter's prediction to the step's time. */
static void move_clock(Controller *controller, const ControllerStep *step, double time) {
    History *history = &controller->history;
    const int m = history->controls;
    const double before = controller->time;
    controller->time = time;
    if (!(time >= before)) {
        history->count = 0;
        memcpy(history_add(history, -INFINITY), controller->resting, (size_t)m * sizeof(double));
        replanner_forget(&controller->replanner);
    } else if (time == before && history->count > 1) {
        history->count--; /* that control never acted */
    }
    if (step->applied) {
        double until, *acting = history_at(history, time - 1e-6 * controller->period, &until);
        for (int i = 0; i < m; i++) {
            acting[i] = given_or(step->applied[i], acting[i]);
            controller->dwell.known[i] |= history->count == 1 && !isnan(step->applied[i]);
        }
        history->times[0] = history->count == 1 ? time - controller->period : history->times[0];
    }
    forecast_anchor(controller->forecast, time);
    arrivals_update_past(&controller->arrivals, time >= before ? before : NAN, time);
    if (!(time >= before))
        estimator_reset(&controller->estimator, time);
    else if (!step->state || controller->process.unknowns > controller->scenario.system->spec.state_count)
        estimator_predict(&controller->estimator, before, time);
}

/* How far a control can have moved from the last one: infinitely if there was none, or it has no rate limit.
 */
static double allowed_change(const Controller *controller, int control, double start) {
    const double rate = controller->scenario.system->spec.controls[control].max_rate;
    return rate > 0 ? rate * (start - history_latest_time(&controller->history)) : INFINITY;
}

static Interval control_bounds(const Controller *controller, int control, double time) {
    const System *system = controller->scenario.system;
    const int variable = system->first_control + control;
    return (Interval){forecast_at(controller->forecast, forecast_bound(system, variable, false), time),
                      forecast_at(controller->forecast, forecast_bound(system, variable, true), time)};
}

static void recall_applied(Controller *controller, double start) {
    Scenario *scenario = &controller->scenario;
    const double *last = history_latest(&controller->history);
    for (int i = 0; i < controller->history.controls; i++) {
        /* Where the two clash, the bounds win over the rate. */
        const double reach = 0.99 * allowed_change(controller, i, start);
        const Interval bounds = control_bounds(controller, i, start);
        const bool priced = scenario->system->spec.controls[i].move_penalty > 0 &&
                            (controller->history.count > 1 || controller->dwell.known[i]);
        scenario->applied[i] =
            reach < INFINITY || priced ? clamp(last[i], bounds.min - reach, bounds.max + reach) : NAN;
    }
    controller->receding.last = last;
    controller->receding.gap = start - history_latest_time(&controller->history);
}

static const double *choose_control(Controller *controller, double start) {
    const int m = controller->history.controls;
    const double *w = controller->replan.w, *last = history_latest(&controller->history);
    for (int i = 0; i < m; i++) {
        const double planned = w ? *shooting_control_point(controller->receding.shooting, w, i, 0) : NAN;
        const double reach = allowed_change(controller, i, start);
        const double wanted = isfinite(planned) ? clamp(planned, last[i] - reach, last[i] + reach) : last[i];
        const Interval bounds = control_bounds(controller, i, start);
        controller->control[i] = controller->scenario.system->spec.controls[i].value_count > 0
                                     ? dwell_choose(&controller->dwell, i, bounds, wanted)
                                     : clamp(wanted, bounds.min, bounds.max);
    }
    memcpy(history_add(&controller->history, start), controller->control, (size_t)m * sizeof(double));
    return controller->control;
}

static void predict(Controller *controller, int steps, ControllerReply *reply) {
    const Shooting *shooting = controller->receding.shooting;
    const SystemSpec *spec = &controller->scenario.system->spec;
    const size_t nodes = (size_t)steps + 1;
    reply->prediction = controller->prediction;
    reply->prediction.nodes = steps + 1;
    reply->controls = controller->predicted_controls;
    memcpy(reply->prediction.time, shooting->times, nodes * sizeof(double));
    shooting_read_out(shooting, controller->replan.w, &reply->prediction, controller->predicted_controls,
                      controller->control_signals);
    for (int i = 0; i < spec->control_count; i++) {
        double *controls = controller->predicted_controls + (size_t)i * steps;
        for (int k = 1; k < steps && spec->controls[i].value_count > 0; k++) /* a fallback is only relaxed */
            controls[k] = values_snap(&spec->controls[i], controls[k]);
        controls[0] = reply->control[i];
    }
    readout_run(controller->readout, controller->control_signals, &reply->prediction);
}

static void report_estimates(const Controller *controller, const ControllerStep *step,
                             ControllerReply *reply) {
    const ProcessModel *process = &controller->process;
    const int n = process->system->spec.state_count;
    const double *mean = controller->estimator.belief.mean;
    reply->estimate = step->state ? NULL : mean;
    if (process->unknowns == n)
        return;
    row_fill(controller->disturbances, n + process->system->setting_count, NAN);
    for (int unknown = n; unknown < process->unknowns; unknown++)
        controller->disturbances[process->disturbed[unknown - n]] = mean[unknown];
    reply->disturbances = controller->disturbances;
}

static void measure(Controller *controller, const ControllerStep *step, double time) {
    if (step->state)
        estimator_take_state(&controller->estimator, step->state, time);
    else if (step->measurements)
        estimator_measure(&controller->estimator, step->measurements, time);
}

/* The state at which the control will begin to act. */
static void look_ahead(Controller *controller, double time) {
    const int n = controller->scenario.system->spec.state_count;
    const double *mean = controller->estimator.belief.mean;
    memcpy(controller->ahead, mean, (size_t)controller->process.unknowns * sizeof(double));
    process_advance(&controller->process, controller->ahead, time, time + controller->spec.delay, NULL);
    bool finite = true;
    for (int i = 0; i < n; i++)
        finite &= isfinite(controller->ahead[i]) != 0;
    memcpy(controller->scenario.initial, finite ? controller->ahead : mean, (size_t)n * sizeof(double));
}

bool controller_step(Controller *controller, const ControllerStep *step, ControllerReply *reply,
                     Error *error) {
    const double began = clock_seconds(), time = given_or(step->time, next_time(controller));
    if (!(fabs(time) < 1e12 * controller->period))
        return error_invalid(error, "time",
                             "the time is too large to tell steps of %g apart; count from nearer to now",
                             controller->period);
    if (!check_changes(controller, &step->changes, time, error))
        return false;
    const double own_deadline =
        controller->spec.deadline_ms > 0 ? controller->spec.deadline_ms : DEFAULT_DEADLINE_MS;
    const double deadline = began + 1e-3 * (step->deadline_ms > 0 ? step->deadline_ms : own_deadline);
    controller->monitor.deadline =
        controller->watcher.deadline > 0 ? lesser(controller->watcher.deadline, deadline) : deadline;

    const bool has_past = time >= controller->time;
    move_clock(controller, step, time);
    measure(controller, step, time);
    apply_changes(controller, &step->changes);
    forecast_anchor(controller->forecast, time);
    const double start = controller->receding.start = time + controller->spec.delay;
    send_delays(controller, has_past, time);
    look_ahead(controller, time);
    if (controller->origin && controller->history.count == 1) /* it has returned no control yet */
        row_copy(controller->origin, controller->estimator.belief.mean,
                 controller->scenario.system->first_control);
    const int steps = receding_steps(&controller->receding);
    Replan *replan = &controller->replan;
    dwell_update(&controller->dwell, &controller->history, start);
    if (steps > 0) {
        recall_applied(controller, start);
        if (controller->receding.adaptation.may_switch &&
            controller->receding.adaptation.now.integrator == INTEGRATOR_RK4)
            adaptation_stabilize(
                &controller->receding.adaptation, controller->process.ode,
                process_stiffness(&controller->process, controller->ahead, start, controller->period));
        replanner_solve(&controller->replanner, replan);
    } else {
        *replan = (Replan){.status = PLAN_FINISHED, .reason = "the horizon has ended"};
    }

    *reply = (ControllerReply){.control = choose_control(controller, start),
                               .status = replan->status,
                               .reason = replan->reason[0] ? replan->reason : NULL,
                               .time = time,
                               .cold = replan->cold,
                               .iterations = replan->iterations};
    reply->solve_ms = 1e3 * (clock_seconds() - began);
    report_estimates(controller, step, reply);
    if (step->prediction && replan->w)
        predict(controller, steps, reply);
    return true;
}
