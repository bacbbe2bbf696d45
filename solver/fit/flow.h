/* A model as a learner sees it: one integration step and the sensors, for a tile of points, with derivatives
 * in the states and in whatever is being learned. It hides whether that is parameters or weights. */
#pragma once

#include "data/records.h"
#include "model/binding.h"

/* What is learned of a model: some of the system's settings, or its network's weights, or nothing. */
typedef struct {
    const int *settings;
    int setting_count;
    bool weights;
    bool only_runs; /* flow_differentiate() is never called: backprop gives the weights' derivatives */
} Learned;

typedef struct {
    const Records *records;
    const Network *network; /* may be NULL */
    int states, parameters;
    int derivative_lanes; /* the most that flow_differentiate() takes; the rest take TILE */

    /* The points, which the caller fills in. */
    Rows state, forcing;
    double *time, *duration;

    Rows next;               /* the states after a step */
    Rows readings;           /* per channel, and then the entries of `sensor_jacobian` */
    Pattern sensor_jacobian; /* columns are the states, then the parameters */
    struct FlowMaps *maps;
} Flow;

/* The parts of a flow. The binding's inputs are the states, learned settings, forcing and time. */
Binding flow_bind(Arena *arena, const Records *records, const Model *model, Learned learned,
                  const Monitor *monitor);
/* Its last input is the duration. For `reverse_only`, see map.h. */
const Map *flow_step(Arena *arena, const Binding *binding, bool reverse_only);
const Map *flow_sensor(Arena *arena, const Records *records, const Binding *binding);

/* The model may be NULL. When its weights are learned, the flow writes to them. */
Flow *flow_create(Arena *arena, const Records *records, const Model *model, Learned learned);
void flow_set_parameters(const Flow *flow, const double *parameters);
/* From now on, its results are NaN once this monitor says to stop. */
void flow_watch(const Flow *flow, const Monitor *monitor);

/* Sets `next`. A discrete system's steps have a duration of 1, or 0 to stay put. */
void flow_advance(const Flow *flow, int lanes);
/* Sets `readings`; the Jacobian too, if asked. */
void flow_sense(const Flow *flow, int lanes, bool with_jacobian);

/* The step's derivatives, as a matrix per lane with a row per state. Those in the states are square. Rows of
 * those in the parameters are `stride` apart, and what lies between them is left alone. */
void flow_differentiate(const Flow *flow, int lanes, double *in_states, double *in_parameters, size_t stride);
