/* A controller's step, from the plant's state to the control. */
#include <string.h>

#include "controller/changes.h"
#include "mpc/realtime.h"

static const double DEFAULT_DEADLINE_MS = 1000;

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
    else if (!step->state || estimator_always_predicts(&controller->estimator))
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
    if (!(fabs(time) < 1e12 * controller->period))
        return error_invalid(error, "time",
                             "the time is too large to tell steps of %g apart; count from nearer to now",
                             controller->period);
    if (!controller_check_changes(controller, &step->changes, time, error))
        return false;
    const double own_deadline =
        controller->spec.deadline_ms > 0 ? controller->spec.deadline_ms : DEFAULT_DEADLINE_MS;
    const double deadline = began + 1e-3 * (step->deadline_ms > 0 ? step->deadline_ms : own_deadline);
    controller->monitor.deadline =
        controller->watcher.deadline > 0 ? lesser(controller->watcher.deadline, deadline) : deadline;

    const bool has_past = time >= controller->time;
    move_clock(controller, step, time);
    measure(controller, step, time);
    controller_apply_changes(controller, &step->changes);
    forecast_anchor(controller->forecast, time);
    const double start = controller->receding.start = time + controller->spec.delay;
    controller_send_delays(controller, has_past, time);
    look_ahead(controller, time);
    if (controller->origin && controller->history.count == 1) /* it has returned no control yet */
        row_copy(controller->origin, estimator_mean(&controller->estimator),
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
    reply->wait_ms = 1e3 * (clock_seconds() - began);
    reply->solve_ms = reply->wait_ms + controller->prepare_ms;
    controller->prepared = false;
    controller->prepare_ms = 0;
    report_estimates(controller, step, reply);
    if (controller->scenario.model && replan->w)
        reply->limited_by_data =
            shooting_held_by_data(controller->receding.shooting, replan->w, controller->limited_by_data);
    if (step->prediction && replan->w)
        predict(controller, steps, reply);
    return true;
}

void controller_prepare(Controller *controller) {
    if (controller->prepared || isnan(controller->time))
        return;
    const double began = clock_seconds();
    controller->prepared = true;
    controller->monitor.deadline = controller->watcher.deadline;
    realtime_prepare(&controller->replanner, controller->period);
    controller->prepare_ms = 1e3 * (clock_seconds() - began);
}
