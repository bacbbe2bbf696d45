/* Model predictive control: given the plant's state or measurements of it, the control to apply now.
 *
 * A controller lives in the arena that it was created in, and allocates nothing afterwards, except to store a
 * forecast longer than any before, when its program needs far more rows or pieces than it set room aside for
 * (as when limits bind between many nodes, or events come within its horizon), when its substeps change, and
 * for a search that has to round off kinks. It serves one thread at a time. */
#pragma once

#include "controller/packing.h"
#include "estimate/estimator.h"
#include "plan/plan.h"
#include "scenarios/set.h"

typedef enum { MODE_CONVERGED, MODE_REALTIME, MODE_COUNT } ControllerMode;
extern const char *const MODE_NAMES[MODE_COUNT];

/* Zero is the default of every option. */
typedef struct {
    Scenario scenario; /* its signals may have any length, a value per step from the first step's time on */
    ControllerMode mode;
    bool shrinking;
    bool extrapolate;      /* as in PlanRequest */
    Enforcement enforce;   /* likewise; a real-time step keeps limits at its nodes only */
    Integrator integrator; /* auto, RK4 or Radau */
    int substeps;
    double tolerance;
    double deadline_ms; /* of a step */
    double delay;       /* from a step's time until its control acts */
    EstimatorSpec estimator;
    ScenarioSet scenarios; /* that it plans for; its estimator follows the one above */
} ControllerSpec;

/* What stays in force until it is changed again. Any array may be NULL. A series' own times are on the steps'
 * clock. */
typedef struct {
    const Signal *settings;  /* count 0 for no change */
    const double *since;     /* when each series starts, as forecast.h numbers them; NAN or NULL for now */
    const double *min, *max; /* per state, then per control; NAN for no change, infinite for no bound */
    const Signal *min_series, *max_series; /* likewise, in their place; count 0 for no change */
    const double *final;                   /* per state; NAN for no change, infinite for no target */
} ControllerChanges;

/* Count 0 if that side of the variable's bounds stays as it is. */
Signal controller_changed_bound(const ControllerChanges *changes, int variable, bool upper);

typedef struct {
    double time;                /* NAN for one step after the last */
    const double *state;        /* all of it; or NULL, and then: */
    const double *measurements; /* per state, then per output; NAN where there is none. May be NULL */
    const double *applied;      /* per control, NAN where it was the one returned. May be NULL */
    double deadline_ms;         /* 0 for the controller's */
    ControllerChanges changes;
    bool prediction;
} ControllerStep;

/* The arrays are the controller's, and last until its next step. */
typedef struct {
    const double *control; /* always finite and within bounds */
    PlanStatus status;
    const char *reason; /* NULL when optimal or approximate */
    double time;        /* the step's */
    bool cold;          /* it could not start from an earlier plan */
    int iterations;
    double solve_ms;            /* all of its work, with what controller_prepare() did for it */
    double wait_ms;             /* the part that came after the state */
    const double *estimate;     /* per state; NULL if the state was given */
    const double *disturbances; /* laid out as in the spec, NAN where not estimated; NULL if none is */
    Names limited_by_data;      /* the states and controls that a model's range held back */
    /* If asked for, and there is a plan (else nodes is 0): its time, states and outputs, and nodes - 1 values
     * of each control. */
    Trajectory prediction;
    const double *controls;
} ControllerReply;

typedef struct Controller Controller;

/* Checks a spec without building anything. Errors' paths are the request's. */
bool controller_validate(const ControllerSpec *spec, Error *error);

/* Of creating a controller from a valid spec. */
Footprint controller_footprint(const ControllerSpec *spec);

/* The spec, with its system and model, must last as long as the controller. This makes one nominal plan,
 * which the monitor can cut short. It is refused if it will not fit in the arena's budget. */
Controller *controller_create(Arena *arena, const ControllerSpec *spec, const Monitor *monitor, Error *error);

/* These fail only for a wrong request, and then change nothing. Call them inside arena_try() on the
 * controller's arena. */
bool controller_change(Controller *controller, const ControllerChanges *changes, Error *error);
bool controller_step(Controller *controller, const ControllerStep *step, ControllerReply *reply,
                     Error *error);

/* Does the part of the next step's work that needs no state, on the guess that it comes when it is due and
 * changes nothing. It is optional, and ends the life of the last reply's arrays. Call it as you do a step. */
void controller_prepare(Controller *controller);

/* After a step: its clock, its estimate, and the controls that still bear on the plant. Its changes are not
 * among them, nor is its plan. */
void controller_save(const Controller *controller, Packer *out);
/* For a controller of the same spec, which has had the same changes but no step. False, and nothing changes,
 * if it cannot have saved that. Call it as you do a step. */
bool controller_restore(Controller *controller, Unpacker in);

/* From now on, this monitor ends a step as its deadline would, and the filter's work too. */
void controller_watch(Controller *controller, const Monitor *monitor);

/* The steps that it settled on, and how it integrates them now. */
int controller_steps(const Controller *controller);
IntegratorChoice controller_integration(const Controller *controller);
/* When a series with a value per step began, as forecast.h numbers them; NAN if it has yet to. */
double controller_series_start(const Controller *controller, int series);
