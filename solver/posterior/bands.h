/* The range that holds a given share of the runs of models drawn from one's uncertainty. */
#pragma once

#include <stdint.h>

#include "base/monitor.h"
#include "model/scenario.h"

enum { MAX_BAND_DRAWS = 10000 };

typedef struct {
    double level; /* the share; 0 if no bands are wanted */
    int draws;
    uint64_t seed;
} BandOptions;

/* The fewest draws that have one beyond each edge, and the default number. */
int band_least_draws(double level);
int band_usual_draws(double level);

/* A run's cells are a series per state, and then per output. */
size_t band_cell_count(const System *system, int nodes);
void band_cells(const System *system, const Trajectory *trajectory, double *cells);

/* Per cell of the runs. An edge is infinite where too many of them blew up. */
typedef struct {
    double *low, *median, *high;
} Band;

typedef struct {
    const Model *model;
    BandOptions options;
    int kinds;            /* of runs, each of which gets a band */
    size_t cells;         /* the numbers in a run */
    const double *centre; /* the model's own run */
    /* Writes a drawn model's run of each kind, into cells that are NAN until then. Calls run side by side,
     * and what they allocate is given back. */
    void (*run)(Arena *arena, const void *context, const Model *draw, uint64_t seed, double *runs);
    const void *context;
} BandProblem;

/* For a model that is uncertain. Writes a band per kind, and returns how many draws blew up where the centre
 * does not. If the monitor stops it, the bands are of no use. */
int bands_find(Arena *arena, const BandProblem *problem, const Monitor *monitor, Band *bands);

/* Widens some cells for independent normal noise. */
void band_add_noise(Band band, double level, double deviation, size_t first, size_t count);

/* What bands_find() keeps, apart from one run's own work. */
double bands_bytes(const Model *model, BandOptions options, int kinds, double cells);
