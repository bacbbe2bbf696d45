#include "controller/applied.h"

static void remember_control(Controller *controller, double start) {
    row_copy(history_add(&controller->history, start), controller->control, controller->history.controls);
    controller->withdrawn = false;
}

/* At a new run's first step, a control has always had that value. Later, it is what acted for most of the
 * last period, whichever way the steps jitter. */
static void correct(Controller *controller, int control, double value) {
    const History *history = &controller->history;
    const StepClock *clock = &controller->clock;
    const long acting = history_entry_at(history, clock->time - clock->pace / 2);
    history_values(history, acting)[control] = value;
    controller->dwell.known[control] |= acting == 0;
    if (!clock->first)
        return;
    for (long entry = history->first; entry < history->count; entry++)
        history_values(history, entry)[control] = value;
    controller->dwell.known[control] = true;
    controller->dwell.since[control] = -INFINITY;
}

void applied_update(Controller *controller, Tick tick, const double *applied) {
    History *history = &controller->history;
    const double delay = controller->spec.delay;
    history_shift(history, tick.shift);
    if (controller->withdrawn) /* by a step that then failed */
        remember_control(controller, tick.before + delay);
    if (history->count == 1) {
        history->times[0] = controller->clock.time + delay - controller->clock.period;
    } else if (tick.kind == TICK_REPEAT) {
        history->count--;
        controller->withdrawn = true;
    }
    for (int i = 0; i < history->controls; i++) {
        const bool given = applied && !isnan(applied[i]);
        controller->dwell.since[i] += tick.shift;
        controller->may_have_acted[i] = controller->withdrawn && !given;
        if (given)
            correct(controller, i, applied[i]);
    }
}

double applied_needed_since(const Controller *controller) {
    return controller->clock.time - controller->clock.pace - arrivals_longest(&controller->arrivals);
}

/* False while the history has only an assumption. */
static bool has_acted(const Controller *controller, int control) {
    return controller->history.count > 1 || controller->dwell.known[control];
}

static double time_since_last(const Controller *controller) {
    return controller->receding.start - history_latest_time(&controller->history);
}

/* How far a control can move in a time. */
static double reach(const Controller *controller, int control, double time) {
    const double rate = controller->scenario.system->spec.controls[control].max_rate;
    return rate > 0 ? rate * time : INFINITY;
}

static double reach_from_last(const Controller *controller, int control) {
    return has_acted(controller, control) ? reach(controller, control, time_since_last(controller))
                                          : INFINITY;
}

static Interval control_bounds(const Controller *controller, int control) {
    const System *system = controller->scenario.system;
    const int variable = system->first_control + control;
    const double start = controller->receding.start;
    return (Interval){forecast_at(controller->forecast, forecast_bound(system, variable, false), start),
                      forecast_at(controller->forecast, forecast_bound(system, variable, true), start)};
}

void applied_limit_plan(Controller *controller) {
    Scenario *scenario = &controller->scenario;
    const double *last = history_latest(&controller->history);
    for (int i = 0; i < controller->history.controls; i++) {
        /* Where the two clash, the bounds win over the rate. */
        const double room = 0.99 * reach_from_last(controller, i);
        const Interval bounds = control_bounds(controller, i);
        const bool priced = scenario->system->spec.controls[i].move_penalty > 0 && has_acted(controller, i);
        scenario->applied[i] =
            room < INFINITY || priced ? clamp(last[i], bounds.min - room, bounds.max + room) : NAN;
    }
    controller->receding.last = last;
    controller->receding.gap = time_since_last(controller);
}

static double toward(double from, double to, double most) {
    return clamp(to, from - most, from + most);
}

/* A step that repeats a time cannot know whether the plant took the last reply, so it keeps within reach of
 * both that and the control before. */
static double choose(const Controller *controller, int control, double planned) {
    const double last = history_latest(&controller->history)[control],
                 returned = controller->control[control];
    double wanted = isfinite(planned) ? toward(last, planned, reach_from_last(controller, control))
                    : controller->may_have_acted[control] ? returned
                                                          : last;
    if (controller->may_have_acted[control])
        wanted = toward(returned, wanted, reach(controller, control, controller->clock.pace));
    const Interval bounds = control_bounds(controller, control);
    return controller->scenario.system->spec.controls[control].value_count > 0
               ? dwell_choose(&controller->dwell, control, bounds, wanted)
               : clamp(wanted, bounds.min, bounds.max);
}

const double *applied_choose(Controller *controller, const double *w) {
    history_keep_since(controller->arena, &controller->history, applied_needed_since(controller));
    for (int i = 0; i < controller->history.controls; i++)
        controller->control[i] =
            choose(controller, i, w ? *shooting_control_point(controller->receding.shooting, w, i, 0) : NAN);
    remember_control(controller, controller->receding.start);
    return controller->control;
}
