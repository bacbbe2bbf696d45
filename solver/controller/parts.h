/* What a controller is made of, for the files of this folder. */
#pragma once

#include "base/numbers.h"
#include "controller/arrivals.h"
#include "controller/clock.h"
#include "controller/controller.h"
#include "integer/dwell.h"
#include "model/trajectory.h"
#include "mpc/replanner.h"

struct Controller {
    Arena *arena;
    ControllerSpec spec;
    Scenario
        scenario; /* as it is now: its start is the latest state, and its signals are the program's data */
    /* What it plans for: that, or else a stack of scenarios which follows it; see stacked.h. */
    Scenario *planned;
    Stack stack;
    double *origins, *resting, *offsets; /* per state of the stack, and per control */
    StepClock clock;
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
    bool withdrawn;       /* the control last returned is out of the history, for this step to replace it */
    bool *may_have_acted; /* per control: that one, for all that is known */

    double *origin; /* the state at which a shrinking horizon began */
    double *ahead, *disturbances, *control;
    const char **limited_by_data;
    Trajectory prediction;
    double *predicted_controls;
    Signal *control_signals;
    Replan replan;
    bool prepared;     /* since the latest step */
    double prepare_ms; /* what that took */
};

/* Of a step that gives none. Without a clock, it is where the latest series begins. */
static inline double controller_next_time(const Controller *controller) {
    const double due = controller->clock.time + controller->clock.period;
    return isnan(due) ? given_or(forecast_latest_start(controller->forecast), 0) : due;
}

static inline void controller_send_delays(const Controller *controller, bool has_past, double time) {
    if (controller->arrivals.pasts)
        arrivals_update_plan(&controller->arrivals, has_past, time, controller->receding.start,
                             receding_nodes(&controller->receding));
}
