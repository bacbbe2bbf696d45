/* What a plan's request may ask for. */
#pragma once

#include "plan/methods.h"
#include "solvers/table.h"

extern const char *const BOUNDING_NAMES[BOUNDING_COUNT];

/* Zero is the default of every option. */
typedef struct {
    Scenario scenario;
    Method method;
    Integrator integrator;
    Hold hold;
    Solver solver;
    Bounding bounding;
    int substeps;  /* by default as many as the check needs */
    int segments;  /* of multiple shooting; by default one per step */
    bool costates; /* wanted in the plan */
    double tolerance;
    int max_iterations;
    PlanSeries guess;   /* where the search starts; a series of any length is stretched over the horizon */
    bool sensitivities; /* wanted in the plan */
    PlanSeries loss_gradient; /* a loss's, in the plan; if it has `states`, it has `controls` too */
    int starts;               /* the first from the guess, the others from seeded random ones */
    uint64_t seed;
    bool extrapolate;          /* else a neural model is kept near the range of its data */
    double *box_min, *box_max; /* per state, for hjb; infinite or NULL for the default */
} PlanRequest;

/* Checks a request without solving it. Errors' paths are the request's. */
bool plan_validate(Arena *arena, const PlanRequest *request, Error *error);
/* The part of that which is the same for every method. Writes the request's scenario, settled. */
bool plan_settle(const PlanRequest *request, Scenario *scenario, Error *error);
/* How many steps of that scenario make one segment. */
int plan_segment_steps(const PlanRequest *request, const Scenario *scenario);

static inline bool plan_wants_derivatives(const PlanRequest *request) {
    return request->sensitivities || request->loss_gradient.states;
}
