/* Free runs of a modal model, and their derivatives in its unknowns. */
#pragma once

#include "optimize/normal.h"
#include "subspace/drive.h"
#include "subspace/modes.h"

typedef struct {
    double *value;       /* in the model */
    double lower, upper; /* infinite when absent */
    bool linear;         /* the outputs are linear in all of these together */
} ModalUnknown;

typedef struct ModalRun ModalRun;

/* The run reads the model's numbers afresh each time. */
ModalRun *modal_run_create(Arena *arena, const Drive *drive, ModalModel *model);

/* The shared unknowns, and then each stretch's start. */
BlockStructure modal_run_structure(const ModalRun *run);
const ModalUnknown *modal_run_unknowns(const ModalRun *run);
/* How many are shared, without laying out a run. */
int modal_shared_unknowns(const ModalModel *model);

/* Adds a row for each error, times its output's weight, and returns their sum of squares. */
double modal_run_linearize(ModalRun *run, const double *weights, NormalEquations *normal);
/* Writes the error per step and output, NAN where there is none; and unless `path` is NULL, the states at
 * each row of the records. */
void modal_run_errors(ModalRun *run, double *errors, double *path);
