/* A controller's step, from the plant's state to the control. */
#include <string.h>

#include "controller/applied.h"
#include "controller/changes.h"
#include "controller/stacked.h"
#include "mpc/realtime.h"

static const double DEFAULT_DEADLINE_MS = 1000;
static const double LATEST_TIME = 4e13; /* in periods; a double then resolves a hundredth of one */

/* Puts what is remembered on a clock that has jumped. Series stay where they are on it, unless it is the
 * times at which they began that were wrong. */
static void follow_jump(Controller *controller, Tick tick) {
    arrivals_shift(&controller->arrivals, tick.shift);
    Replanner *replanner = &controller->replanner;
    for (int i = 0; i < COUNT_OF(replanner->stored); i++)
        replanner->stored[i].time += tick.shift;
    replanner->sequence.until = -INFINITY;
    if (tick.kind == TICK_RESUME)
        forecast_undo_tick(controller->forecast, tick.shift);
    if (tick.kind == TICK_SET)
        forecast_shift(controller->forecast, tick.shift);
}

/* Brings the history and the filter's prediction to the step's time. Returns whether the run has a past. */
static bool move_clock(Controller *controller, const ControllerStep *step, double time) {
    const Tick tick = step_clock_tick(&controller->clock, time, !isnan(step->time));
    const bool has_past = tick.kind != TICK_NEW_RUN;
    if (tick.shift != 0)
        follow_jump(controller, tick);
    applied_update(controller, tick, step->applied);
    forecast_tick(controller->forecast, time, controller->clock.pace);
    arrivals_update_past(&controller->arrivals, has_past ? tick.before : NAN, time);
    if (!has_past) {
        replanner_forget(&controller->replanner);
        estimator_reset(&controller->estimator, time);
    } else if (!step->state || estimator_always_predicts(&controller->estimator)) {
        estimator_predict(&controller->estimator, tick.before, time);
    }
    return has_past;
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
    readout_run(controller->readout, controller->control_signals,
                reply->disturbances ? stacked_offsets(controller, reply->disturbances + spec->state_count)
                                    : NULL,
                &reply->prediction);
}

static void report_estimates(const Controller *controller, const ControllerStep *step,
                             ControllerReply *reply) {
    const ProcessModel *process = &controller->process;
    const int n = process->system->spec.state_count;
    const double *mean = estimator_mean(&controller->estimator);
    reply->estimate = step->state ? NULL : controller->estimator.estimate;
    if (process->unknowns == n)
        return;
    row_fill(controller->disturbances, process->system->time_symbol, NAN);
    for (int unknown = n; unknown < process->unknowns; unknown++)
        controller->disturbances[process->disturbed[unknown - n]] = mean[unknown];
    reply->disturbances = controller->disturbances;
}

static void measure(Controller *controller, const ControllerStep *step, double time) {
    if (step->state)
        estimator_take_state(&controller->estimator, step->state, time);
    else
        estimator_measure(&controller->estimator, step->measurements, time);
}

/* The state at which the control will begin to act. */
static void look_ahead(Controller *controller, double time) {
    const int n = controller->scenario.system->spec.state_count;
    const double *mean = estimator_mean(&controller->estimator);
    memcpy(controller->ahead, mean, (size_t)controller->process.unknowns * sizeof(double));
    process_advance(&controller->process, controller->ahead, time, time + controller->spec.delay, NULL, NULL);
    bool finite = true;
    for (int i = 0; i < n; i++)
        finite &= isfinite(controller->ahead[i]) != 0;
    memcpy(controller->scenario.initial, finite ? controller->ahead : mean, (size_t)n * sizeof(double));
}

bool controller_step(Controller *controller, const ControllerStep *step, ControllerReply *reply,
                     Error *error) {
    const double began = clock_seconds(), time = given_or(step->time, controller_next_time(controller));
    if (!(fabs(time) < LATEST_TIME * controller->clock.period))
        return error_invalid(error, "time",
                             "the time is too large to tell steps of %g apart; count from nearer to now",
                             controller->clock.period);
    if (!controller_check_changes(controller, &step->changes, time, error))
        return false;
    const double own_deadline =
        controller->spec.deadline_ms > 0 ? controller->spec.deadline_ms : DEFAULT_DEADLINE_MS;
    const double deadline = began + 1e-3 * (step->deadline_ms > 0 ? step->deadline_ms : own_deadline);
    controller->monitor.deadline =
        controller->watcher.deadline > 0 ? lesser(controller->watcher.deadline, deadline) : deadline;

    const bool has_past = move_clock(controller, step, time);
    measure(controller, step, time);
    controller_apply_changes(controller, &step->changes);
    forecast_anchor(controller->forecast, time);
    const double start = controller->receding.start = time + controller->spec.delay;
    controller_send_delays(controller, has_past, time);
    look_ahead(controller, time);
    if (controller->origin && controller->clock.first)
        row_copy(controller->origin, estimator_mean(&controller->estimator),
                 controller->scenario.system->first_control);
    const int steps = receding_steps(&controller->receding);
    Replan *replan = &controller->replan;
    dwell_update(&controller->dwell, &controller->history, start);
    if (steps > 0) {
        applied_limit_plan(controller);
        stacked_follow(controller);
        if (controller->receding.adaptation.may_switch &&
            controller->receding.adaptation.now.integrator == INTEGRATOR_RK4)
            adaptation_stabilize(
                &controller->receding.adaptation, controller->process.ode,
                process_stiffness(&controller->process, controller->ahead, start, controller->clock.period));
        replanner_solve(&controller->replanner, replan);
    } else {
        *replan = (Replan){.status = PLAN_FINISHED, .reason = "the horizon has ended"};
    }

    *reply = (ControllerReply){.control = applied_choose(controller, replan->w),
                               .status = replan->status,
                               .reason = replan->reason[0] ? replan->reason : NULL,
                               .time = time,
                               .cold = replan->cold,
                               .iterations = replan->iterations};
    reply->wait_ms = 1e3 * (clock_seconds() - began);
    reply->solve_ms = reply->wait_ms + controller->prepare_ms;
    controller->prepared = false;
    controller->prepare_ms = 0;
    report_estimates(controller, step, reply);
    if ((controller->planned->model || controller->planned->system->argument_count > 0) && replan->w)
        reply->limited_by_data = stacked_held_by_data(controller, replan->w);
    if (step->prediction && replan->w)
        predict(controller, steps, reply);
    return true;
}

void controller_prepare(Controller *controller) {
    if (controller->prepared || isnan(controller->clock.time))
        return;
    const double began = clock_seconds();
    controller->prepared = true;
    controller->monitor.deadline = controller->watcher.deadline;
    realtime_prepare(&controller->replanner, controller->clock.period);
    controller->prepare_ms = 1e3 * (clock_seconds() - began);
}
