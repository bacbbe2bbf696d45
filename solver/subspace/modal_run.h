/* Free runs of a modal model, and their derivatives in its unknowns. */
#pragma once

#include "optimize/normal.h"
#include "subspace/disturbance.h"
#include "subspace/drive.h"
#include "subspace/modes.h"

typedef struct {
    double *value;       /* in the model */
    double lower, upper; /* infinite when absent */
    bool linear;         /* the outputs are linear in all of these together */
} ModalUnknown;

/* How an output's errors count. */
typedef struct {
    double weight;
    OutputDisturbance disturbance;
} OutputWeight;

typedef struct ModalRun ModalRun;

/* The run reads the model's numbers afresh each time. */
ModalRun *modal_run_create(Arena *arena, const Drive *drive, ModalModel *model);

/* The shared unknowns, and then each stretch's start. */
BlockStructure modal_run_structure(const ModalRun *run);
const ModalUnknown *modal_run_unknowns(const ModalRun *run);
/* Roughly the nanoseconds of a linearisation on so many values. Budgets count these, and read no clock. */
double modal_pass_work(const ModalModel *model, double values);

/* Adds a row for each error's weighted innovation, and returns their sum of squares. */
double modal_run_linearize(ModalRun *run, const OutputWeight *weights, NormalEquations *normal);
/* Writes the error per step and output, NAN where there is none; and unless `path` is NULL, the states at
 * each row of the records. */
void modal_run_errors(ModalRun *run, double *errors, double *path);
