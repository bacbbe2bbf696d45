/* What a fit found besides its model: how each trajectory began, its own parameters, and which have no
 * effect. */
#pragma once

#include "fit/estimate.h"

typedef struct {
    int trajectories;
    NamedValue *starts; /* per trajectory and then per state */
    int state_count;
    const char *
        *contradicted; /* the states whose declared start some trajectory did not keep, under `auto` */
    int contradicted_count;

    /* The rest is about a parametric model, whose parameters begin with the shared ones that were fitted, and
     * go on with those that have a value for each trajectory. */
    int shared_count, own_count;
    double *own_values, *own_errors; /* per such parameter and then per trajectory */
    bool *without_effect;            /* per fitted parameter of either kind */
} Findings;

/* For any kind of model. `known` may be NULL; see known_starts_create(). */
Findings findings_create(Arena *arena, const Flow *flow, const Estimate *estimate, const bool *known);

/* `errors` are the shared parameters' standard errors. `usual` is per fitted parameter: its value if the
 * model did not have it. */
void findings_add_parameters(Arena *arena, const Flow *flow, const Estimate *estimate, const double *errors,
                             const double *usual, const Monitor *monitor, Findings *findings);

/* Whether the data cannot tell some trajectory's value of a parameter, counted among those that have their
 * own. */
bool findings_unidentifiable(const Findings *findings, int own);

/* The model to store: without the parameters that have no effect, unless an earlier one, or NULL, has them.
 */
Model findings_model(Arena *arena, const Findings *findings, const Model *fitted, const Model *earlier);

Findings findings_copy(Arena *arena, const Findings *findings);
