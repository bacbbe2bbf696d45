/* The steps of a prediction under one model: reading the data, fitting the starts, and running on. */
#pragma once

#include "base/random.h"
#include "data/outliers.h"
#include "fit/estimate.h"
#include "posterior/bands.h"
#include "review/gaps.h"

typedef struct {
    const System *system;
    const Model *model; /* may be NULL */
    DataSource data;
    int warmup; /* rows of each trajectory whose measurements may set its start state; 0 for the default */
    /* Each warm-up lasts from the first measurement on, and a trajectory with none runs from a guess. So this
     * takes any data that a training does. */
    bool waits;
    bool with_data; /* in the result */
    BandOptions bands;
    /* For those: the system under a drawn model, or NULL. That may be the same one. */
    const System *(*system_under)(Arena *arena, const System *system, const Model *draw);
} PredictRequest;

typedef struct {
    Records logged, all, head; /* the last two are without outliers */
    Gaps gaps;                 /* a run begins after each that is not joined */
    int warmup;
} PredictionData;

/* A trajectory's first row after its warm-up. */
static inline int prediction_first_scored(const PredictionData *data, int run) {
    return data->all.runs[run].first + data->head.runs[run].end - data->head.runs[run].first;
}

/* Errors' paths are the request's. */
bool prediction_read(Arena *arena, const PredictRequest *request, Gaps gaps, PredictionData *data,
                     Error *error);
Records prediction_without_outliers(Arena *arena, const PredictRequest *request, const PredictionData *data,
                                    LoggedCells outliers);

/* Fitted to the warm-up; from those of a like model, unless that is NULL. */
Estimate prediction_starts(Arena *arena, const Model *model, const Records *head, const Estimate *near,
                           const Monitor *monitor);

/* All trajectories, end to end. It has the model's process noise unless `noise` is NULL. */
Trajectory prediction_run(Arena *arena, const PredictRequest *request, const PredictionData *data,
                          const Estimate *starts, Random *noise, const Monitor *monitor);

/* The place of a name among the states and then the outputs, or -1. */
static inline int prediction_series(const System *system, const char *name) {
    const int output = names_find(system_outputs(system), name);
    return output < 0 ? names_find(system_states(system), name) : system->spec.state_count + output;
}
