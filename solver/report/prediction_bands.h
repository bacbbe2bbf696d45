/* Where a prediction may lie, given what is not known of its model and of its start. */
#pragma once

#include "report/prediction_run.h"

typedef enum {
    BAND_MODEL,      /* holds the plant's response, if nothing disturbs it */
    BAND_WITH_NOISE, /* holds its measurements, under the model's process and measurement noise too */
    BAND_KINDS
} BandKind;

typedef struct {
    Band of[BAND_KINDS];
    int rows; /* in each series, which has all trajectories end to end */
    NamedValue
        *coverage; /* per channel: the share of measurements after the warm-up in the band with noise */
    int diverged;  /* draws */
} PredictionBands;

/* `starts` and `all` are the model's own. */
PredictionBands prediction_bands(Arena *arena, const PredictRequest *request, const PredictionData *data,
                                 const Estimate *starts, const Trajectory *all, const Monitor *monitor);
