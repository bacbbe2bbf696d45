/* The best-guess loop (Howe 2021, Algorithm 4): run the plant, fit a model, plan with it, and run the plant
 * near that plan, until the plant follows the plan.
 *
 * Each round is a call of train(), plan_solve(), trials_choose() and sample(), just as a user with a real rig
 * would make them. */
#pragma once

#include "model/scenario.h"
#include "train/train.h"

enum { MAX_EXPLORED_TRAJECTORIES = 10000 };

typedef struct {
    int trajectories;      /* the most runs of the plant */
    double noise;          /* as in a sample */
    const Scenario *plant; /* NULL for the learner's own system */
} Exploration;

typedef struct {
    int trajectories; /* that the model of this round was fitted to */
    const char *plan_status;
    double cost; /* of its plan, by the model */
    /* How far the plant's run was from the plan, at worst, as a fraction of a state's range. Noise counts. */
    double surprise;
} ExploreRound;

typedef struct {
    TrainResult training; /* the last, but with the iterations and the loss curve of all */
    ExploreRound *rounds;
    int round_count;
    int trajectories;
    bool confirmed; /* the plant did what the model's own plan says */
} ExploreResult;

/* The request has no data. Errors' paths are the request's. */
bool explore_validate(Arena *arena, const TrainRequest *request, Exploration exploration, Error *error);

/* Past the monitor's deadline it returns the latest model; when cancelled, ERROR_STOPPED. */
bool explore(Arena *arena, const TrainRequest *request, Exploration exploration, const Monitor *monitor,
             ExploreResult *result, Error *error);

/* As train_dry_run(). */
Model explore_dry_run(Arena *arena, const TrainRequest *request, Exploration exploration);
