/* A fit of parameters under way, and the fits that compete to be its result. */
#pragma once

#include "fit/schedule.h"

/* A loss that ends any search at once, and one that calls for another start. A constant has a loss of 1. */
#define EXACT_LOSS 1e-4
#define POOR_LOSS 0.3

/* Its *values* are the flow's parameters, and then the constant states: the parameters that have a value for
 * each trajectory. The fitter's bounds cover both. */
typedef struct {
    Fitter fitter;
    const Model *model; /* of the parameters that are not fitted; may be NULL */
    Learned learned;
    bool *known; /* the starts that the flow takes as declared; see known_starts_create() */
} Calibration;

typedef struct {
    Estimate estimate;
    bool *known;
    double penalty; /* multiplies its loss, for the declared starts that it gave up */
} CandidateFit;

/* One like `like`, whose flow is ignored, on records with as many trajectories. It knows no start yet. */
Calibration calibration_create(Arena *arena, const Calibration *like, const Records *records);
void calibration_assume(const Calibration *calibration, const bool *known);
int calibration_values(const Calibration *calibration);
/* Of `known`. */
size_t calibration_starts(const Calibration *calibration);

/* At some values, with the starts that are known now. */
CandidateFit candidate_create(Arena *arena, const Calibration *calibration, const double *values);
CandidateFit candidate_clone(Arena *arena, const Calibration *calibration, const CandidateFit *from);
void candidate_copy(const Calibration *calibration, const CandidateFit *from, CandidateFit *to);
bool candidate_is_better(const CandidateFit *a, const CandidateFit *b);

/* Runs a schedule under the candidate's known starts, which become the flow's; see schedule_run(). */
bool candidate_fit(Arena *arena, Calibration *calibration, Schedule schedule, CandidateFit *candidate);
/* The schedule that a search begins with. */
Schedule calibration_schedule(const Records *records);
/* One that goes on from an estimate, on its own windows. */
Schedule calibration_resume(const Records *records, const Estimate *estimate);
