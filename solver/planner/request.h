/* What a plan's request may ask for. */
#pragma once

#include "planner/methods.h"
#include "solvers/table.h"

extern const char *const BOUNDING_NAMES[BOUNDING_COUNT];

typedef enum { ENFORCE_EVERYWHERE, ENFORCE_NODES, ENFORCE_COUNT } Enforcement;
extern const char *const ENFORCEMENT_NAMES[ENFORCE_COUNT];

static const double PLAN_DEFAULT_ACCURACY = 0.005;

/* Zero is the default of every option. */
typedef struct {
    Scenario scenario;
    Method method;
    Integrator integrator;
    Hold hold;
    Solver solver;
    Bounding bounding;
    int substeps;        /* by default as many as the check needs */
    int segments;        /* of multiple shooting; by default one per step */
    Enforcement enforce; /* where limits hold */
    double accuracy;     /* the fraction of the cost that a grid which the plan chooses may lose */
    double tolerance;
    int max_iterations;
    int starts;       /* the first from the guess, the others from seeded random ones */
    PlanSeries guess; /* where the search starts; a series of any length is stretched over the horizon */
    PlanSeries loss_gradient; /* a loss's, in the plan; if it has `states`, it has `controls` too */
    uint64_t seed;
    double *box_min, *box_max; /* per state, for hjb; infinite or NULL for the default */
    int start;                 /* which of the starts is being planned; only starts.c sets it */
    bool only_guesses;  /* for a later plan, so that its integration need not be refined; only switched.c sets
                           it */
    int least_substeps; /* where `substeps` is left to the planner; only held_tables.c sets it */
    bool costates;      /* wanted in the plan */
    bool margin_curves; /* wanted in the plan */
    bool sensitivities; /* wanted in the plan */
    bool extrapolate;   /* else a neural model is kept near the range of its data */
} PlanRequest;

static inline double plan_accuracy(const PlanRequest *request) {
    return request->accuracy > 0 ? request->accuracy : PLAN_DEFAULT_ACCURACY;
}

/* Checks a request without solving it. Errors' paths are the request's. */
bool plan_validate(Arena *arena, const PlanRequest *request, Error *error);
/* The part of that which is the same for every method. Writes the request's scenario, settled. */
bool plan_settle(const PlanRequest *request, Scenario *scenario, Error *error);
/* Whether the request says nothing of its steps. */
bool plan_leaves_grid_open(const PlanRequest *request);
/* Whether nothing in the request fixes the grid. */
bool plan_chooses_grid(const PlanRequest *request);
/* How many values of the controls a step has. */
int plan_step_controls(const PlanRequest *request);
/* How many steps of that scenario make one segment. */
int plan_segment_steps(const PlanRequest *request, const Scenario *scenario);

static inline bool plan_wants_derivatives(const PlanRequest *request) {
    return request->sensitivities || request->loss_gradient.states;
}
