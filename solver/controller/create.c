/* Checking a controller's spec, and building it. */
#include "controller/controller.h"

#include <string.h>

#include "controller/changes.h"
#include "controller/stacked.h"
#include "integer/convexify.h"
#include "kinks/kinks.h"
#include "kinks/switching.h"
#include "mpc/nominal.h"
#include "plan/memory_estimate.h"
#include "rewrite/delay_lines.h"

const char *const MODE_NAMES[MODE_COUNT] = {"converged", "realtime"};

enum { COLD_ITERATIONS = 900 }; /* three of the search's attempts */
enum { PLANS = 4 };             /* a controller takes less memory than this many */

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
    if (!plan_settle(&plan, scenario, error) || !scenarios_check(&spec->scenarios, scenario, error))
        return false;
    scenario->settings = spec->scenario.settings;
    if (!controller_check_settings(scenario->system, scenario->settings, error) ||
        !estimator_check_spec(scenario->system, &spec->estimator, error) ||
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

/* Feedback makes up for a blend that is wider than a plan's, and so takes fewer substeps. */
static void blend_jumps(Arena *arena, Scenario *scenario) {
    const double time = scenario_step_length(scenario, 0, scenario->horizon.min) / 4;
    scenario->system =
        system_spread_tables(arena, scenario->system, system_blendable_tables(arena, scenario->system), 0);
    if (system_may_jump(arena, scenario->system, false))
        scenario->system = system_blended(arena, scenario->system, (Transition){time, .roundness = 0.25});
}

/* Makes the scenario one that a controller can solve, and plans for it once. Returns its system before the
 * kinks were lifted, or NULL. */
static const System *prepare(Arena *arena, const ControllerSpec *spec, const Monitor *monitor,
                             Scenario *scenario, NominalPlan *nominal, Error *error) {
    *scenario = convexify(arena, scenario, false);
    blend_jumps(arena, scenario);
    if (!nominal_plan(arena,
                      (PlanRequest){values_relaxed(arena, scenario), .integrator = spec->integrator,
                                    .substeps = spec->substeps, .extrapolate = spec->extrapolate,
                                    .enforce = ENFORCE_NODES},
                      step_error(spec->mode), monitor, nominal, error))
        return NULL;
    const System *unlifted = scenario->system;
    scenario->system =
        system_lift_kinks(arena, scenario, (LiftOptions){.held = true, .settings_change = true});
    own_scenario(arena, scenario);
    return unlifted;
}

static void create_planner(Controller *controller, const System *unlifted, const NominalPlan *nominal) {
    Arena *arena = controller->arena;
    const ControllerSpec *spec = &controller->spec;
    Scenario *planned = controller->planned;
    const System *system = planned->system;
    controller->limited_by_data = NEW(arena, const char *, system_limited_room(system));
    controller->prediction = trajectory_create(arena, planned, 0);
    controller->predicted_controls = NEW(arena, double, (size_t)system->spec.control_count * planned->steps);
    controller->control_signals = NEW(arena, Signal, system->spec.control_count);
    controller->receding =
        (Receding){planned,
                   &controller->process,
                   &controller->monitor,
                   {nominal->integration, nominal->integration,
                    .may_switch = spec->integrator == INTEGRATOR_AUTO, .may_refine = spec->substeps == 0},
                   spec->shrinking,
                   spec->extrapolate,
                   .unknowns = controller->ahead,
                   .last = nominal->resting,
                   .held = controller->dwell.held,
                   .lifted = system,
                   .unlifted = unlifted};
    stacked_connect(controller, nominal->start);
    receding_init(arena, &controller->receding);
    controller_send_delays(controller, false, 0);
    controller->readout = readout_create(arena, planned, &controller->watcher, &controller->prediction);
    const NlpOptions options = {.tolerance = spec->tolerance > 0 ? spec->tolerance : DEFAULT_TOLERANCE,
                                .max_iterations = COLD_ITERATIONS,
                                .monitor = &controller->monitor};
    replanner_init(&controller->replanner, arena, &controller->receding, nominal,
                   (ReplannerOptions){options, spec->mode == MODE_REALTIME, spec->enforce});
}

/* `stack_lags` are the `dry_lags` of any stack, which has delays of its own. */
static Controller *build(Arena *arena, const ControllerSpec *spec, const Lags *stack_lags,
                         const Monitor *monitor, Error *error) {
    Controller *controller = NEW(arena, Controller, 1);
    Scenario *scenario = &controller->scenario;
    NominalPlan nominal;
    if (!settle(spec, scenario, error) || !stacked_create(arena, spec, scenario, &controller->stack, error))
        return NULL;
    const System *unlifted = prepare(arena, spec, monitor, scenario, &nominal, error);
    if (!unlifted)
        return NULL;
    const System *system = scenario->system;
    const int n = system->spec.state_count, m = system->spec.control_count;
    if (spec->shrinking)
        scenario->origin = controller->origin = COPY(arena, double, nominal.start, n);
    controller->spec = *spec;
    controller->arena = arena;
    controller->clock = step_clock_create(scenario_step_length(scenario, 0, scenario->horizon.min));
    controller->may_have_acted = NEW(arena, bool, m);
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
                                             nominal.scales, scenario->horizon.min, &controller->monitor);
    controller->ahead = NEW(arena, double, controller->process.unknowns);
    controller->control = NEW(arena, double, m);
    controller->disturbances = NEW(arena, double, system->time_symbol);

    controller->planned = scenario;
    if (spec->scenarios.count > 0) {
        controller->planned = COPY(arena, Scenario, &controller->stack.scenario, 1);
        controller->planned->dry_lags = stack_lags;
        if (!(unlifted = prepare(arena, spec, monitor, controller->planned, &nominal, error)))
            return NULL;
    }
    create_planner(controller, unlifted, &nominal);
    return controller;
}

static void dry_run(Arena *arena, const void *context, int steps) {
    ControllerSpec spec = *(const ControllerSpec *)context;
    Scenario whole;
    settle(&spec, &whole, &(Error){0});
    Stack stack;
    if (spec.scenarios.count > 0 && !stacked_create(arena, &spec, &whole, &stack, &(Error){0}))
        return;
    const Lags *stack_lags =
        spec.scenarios.count > 0 ? delay_lines_shorten(arena, &stack.scenario, steps).dry_lags : NULL;
    spec.scenario = delay_lines_shorten(arena, &whole, steps);
    spec.delay = 0;
    if (scenarios_share_all(&spec.scenarios, &whole))
        spec.scenarios.shared_steps = 0;
    else
        spec.scenarios.shared_steps = min_int(spec.scenarios.shared_steps, steps - 1);
    build(arena, &spec, stack_lags, &OUT_OF_TIME, &(Error){0});
}

Footprint controller_footprint(const ControllerSpec *spec) {
    PlanRequest plan = {.integrator = spec->integrator, .substeps = spec->substeps};
    settle(spec, &plan.scenario, &(Error){0});
    Footprint footprint = plan_memory_bound(&plan, &plan.scenario, 1);
    /* No part of the bound grows faster than the cube of a system's size. */
    const double copies = max_int(spec->scenarios.count, 1);
    footprint.most_fixed *= copies * square(copies);
    footprint.most_per_length *= square(copies);
    footprint.dry_run = dry_run;
    footprint.request = spec;
    footprint.most_fixed =
        PLANS * footprint.most_fixed + estimator_most_bytes(&plan.scenario, &spec->estimator);
    footprint.most_per_length *= PLANS;
    footprint.numbers = 0;
    if (spec->scenarios.count > 1)
        footprint.advice = "take fewer scenarios or steps";
    if (spec->estimator.window > 0)
        footprint.advice = "take a shorter window for the estimator, fewer steps, or a smaller system";
    return footprint;
}

Controller *controller_create(Arena *arena, const ControllerSpec *spec, const Monitor *monitor,
                              Error *error) {
    if (!controller_validate(spec, error))
        return NULL;
    const Footprint footprint = controller_footprint(spec);
    return footprint_check(arena, &footprint, "controller", error) ? build(arena, spec, NULL, monitor, error)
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

double controller_series_start(const Controller *controller, int series) {
    return forecast_since(controller->forecast, series);
}
