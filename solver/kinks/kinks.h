/* Two ways to be rid of the kinks of abs, min and max, on which Newton's method cannot settle. */
#pragma once

#include "model/scenario.h"

/* Whether any abs, min, max, linear table or switch depends on a state or a control. */
bool system_has_kinks(const System *system);
/* Of a state or a control. */
bool system_has_linear_table(const System *system);
/* Whether it is a network with a ReLU. It may be NULL. */
bool model_has_kinks(const Model *model);

static inline bool scenario_has_kinks(const Scenario *scenario) {
    return system_has_kinks(scenario->system) || model_has_kinks(scenario->model);
}

/* `ranges` has an entry per node of the system's graph. Raises each kink's to how far a point, which has a
 * value per symbol, is from it. */
void system_measure_kinks(Arena *arena, const System *system, const double *point, double *ranges);

/* A copy in which |a| is sqrt(a^2 + width^2), and other kinks and switches likewise; with no `ranges`, a
 * plain copy. Each width is `fraction` of its range, or of 1 if that is 0. */
System *system_smoothed(Arena *arena, const System *system, const double *ranges, double fraction);

/* A copy in which each ReLU is a softplus, as wide as `fraction` of what its argument moves when the states
 * and controls move by their `scales`. A model without kinks is returned as it is. */
const Model *model_smoothed(Arena *arena, const Model *model, const System *system, const double *scales,
                            double fraction);

typedef struct {
    bool held;            /* the controls are constant over each step */
    bool settings_change; /* later, so that their present values say nothing */
} LiftOptions;

/* The scenario's system, with the convex kinks that are terms of its costs turned into soft constraints: w|a|
 * is the penalty for missing w a == 0. That is exact for the terminal cost. It is for the running cost where
 * the term is constant over a step, which takes held controls and a fixed horizon. Of a factor w that may
 * have either sign, only the convex part is lifted. */
const System *system_lift_kinks(Arena *arena, const Scenario *scenario, LiftOptions options);
/* False if a lifted term of the running cost has since come to change within the steps of this scenario. */
bool system_lift_is_exact(Arena *arena, const System *lifted, const Scenario *scenario);
