/* Dead times that are being fitted. A longer one makes each edge of its delay later, so the rates from before
 * the edge act for that much longer: the states' derivative in it jumps there, by the rates before less those
 * after. Between edges it is carried along as any other, and a ramp's slope adds to it; see forcing.h. */
#pragma once

#include "data/window_grid.h"
#include "model/binding.h"

typedef struct {
    const Records *records;
    double *settings; /* with the fitted ones as they are now */
    const int *fitted;
    int parameters;
    double *slopes; /* per delay and then per parameter: the dead time's derivative */

    const Map *field;
    Rows before, after; /* its results on either side */
    double *saved;      /* a row of its inputs */
    double *jumps;      /* per lane, then per state, then per parameter */
    bool *jumped;       /* per lane */
} MovingEdges;

/* NULL unless a dead time depends on one of the fitted settings. The binding's inputs are the states, those
 * settings, the forcing and the time. */
MovingEdges *moving_edges_create(Arena *arena, const Records *records, const Model *model,
                                 const Binding *binding, const int *fitted, int lanes);

/* Sets the records' dead times, and `slopes`. False, with neither changed, if one would be negative. */
bool moving_edges_set(const MovingEdges *edges, const double *parameters);

/* Sets `jumps` and `jumped` for some points, which are in the lanes of the binding's inputs. */
void moving_edges_differentiate(const MovingEdges *edges, Rows inputs, const WindowPoint *points, int count);
