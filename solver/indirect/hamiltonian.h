/* The controls that minimise a Hamiltonian, at many points side by side.
 *
 * H is the sum of a map's outputs, weighted by the costates and by 1 for the last, which is the cost. The map
 * is the dynamics or a whole step, of order 2, and its variables are the states and then the controls. */
#pragma once

#include "transcribe/shooting.h"

typedef struct Hamiltonian Hamiltonian;

/* The points. All rows are whole blocks long, and are read anew at each call. */
typedef struct {
    Rows inputs;   /* the map's; their controls are where the search starts, and are replaced */
    Rows costates; /* per state */
    int lanes;
    bool at_nodes; /* lane k is node k, and has its bounds; else all have the first node's */
} HamiltonianPoints;

/* The controls' bounds and scales are those of the shooting's program. */
Hamiltonian *hamiltonian_create(Arena *arena, const Shooting *shooting, const Map *map,
                                HamiltonianPoints points);

/* Minimises H + proximal/2 |(u - start) / scale|^2 within the bounds. Where that is linear, it gives a
 * bound. If `slopes` are given, a row per control, a linear term makes them H's at the start. */
void hamiltonian_minimize(Hamiltonian *hamiltonian, double proximal, Rows slopes);

/* dH/du at the present controls, with the linear term of the latest minimisation. */
Rows hamiltonian_slopes(Hamiltonian *hamiltonian);
