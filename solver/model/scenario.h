/* One run of a system: what plans and simulations have in common. */
#pragma once

#include <math.h>

#include "model/model.h"
#include "model/signal.h"
#include "model/timeline.h"

enum { SCENARIO_DEFAULT_STEPS = 100 };

typedef struct {
    const System *system;
    const Model *model; /* may be NULL */
    Horizon horizon;
    int steps; /* 0 for the default: 100, or a discrete system's horizon */
    /* NULL for equal steps. Else the nodes' times, rising from 0; under a free horizon, in proportion. */
    const double *times;
    double *initial, *final; /* per state, NAN when free */
    bool *derived;           /* NULL, or per state: whether `initial` is the value of its `start` */
    const double *origin;    /* what initial() means, if the run began before this scenario; else NULL */
    double *final_penalty;   /* per state, 0 for a hard target */
    double *min, *max;       /* per state, then per control */
    /* NULL, or likewise a series for each bound, with count 0 for none. `min` and `max` are then their
     * extremes. */
    Signal *min_series, *max_series;
    double *applied;  /* per control: what it was before the start, for its rate limit; NAN if unknown */
    Signal *settings; /* per System.settings */
    const struct Lags *dry_lags;    /* NULL, or in a dry run each delay's, whatever its time */
    const struct DelayLines *lines; /* once a plan has laid them out; NULL if it delays no control */
    const Horizon *durations;       /* NULL, or per phase in place of the system's */
    const Timeline *timeline;       /* NULL until phases are joined */
    int stacked;                    /* 0, or how many scenarios it has side by side; see scenarios/stack.h */
} Scenario;

/* Values at the nodes of a time grid. Each series is contiguous: states[i * nodes + k]. */
typedef struct {
    int nodes;
    double *time, *states, *outputs;
} Trajectory;

/* What a control was before the start, if it was within these bounds: `applied`, or else the operating point
 * of a model that has outputs or dead times of its own, or else 0. */
double scenario_resting_control(const Scenario *scenario, int control, Interval bounds);

/* The scenario that the system and model describe, for the caller to change. Runs model_check(). */
bool scenario_init(Arena *arena, const System *system, const Model *model, Scenario *scenario, Error *error);

/* The same with no model, pointing at a value per setting. */
Scenario scenario_create(Arena *arena, const System *system, const double *settings);

/* Brings the starts that are derived up to date with the settings. */
void scenario_derive_starts(Arena *arena, Scenario *scenario);
/* Holds the design parameters at their guesses and the starts at their values, so that a plan chooses
 * neither. */
void scenario_fix_design(Arena *arena, Scenario *scenario);

static inline bool scenario_start_is_derived(const Scenario *scenario, int state) {
    return scenario->derived && scenario->derived[state];
}

/* The value of initial() of a state. */
static inline double scenario_origin(const Scenario *scenario, int state) {
    return (scenario->origin ? scenario->origin : scenario->initial)[state];
}

/* For a guess: a state's start, or else its target, or else a value within its bounds. */
double scenario_usual_start(const Scenario *scenario, int state);
/* Where a controller assumes that it starts: as given, else at its guess, else as near to 0 as it may be. */
double scenario_nominal_start(const Scenario *scenario, int state);

/* Settles `steps` and the extremes of any series of bounds, and checks the grid against the horizon and the
 * signals. If `settings` is NULL, series may have any length. Errors' paths are the request's: "/horizon",
 * "/steps", "/times", "/bounds/x", "/parameters/r". */
bool scenario_settle(Scenario *scenario, Error *error);

/* Moves it to another grid. If it has a timeline, the steps of no length are the junctions. */
void scenario_set_grid(Arena *arena, Scenario *scenario, const double *times, int steps);

/* The first so many steps, for a dry run of a scenario. */
Scenario scenario_shortened(Arena *arena, const Scenario *scenario, int steps);

bool scenario_check_bounds(const System *system, int variable, double min, double max, Error *error);
/* The same from a time on, for a min and a max that may be series. One with a value per step starts `since`.
 */
bool scenario_check_bound_series(const Scenario *scenario, int variable, const Signal sides[2],
                                 const double since[2], double from, Error *error);

/* Writes the settings, the time and any initial() at a node into a point, which has a value per symbol of the
 * system. */
void scenario_point(const Scenario *scenario, int node, double time, double *point);

static inline bool scenario_has_free_time(const Scenario *scenario) {
    return scenario->horizon.min < scenario->horizon.max;
}

static inline Horizon scenario_duration(const Scenario *scenario, int phase) {
    return scenario->durations ? scenario->durations[phase] : scenario->system->spec.phases[phase].duration;
}

/* Whether the length of a step, in real time, is for a plan to choose. */
static inline bool scenario_stretches(const Scenario *scenario) {
    return scenario_has_free_time(scenario) || timeline_stretches(scenario->timeline);
}

static inline double scenario_guessed_horizon(const Scenario *scenario) {
    const Horizon horizon = scenario->horizon;
    return scenario_has_free_time(scenario) && !isnan(horizon.guess) ? horizon.guess
                                                                     : horizon.min / 2 + horizon.max / 2;
}

/* The time at a node, and the length of a step, when the grid is stretched over `horizon`. */
double scenario_time(const Scenario *scenario, int node, double horizon);
double scenario_step_length(const Scenario *scenario, int step, double horizon);

double scenario_longest_step(const Scenario *scenario, double horizon);
/* The inverse of scenario_time(), with a fraction. Past either end, the step there repeats. */
double scenario_place(const Scenario *scenario, double time, double horizon);

/* Over what the grid is stretched to cover a span of time. A shrinking horizon keeps the lengths of its
 * steps. */
static inline double scenario_horizon_over(const Scenario *scenario, Interval span) {
    return fmax(span.max - span.min, scenario->horizon.min);
}

/* The most pieces into which the knots of its series may cut one step. */
int scenario_most_pieces(const Scenario *scenario);

bool scenario_has_timed_settings(const Scenario *scenario);

/* Of a state or, past those, a control. */
static inline bool scenario_bounds_are_series(const Scenario *scenario, int variable) {
    return scenario->min_series &&
           scenario->min_series[variable].count + scenario->max_series[variable].count > 0;
}

static inline const PhaseBounds *scenario_phase_bounds(const Scenario *scenario, int variable) {
    return timeline_bounds(scenario->timeline, scenario->system->first_control, variable);
}

static inline bool scenario_bounds_vary(const Scenario *scenario, int variable) {
    return scenario_bounds_are_series(scenario, variable) || scenario_phase_bounds(scenario, variable);
}

/* At a time within a step. */
Interval scenario_bounds(const Scenario *scenario, int variable, int step, double time);
