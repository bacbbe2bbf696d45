/* What a controller is made of, for the files of this folder. */
#pragma once

#include "base/numbers.h"
#include "controller/arrivals.h"
#include "controller/controller.h"
#include "integer/dwell.h"
#include "model/trajectory.h"
#include "mpc/replanner.h"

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
    const char **limited_by_data;
    Trajectory prediction;
    double *predicted_controls;
    Signal *control_signals;
    Replan replan;
    bool prepared;     /* since the latest step */
    double prepare_ms; /* what that took */
};

static inline double controller_next_time(const Controller *controller) {
    return given_or(controller->time + controller->period, 0);
}

static inline void controller_send_delays(const Controller *controller, bool has_past, double time) {
    if (controller->scenario.system->delays.count > 0)
        arrivals_update_plan(&controller->arrivals, has_past, time, controller->receding.start,
                             receding_nodes(&controller->receding));
}
