/* Excitation signals: random controls for identifying a plant. */
#pragma once

#include "base/random.h"
#include "model/scenario.h"

typedef enum { STRATEGY_RANDOM_WALK, STRATEGY_UNIFORM, STRATEGY_AROUND, STRATEGY_COUNT } Strategy;

extern const char *const STRATEGY_NAMES[STRATEGY_COUNT];

#define DEFAULT_SPREAD 0.1
enum { MAX_SPREAD = 10, MAX_SMOOTHING = 100 };

typedef struct {
    Strategy strategy;
    const Signal *centre; /* per control, for STRATEGY_AROUND; count 0 where none was given */
    double spread;        /* a standard deviation, as a fraction of the control's range */
    double smoothing;     /* the standard deviation of a Gaussian filter, in steps */
    /* When each value begins, and then the horizon. NULL will do if they are evenly spaced, no centre has
     * times of its own, and no control has only a few values. */
    const double *times;
} Excitation;

/* Errors' paths are a request's. */
bool excitation_check(const System *system, Excitation excitation, int steps, Error *error);

/* Excitation.times for the points of a hold, in a scenario with settled steps and a fixed horizon. */
double *excitation_times(Arena *arena, const Scenario *scenario, Hold hold);

/* The controls of one run, within their bounds: controls[i * steps + k]. */
double *excitation_draw(Arena *arena, const System *system, Excitation excitation, int steps, Random *random);

/* A signal per control, for controls that are laid out as above. */
Signal *control_signals(Arena *arena, const System *system, const double *controls, int steps);
