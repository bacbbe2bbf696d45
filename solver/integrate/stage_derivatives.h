/* The derivatives of a step of implicit substeps, by the implicit function theorem.
 *
 * The stages' tangents S solve M S = dr/dz, for the step's variables z. A backward sweep through the substeps
 * finds, by M's transpose, the weights on the field's outputs that make the weighted step stationary in the
 * stages. The step's Hessian is then the sum over all points of S' H S, where H is the field's with those
 * weights. Tangents are kept in panels, of PANEL columns each. Where the field falls into independent parts,
 * as stacked scenarios do, a column serves one variable of each. */
#pragma once

#include "integrate/stages.h"

/* An entry of one of the field's matrices, in a list that belongs to a row or to a panel. */
typedef struct {
    int entry, column;
} ListedEntry;

/* List i has the items from starts[i] up to starts[i + 1]. */
typedef struct {
    int *starts;
    ListedEntry *items;
} EntryLists;

typedef struct {
    Stages *stages;
    const Map *step;
    const struct StageDerivativeKernels *kernels;
    int panels, part_count;
    int *parts, *columns; /* per variable */
    int jacobian_rows;    /* the states', and then each integral's, part by part */
    EntryLists held;      /* per panel: the Jacobian's entries in variables that are not states */
    EntryLists curvature; /* per variable: its whole row of the Hessian */
    LIST(int) curved;     /* the variables whose rows are not empty, part by part */

    Rows adjoints;    /* per output of the field */
    double *history;  /* per substep: the stages' states, and then their weights */
    double *tangents; /* of the points. Without a Hessian, only one panel is kept at a time */
    int tangent_rows; /* in a panel */
    /* For each Vector of lanes: the Jacobian so far, and the Hessian's lower triangle of panels by panels for
     * each part. */
    double *jacobian, *hessian;
    size_t jacobian_size, hessian_size; /* per lane */
} StageDerivatives;

/* The first two need the factors, and the field's derivatives, at the selected substep's solution. */
typedef struct StageDerivativeKernels {
    /* Takes the adjoints from the substep's end to its start, and sets the points' weights. */
    void (*pull_back)(const StageDerivatives *work);
    /* Takes the Jacobian and the Hessian through the substep. */
    void (*push_forward)(const StageDerivatives *work, int substep);
    /* Writes the entries of the step's patterns. */
    void (*write)(const StageDerivatives *work, Rows entries, int first);
} StageDerivativeKernels;

SIMD_DECLARE(const StageDerivativeKernels, STAGE_DERIVATIVE_KERNELS);

/* Gives a step its patterns and its `differentiate`. Returns the stages, which its `evaluate` may share. */
Stages *stage_derivatives_attach(Arena *arena, Map *step, Ode ode, const ImplicitRule *rule, Substep substep);
