/* Reverse-mode derivatives of a map, in its variables and in the weights of any networks inside it.
 *
 * A map f is recorded at a tile of points, and then gives, for any number of adjoints a, the gradient of a'f.
 * At order 2 it is recorded with multipliers y, and gives the gradient of a'f + y'J d for any direction d:
 * how the gradient of y'f changes as y moves along a, and the variables along d.
 *
 * Compositions are opened down to their parts, so the cost is that of a few evaluations, however many the
 * variables and weights. Any other map takes part through its own Jacobian and Hessian. */
#pragma once

#include "expr/map.h"

typedef enum {
    WEIGHTS_FIXED,
    WEIGHTS_PER_LANE, /* a gradient for each lane */
    WEIGHTS_SUMMED,   /* one over all lanes and runs, to single precision; only at order 1 */
} WeightMode;

enum {
    PER_LANE_TILE = 24, /* with RK4's four stages side by side, a network then works on about a TILE */
    SUMMED_TILE = 32, /* the default minibatch; with WEIGHTS_SUMMED, `lanes` is this or half, in every run */
};

typedef struct {
    int lanes; /* the most that a run will have */
    WeightMode weights;
    int records;  /* how many are kept at once; 0 means 1 */
    int directed; /* at order 2, the direction moves only the first so many variables */
} PullbackOptions;

typedef struct {
    int weight_count; /* up to the last that the map uses; 0 if they are fixed */
    /* The rows of the selected record. Those of one table are neighbours in memory. */
    Rows inputs, multipliers; /* read by pullback_record() */
    Rows outputs;
    Rows adjoints, direction; /* read by pullback_run() */
    Rows gradient;            /* per variable */
    struct PullbackWork *work;
} Pullback;

/* The map's order is 1 or 2. */
Pullback *pullback_create(Arena *arena, const Map *map, PullbackOptions options);
void pullback_select(const Pullback *pullback, int record);
void pullback_record(const Pullback *pullback, int lanes);
/* On as many lanes as were last recorded. */
void pullback_run(const Pullback *pullback);

/* With WEIGHTS_SUMMED, before recording: takes the weights as they now are, and zeroes their gradient. */
void pullback_reset(const Pullback *pullback);
/* Writes the gradient in the weights that the map uses: the sum so far, or else the last run's for each lane
 * k, at gradient + k * stride. */
void pullback_weights(const Pullback *pullback, double *gradient, size_t stride);

/* The rest is for the owners of weights. */

/* Rows at one call of a map with weights. The gradient wanted is that of the calls' sum of adjoints times
 * outputs or, at order 2, its rate of change along the tangents. */
typedef struct {
    Rows inputs, adjoints, input_tangents, adjoint_tangents;
} WeightedCall;

typedef struct WeightRules {
    /* With WEIGHTS_PER_LANE, the map's Jacobian serves for its inputs. `recorded` says that those are new. */
    void *(*open_per_lane)(Arena *arena, const void *owner, int order, int calls, int most_lanes);
    void (*per_lane)(void *context, const WeightedCall *calls, bool recorded, int lanes, double *gradient,
                     size_t stride);
    /* With WEIGHTS_SUMMED, these run in place of the map. Each call of each record has a slot. */
    void *(*open_summed)(Arena *arena, const void *owner, int slots, int lanes);
    void (*reset)(void *context);
    void (*forward)(void *context, int slot, Rows inputs, Rows outputs);
    void (*backward)(void *context, int slot, Rows output_adjoints, Rows input_adjoints);
    void (*sum)(const void *context, double *gradient);
} WeightRules;
