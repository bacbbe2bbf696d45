/* The recipes that a black box is chosen among. Each is a choice, from 0, along every axis. */
#pragma once

#include "blackbox/training.h"

typedef enum {
    AXIS_ORDER,
    AXIS_LAYERS,
    AXIS_STRENGTH,
    AXIS_FEEDTHROUGH,
    AXIS_WINDOW,
    AXIS_DRIFT,
    AXIS_COUNT
} RecipeAxis;

static const int FIRST_CHOICES[AXIS_COUNT] = {[AXIS_LAYERS] = 1, [AXIS_STRENGTH] = 3, [AXIS_WINDOW] = 1};

/* `lag` is integrator_lag()'s, here and below. */
Recipe recipe_of(const BlackBoxProblem *problem, double lag, const int *choices);
/* The one that would take the most memory. */
Recipe recipe_largest(const BlackBoxProblem *problem);
/* How many choices an axis offers to a recipe; 0 if it is not to be varied. */
int recipe_axis_size(const BlackBoxProblem *problem, double lag, const int *choices, RecipeAxis axis);
/* What is added to the logarithm of its held-back errors, for the freedom of its network. */
double recipe_penalty(const BlackBoxProblem *problem, double lag, const int *choices,
                      const PackedShape *shape);
