/* What a simulation is asked to do. */
#pragma once

#include "integrate/stepper.h"
#include "model/scenario.h"

typedef struct {
    Scenario scenario; /* with no `steps`, a control given as a series sets them */
    Signal *controls;  /* per control; count 0 is an error. One with times of its own has its own hold too */
    Integrator integrator;
    Hold hold;
    /* Of a fixed-step integrator, in each piece between events. With 0, Radau has error control, and the
     * others take one. */
    int substeps;
    /* If given, this is called before each step with a value per symbol. It may change the states there, and
     * the values of `controls` from then on, which must have times and a zero hold. It needs error control.
     */
    bool (*feedback)(void *context, int node, double *point, Error *error);
    /* If given, this is shown a value per symbol at every node and, unless the system is discrete, at many
     * moments within each step. The last node counts as a step. */
    void (*observe)(void *context, int step, const double *point);
    void *context;
} SimulateRequest;
