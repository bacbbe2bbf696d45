/* A model as a learner sees it: one integration step and the sensors, for a tile of points, with derivatives
 * in the states and in whatever is being learned. It hides whether that is parameters or weights. */
#pragma once

#include "data/known_starts.h"
#include "data/moving_edges.h"
#include "integrate/stepper.h"
#include "model/binding.h"
#include "optimize/prior.h"

/* What is learned of a model: some of the system's settings, or its network's weights, or nothing. */
typedef struct {
    const int *settings;
    int setting_count;
    bool weights;
    bool last_layer; /* of the weights, only the last layer's and the linear part's */
    bool only_runs;  /* flow_differentiate() is never called: backprop gives the weights' derivatives */
    int blur; /* how widely jumps in the equations are blended: from 0, for accuracy, to FLOW_MOST_BLUR */
    const bool *known_starts;   /* see known_starts_create() */
    const GaussianPrior *prior; /* NULL, or on those of the settings that are weights of functions */
} Learned;

enum { FLOW_MOST_BLUR = 2 };

/* How windows are integrated: by RK4 in even steps, or by Radau IIA, which cuts those up where their errors
 * ask for it. */
typedef struct {
    Integrator integrator;
    int substeps;      /* even ones, in an interval of average length */
    double tolerance;  /* Radau: of a step's error, over the size of each state */
    int most_substeps; /* Radau: it gives up at about the work of RK4 with so many */
} Integration;

static inline Integration integration_by_rk4(int substeps) {
    return (Integration){.integrator = INTEGRATOR_RK4, .substeps = substeps};
}

typedef struct Flow {
    const Records *records;
    const Network *network;     /* may be NULL */
    const KnownStarts *starts;  /* may be NULL */
    const MovingEdges *edges;   /* NULL unless a dead time is learned */
    const GaussianPrior *prior; /* on the parameters; may be NULL */
    int states, parameters;
    int derivative_lanes; /* the most that flow_differentiate() takes; the rest take TILE */

    /* The points, which the caller fills in. */
    Rows state, forcing;
    double *time, *duration;

    Rows next;               /* the states after a step */
    Rows errors;             /* and estimates of their errors */
    Rows readings;           /* per channel, and then the entries of `sensor_jacobian` */
    Pattern sensor_jacobian; /* columns are the states, then the parameters */
    /* NULL unless outputs are learned with the weights. Per lane and channel, its derivatives in those, which
     * flow_differentiate() sets. */
    double *sensor_in_weights;
    struct FlowMaps *maps;

    double step_seconds; /* roughly, for one lane; it decides only how work is cut up for threads */
    /* Copies with rows of their own, for helper threads. They take RK4 steps with this flow's parameters. */
    const struct Flow **copies;
    int copy_count;
} Flow;

/* The parts of a flow. The binding's inputs are the states, learned settings, forcing and time. */
Binding flow_bind(Arena *arena, const Records *records, const Model *model, Learned learned,
                  const Monitor *monitor);
/* Its last input is the duration. For `reverse_only`, see map.h. */
const Map *flow_step(Arena *arena, const Binding *binding, Integrator integrator, bool reverse_only);
const Map *flow_sensor(Arena *arena, const Records *records, const Binding *binding);

/* Into how many equal parts work of so many seconds is worth cutting: a power of two. */
int flow_parts_for(double seconds);

/* The model may be NULL. When its weights are learned, the flow writes to them. */
Flow *flow_create(Arena *arena, const Records *records, const Model *model, Learned learned);
/* False if they make a dead time negative. */
bool flow_set_parameters(const Flow *flow, const double *parameters);
/* From now on, its results are NaN once this monitor says to stop. */
void flow_watch(const Flow *flow, const Monitor *monitor);

/* A flow is made with RK4, and with Radau IIA only by this. False if that does not fit in memory. */
bool flow_add_radau(const Flow *flow);

/* Fills in one lane. */
void flow_load(const Flow *flow, int lane, WindowPoint point, const double *states);
/* Sets `next`. A discrete system's steps have a duration of 1, or 0 to stay put. */
void flow_advance(const Flow *flow, Integrator integrator, int lanes);
/* A step of RK4 from one point. Learned functions are costly enough to be quicker so than in a block of
 * lanes. False, with nothing done, for a system without any. */
bool flow_advance_alone(const Flow *flow, WindowPoint point, const double *states, double *next);
/* Sets `next` by Radau IIA, and `errors`. */
void flow_advance_checked(const Flow *flow, int lanes);
/* Sets `readings`; the Jacobian too, if asked. */
void flow_sense(const Flow *flow, int lanes, bool with_jacobian);

/* The step's derivatives, as a matrix per lane with a row per state. Those in the states are square. Rows of
 * those in the parameters are `stride` apart, and what lies between them is left alone. */
void flow_differentiate(const Flow *flow, Integrator integrator, int lanes, double *in_states,
                        double *in_parameters, size_t stride);
