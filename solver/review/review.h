/* Decides how a log is to be read: which values are gross outliers, where another sitting begins, and
 * which controls and inputs ramp. The data's looks raise each question, and fits of a model settle it. */
#pragma once

#include "data/outliers.h"
#include "noise/residuals.h"
#include "review/gaps.h"

typedef struct {
    const Flow *flow;
    const Model *model;
    const Estimate *estimate;
    void *result; /* the caller's own */
} PilotFit;

/* The model that is fitted for this. */
typedef struct {
    /* `earlier` is NULL, or a fit that differs only in its holds or pauses, and then no other start need be
     * tried unless `thorough`. False if the model blows up. */
    bool (*fit)(Arena *arena, void *context, const Treatment *treatment, const PilotFit *earlier,
                bool thorough, PilotFit *fit);
    const ResidualTests *(*test)(const PilotFit *fit); /* under the noise that it finds; may return NULL */
    /* Whether the first fit, as it stands and under its noise, is likelier on the second one's records. */
    bool (*suits)(const PilotFit *fit, const PilotFit *other);
    void *context;
    bool physical; /* its states are the plant's, so its fit gains by running across a pause */
    bool stand_in; /* for a model of another kind, so it is fitted only if there is a question */
    bool doubtful; /* it may lack what that model has, so a ramp needs clear evidence */
} Pilot;

typedef struct {
    OutlierRows outliers;
    Gaps gaps;
    bool lacked_memory; /* for a fit that would have settled a question */
} LogReview;

/* `records` are the log as it stands. Returns the last fit, which is under the treatment
 * unless the pilot is a stand-in. Its `result` is NULL if no fit was needed, and its `flow` if none stayed
 * finite. */
PilotFit review_log(Arena *arena, const Records *records, bool choose_holds, const Pilot *pilot,
                    const Monitor *monitor, Treatment *treatment, LogReview *review);

LogReview review_copy(Arena *arena, LogReview review);
