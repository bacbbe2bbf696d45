#include "blackbox/selection.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/random.h"
#include "base/rows.h"
#include "blackbox/consensus.h"
#include "blackbox/folds.h"
#include "blackbox/form.h"
#include "blackbox/recipes.h"

enum {
    FEWEST_FOLDS = 2,
    MOST_FOLDS = 10,
    MOST_RECIPES = 128,
    FIRST_ORDERS = 6, /* all of which are tried */
    FIRST_DRIFT_ORDERS = 4,
    EXCERPT_PIECES = 4,
    BASELINE_ITERATIONS = 4,
    JOINT_FOLDS = 5,
    JOINT_SEEDS = 7,
};
/* Of a recipe's trials together: a few seconds. Short logs get the most folds, and need them. */
static const double RACE_WORK = 1.2e10;
/* Scores are logarithms of errors over the baseline's. A blow-up counts as 3 times those. */
static const double WORST_SCORE = 1.1;
static const double HOPELESS = 0.3; /* once the order, the layers and the prior have been varied */
/* How far a recipe may be behind after one fold, and after k, times sqrt(k). Where folds are cheap they are
 * noisy too, so it first gets a fair share of them. */
static const double FIRST_MARGIN = 0.9, MARGIN = 0.6, FAIR_SHARE = 0.4;
/* That one fold of several counts for, since any recipe may land in a poor local minimum. */
static const double MOST_DIFFERENCE = 1;
static const double BASELINE_STRENGTH = 0.1; /* of the prior, which a linear model hardly needs */
static const double SCORING_GRACE = 0.1;     /* seconds, for a trial that the deadline cut short */

typedef struct {
    CandidateNetwork candidate;
    double score;
    bool finished;
} Trial;

/* A recipe in the race, and its trials so far: one for each of the first folds. */
typedef struct {
    int choices[AXIS_COUNT];
    Trial trials[MOST_FOLDS];
    int count;
} RecipeTrials;

typedef struct {
    Arena *arena;
    BlackBoxProblem problem; /* on the rows that are searched */
    Fold folds[MOST_FOLDS];
    double baselines[MOST_FOLDS]; /* per fold, its held-back loss; 0 until that is needed */
    RecipeTrials *recipes, *leader;
    int recipe_count;
    double lag; /* see integrator_lag() */
    double most_work;
    Selection result;
    LossCurve *curve;
    const Monitor *monitor;
} Race;

/* The problem on evenly spread stretches of a long log. */
static BlackBoxProblem shorten(Arena *arena, const BlackBoxProblem *problem, int rows) {
    const StepLog *log = problem->log;
    if (log->rows <= rows)
        return *problem;
    Windows pieces = spans_cut(arena, step_log_whole(log), rows / EXCERPT_PIECES);
    pieces = windows_thin(arena, pieces,
                          clamp_to_int(rint((double)pieces.count * rows / log->rows), 1, pieces.count));
    const StepLog excerpt = step_log_excerpt(arena, log, pieces);
    StateSpace *starts = COPY(arena, StateSpace, problem->starts, problem->start_count);
    for (StateSpace *start = starts; start < starts + problem->start_count; start++) {
        const size_t n = (size_t)start->order;
        double *path = RESERVE(arena, double, (n * excerpt.rows));
        for (int i = 0; i < pieces.count; i++)
            row_copy(path + excerpt.runs[i].first * n, start->path + pieces.items[i].first * n,
                     n * (pieces.items[i].end - pieces.items[i].first));
        start->path = path;
    }
    BlackBoxProblem shorter = *problem;
    shorter.log = COPY(arena, StepLog, &excerpt, 1);
    shorter.starts = starts;
    return shorter;
}

/* The baseline was fitted to the held-back rows too. It is fitted again without them, but keeps its modes,
 * which least squares alone might spoil. */
static void prepare_fold(Race *race, int index) {
    if (race->baselines[index] > 0)
        return;
    const BlackBoxProblem *problem = &race->problem;
    race->folds[index] = fold_create(race->arena, problem->log, problem->validation, index);
    const ArenaMark mark = arena_mark(race->arena);
    CandidateNetwork linear =
        candidate_start(race->arena, problem, &problem->starts[problem->baseline], (HiddenLayers){0});
    linear.substeps *= 3; /* from stable to accurate */
    candidate_hold_modes(&linear);
    const WindowStage stage = {race->folds[index].training, BASELINE_ITERATIONS, 1e-2, BASELINE_STRENGTH};
    if (race->folds[index].scored.count > 0)
        window_fit(race->arena, problem->log, stage, race->monitor, &linear);
    race->baselines[index] =
        fold_score(race->arena, problem->log, &race->folds[index], race->monitor, &linear);
    race->result.work += linear.work;
    arena_rewind(race->arena, mark);
}

typedef struct {
    const Race *race;
    RecipeTrials *recipes[MOST_RECIPES * FEWEST_FOLDS];
    int folds[MOST_RECIPES * FEWEST_FOLDS], count;
} TrialBatch;

static void run_trial(Arena *arena, void *context, int item) {
    const TrialBatch *batch = context;
    const BlackBoxProblem *problem = &batch->race->problem;
    const int index = batch->folds[item];
    const Fold *fold = &batch->race->folds[index];
    const Monitor monitor = monitor_silenced(batch->race->monitor);
    Recipe recipe = recipe_of(problem, batch->race->lag, batch->recipes[item]->choices);
    recipe.hidden.seed = random_bits(&(Random){recipe.hidden.seed}) + (uint64_t)index;
    CandidateNetwork candidate;
    const bool trained = candidate_train(
        arena, problem, (TrainingSet){problem->log, fold->training, &recipe, &monitor}, &candidate);
    const bool stopped = monitor_stopped(&monitor);
    const Monitor lenient = monitor_extended(&monitor, SCORING_GRACE);
    const double loss = trained || (stopped && candidate_is_stable(arena, problem->log, &candidate))
                            ? fold_score(arena, problem->log, fold, &lenient, &candidate)
                            : INFINITY;
    const double baseline = batch->race->baselines[index];
    batch->recipes[item]->trials[index] = (Trial){
        candidate, isfinite(baseline) ? lesser(log(loss / baseline), WORST_SCORE) : WORST_SCORE, !stopped};
}

static double mean_score(const RecipeTrials *tried, int folds) {
    double sum = 0;
    for (int i = 0; i < folds; i++)
        sum += tried->trials[i].score;
    return sum / folds;
}

static double trial_work(const RecipeTrials *tried) {
    double sum = 0;
    for (int i = 0; i < tried->count; i++)
        sum += tried->trials[i].candidate.work;
    return sum / tried->count;
}

static double penalty(const Race *race, const RecipeTrials *tried) {
    return recipe_penalty(&race->problem, race->lag, tried->choices, &tried->trials[0].candidate.shape);
}

/* How far one is behind the leader, on the folds that both have run. */
static double deficit(const Race *race, const RecipeTrials *tried) {
    const RecipeTrials *leader = race->leader;
    const int folds = min_int(tried->count, leader->count);
    const double most = folds > 1 ? MOST_DIFFERENCE : INFINITY;
    const double extra = penalty(race, tried) - penalty(race, leader);
    double sum = 0;
    for (int i = 0; i < folds; i++)
        sum += clamp(tried->trials[i].score - leader->trials[i].score + extra, -most, most);
    return sum / folds;
}

/* Only the weights of a trial outlive its task. */
static void run_batch(Race *race, TrialBatch *batch) {
    for (int i = 0; i < batch->count; i++)
        prepare_fold(race, batch->folds[i]);
    Arena *scratch = arena_create_child(race->arena);
    parallel_tasks(scratch, batch->count, run_trial, batch);
    for (int i = 0; i < batch->count; i++) {
        RecipeTrials *tried = batch->recipes[i];
        Trial *trial = &tried->trials[batch->folds[i]];

        trial->candidate = candidate_keep(race->arena, &trial->candidate,
                                          fold_trained_row(&race->folds[batch->folds[i]]), race->problem.log);
        race->result.work += trial->candidate.work;
        race->result.iterations += trial->candidate.iterations;
        race->result.trials += trial->candidate.iterations > 0;
        tried->count += tried->count == batch->folds[i] && (trial->finished || tried->count == 0);
    }
    arena_rewind(scratch, (ArenaMark){0});
}

static void report(const Race *race) {
    const Trial *trial = &race->leader->trials[0];
    const int iterations = race->result.iterations;
    curve_add(race->curve, (LossPoint){iterations, trial->candidate.window, trial->candidate.loss,
                                       exp(trial->score) * race->baselines[0]});
    monitor_report(race->monitor,
                   (Progress){"selecting", 0.7 * lesser(1, race->result.work / race->most_work), iterations,
                              trial->candidate.loss});
}

static int affordable_folds(const Race *race) {
    return clamp_to_int(RACE_WORK / trial_work(race->leader), FEWEST_FOLDS, MOST_FOLDS);
}

static bool is_behind(const Race *race, const RecipeTrials *tried) {
    const int folds = min_int(tried->count, race->leader->count);
    if (folds == 0 || folds < (int)(FAIR_SHARE * affordable_folds(race)))
        return false;
    return deficit(race, tried) > (folds == 1 ? FIRST_MARGIN : MARGIN / sqrt(folds));
}

/* Takes the rivals that keep up to `folds` trials. False if the work or the time has run out. */
static bool run_round(Race *race, RecipeTrials **rivals, int count, int folds) {
    TrialBatch batch = {.race = race};
    double work = race->result.work;
    for (int i = 0; i < count; i++)
        for (int fold = rivals[i]->count; fold < folds && !is_behind(race, rivals[i]); fold++) {
            const RecipeTrials *like = rivals[i]->count > 0 ? rivals[i] : race->leader;
            work += like->count > 0 ? trial_work(like) : 0;
            batch.recipes[batch.count] = rivals[i];
            batch.folds[batch.count++] = fold;
        }
    if (batch.count > 0 && race->leader->count > 0 &&
        (work > race->most_work || monitor_stopped(race->monitor)))
        return false;
    run_batch(race, &batch);
    for (int i = 0; i < count; i++)
        if (rivals[i]->count >= max_int(1, race->leader->count) &&
            (race->leader->count == 0 || deficit(race, rivals[i]) < 0))
            race->leader = rivals[i];
    if (batch.count > 0)
        report(race);
    return true;
}

static RecipeTrials *find_recipe(Race *race, const int *choices) {
    for (RecipeTrials *tried = race->recipes; tried < race->recipes + race->recipe_count; tried++)
        if (memcmp(tried->choices, choices, sizeof tried->choices) == 0)
            return tried;
    if (race->recipe_count == MOST_RECIPES)
        return NULL;
    memcpy(race->recipes[race->recipe_count].choices, choices, sizeof race->recipes->choices);
    return &race->recipes[race->recipe_count++];
}

static bool has_rival(const Race *race, RecipeTrials *const *rivals, int count) {
    for (int i = 0; i < count; i++)
        if (rivals[i] != race->leader && !is_behind(race, rivals[i]))
            return true;
    return false;
}

/* Races the leader against its neighbours along an axis; at first, against all the low orders. */
static bool vary(Race *race, RecipeAxis axis) {
    const int size = recipe_axis_size(&race->problem, race->lag, race->leader->choices, axis);
    const bool opening = race->leader->count == 0;
    int choices[AXIS_COUNT], count = 0;
    memcpy(choices, race->leader->choices, sizeof choices);
    RecipeTrials *rivals[MOST_RECIPES];
    for (int i = 0; i < max_int(size, race->leader->choices[axis] + 1); i++) {
        choices[axis] = i;
        if (opening ? i < (race->lag > 0 ? FIRST_DRIFT_ORDERS : FIRST_ORDERS)
                    : abs(i - race->leader->choices[axis]) <= (axis == AXIS_DRIFT ? 2 : size > 0))
            count += (rivals[count] = find_recipe(race, choices)) != NULL;
    }
    for (int round = 0; has_rival(race, rivals, count) || race->leader->count < FEWEST_FOLDS; round++) {
        const int folds = max_int(1, 2 * round);
        if (folds > FEWEST_FOLDS && folds > race->leader->count && folds > affordable_folds(race))
            break;
        if (!run_round(race, rivals, count, folds))
            return false;
    }
    return true;
}

typedef struct {
    const Race *race;
    int fold;
    const double *outputs[JOINT_SEEDS]; /* NULL for one that blew up */
} JointRuns;

static void run_member(Arena *arena, void *context, int item) {
    JointRuns *joint = context;
    const Race *race = joint->race;
    const BlackBoxProblem *problem = &race->problem;
    const Fold *fold = &race->folds[joint->fold];
    const Monitor monitor = monitor_silenced(race->monitor);
    Recipe recipe = recipe_of(problem, race->lag, race->leader->choices);
    recipe.hidden.seed = random_bits(&(Random){recipe.hidden.seed}) +
                         (uint64_t)(MOST_FOLDS + JOINT_SEEDS * joint->fold + item);
    CandidateNetwork candidate;
    const bool ran =
        candidate_train(arena, problem, (TrainingSet){problem->log, fold->training, &recipe, &monitor},
                        &candidate) &&
        isfinite(fold_score(arena, problem->log, fold, &monitor, &candidate));
    joint->outputs[item] = ran ? candidate.outputs : NULL;
}

/* The score of the consensus of several networks by the leader's recipe, on one fold. */
static double joint_score(Race *race, int fold) {
    prepare_fold(race, fold);
    const StepLog *log = race->problem.log;
    const ArenaMark mark = arena_mark(race->arena);
    JointRuns joint = {race, fold, {NULL}};
    parallel_tasks(race->arena, JOINT_SEEDS, run_member, &joint);
    double *agreed = RESERVE(race->arena, double, ((size_t)log->rows * log->outputs));
    for (size_t at = 0; at < (size_t)log->rows * log->outputs; at++) {
        double values[JOINT_SEEDS];
        int count = 0;
        for (int i = 0; i < JOINT_SEEDS; i++)
            if (joint.outputs[i])
                values[count++] = joint.outputs[i][at];
        agreed[at] = count > 0 ? interquartile_mean(values, count) : INFINITY;
    }
    const double ratio = window_loss(log, agreed, race->folds[fold].scored, NULL) / race->baselines[fold];
    arena_rewind(race->arena, mark);
    race->result.trials += JOINT_SEEDS;
    return ratio > 0 ? lesser(log1p(ratio - 1), WORST_SCORE) : WORST_SCORE;
}

/* On a short log, networks that are each no better than the baseline may well be so together. */
static void judge_jointly(Race *race, Selection *selection) {
    const double work = JOINT_FOLDS * JOINT_SEEDS * trial_work(race->leader);
    if (selection->ratio < CLEARLY_BETTER || selection->ratio > exp(HOPELESS) ||
        work > lesser(3 * RACE_WORK, race->most_work / 2))
        return;
    double sum = 0;
    for (int fold = 0; fold < JOINT_FOLDS; fold++)
        sum += joint_score(race, fold);
    selection->ratio = exp(sum / JOINT_FOLDS);
    selection->jointly = true;
    selection->trials = race->result.trials;
    selection->work += work;
}

static Selection conclude(const Race *race, const BlackBoxProblem *problem) {
    const RecipeTrials *leader = race->leader;
    Selection result = race->result;
    int best = 0;
    for (int i = 1; i < leader->count; i++)
        best = leader->trials[i].score < leader->trials[best].score ? i : best;
    result.recipe = recipe_of(problem, race->lag, leader->choices);
    result.best = leader->trials[best].candidate;
    result.ratio = exp(mean_score(leader, leader->count));
    result.held_rows = windows_rows(race->folds[0].scored);
    result.trial_work = trial_work(leader) * problem->log->rows / windows_rows(race->folds[0].training);
    return result;
}

Selection selection_run(Arena *arena, const BlackBoxProblem *problem, int rows, double work, LossCurve *curve,
                        const Monitor *monitor) {
    Race race = {
        .arena = arena,
        .problem = shorten(arena, problem, rows),
        .recipes = NEW(arena, RecipeTrials, MOST_RECIPES),
        /* Higher orders may take a drift for a slow oscillation. */
        .lag = integrator_lag(arena, problem->log, &problem->starts[min_int(1, problem->start_count - 1)]),
        .most_work = work,
        .curve = curve,
        .monitor = monitor};
    race.leader = find_recipe(&race, FIRST_CHOICES);
    prepare_fold(&race, 0);
    if (race.folds[0].scored.count == 0) {
        race.leader->choices[AXIS_ORDER] = problem->baseline;
        return (Selection){.recipe = recipe_of(problem, race.lag, race.leader->choices), .ratio = NAN};
    }
    /* It ends when the leader stays the same along every axis. */
    for (int axis = AXIS_ORDER, unchanged = 0; unchanged < AXIS_COUNT;) {
        const RecipeTrials *before = race.leader;
        if (!vary(&race, (RecipeAxis)axis))
            break;
        if (axis == AXIS_STRENGTH && race.leader == before && mean_score(before, before->count) > HOPELESS)
            break;
        unchanged = race.leader == before ? unchanged + 1 : 0;
        axis = race.leader == before ? (axis + 1) % AXIS_COUNT : axis;
    }
    Selection selection = conclude(&race, problem);
    if (!monitor_stopped(monitor))
        judge_jointly(&race, &selection);
    return selection;
}
