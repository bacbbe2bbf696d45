#include "blackbox/learn.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/random.h"
#include "base/rows.h"
#include "blackbox/consensus.h"
#include "blackbox/folds.h"

static const double DEFAULT_SECONDS = 64;
/* A little less than two cores of 2021 do in a second. */
static const double WORK_PER_SECOND = 6e9;
/* Shares of the work for choosing and for an ensemble, and of the time by which each must have ended. */
static const double SELECTION_SHARE = 0.6, ENSEMBLE_SHARE = 0.15;
static const double SELECTION_ENDS = 0.7, ENSEMBLE_ENDS = 0.87;
static const double CLEARLY_BETTER = 0.98; /* than the baseline, so that a tie goes to the simpler model */
enum {
    VALUES_PER_SECOND = 1000, /* measured ones, to choose on */
    FEWEST_ROWS = 4000,
    MOST_ROWS = 32000,
    FEWEST_MEMBERS = 6, /* half are kept, and three can outvote an outlier */
    STUDENT_WINDOW = 128,
    STUDENT_ITERATIONS = 20,
    FINAL_ITERATIONS = 40,
};

/* Rounded to half octaves, so that the time to read the data does not change the result. */
static double seconds_allowed(const Monitor *monitor) {
    if (!monitor || monitor->deadline <= 0)
        return DEFAULT_SECONDS;
    return exp2(rint(2 * log2(greater(monitor->deadline - clock_seconds(), 0.01))) / 2);
}

/* One that stops after a share of the time from `began` to its deadline. */
static Monitor ending_early(const Monitor *monitor, double began, double share) {
    Monitor early = monitor ? *monitor : (Monitor){0};
    if (early.deadline > began)
        early.deadline = began + share * (early.deadline - began);
    return early;
}

static TrainingSet whole_set(const StepLog *log, const Recipe *recipe, const Monitor *monitor) {
    return (TrainingSet){log, step_log_whole(log), recipe->strength, monitor};
}

typedef struct {
    const BlackBoxProblem *problem;
    Recipe recipe;
    Monitor monitor;
    CandidateNetwork members[MOST_MEMBERS];
} Ensemble;

static void train_member(Arena *arena, void *context, int item) {
    Ensemble *ensemble = context;
    const BlackBoxProblem *problem = ensemble->problem;
    Recipe recipe = ensemble->recipe;
    recipe.hidden.seed = random_bits(&(Random){~recipe.hidden.seed}) + (uint64_t)item;
    CandidateNetwork *member = &ensemble->members[item];
    *member = candidate_start(arena, problem, recipe.start, recipe.hidden);
    if (!candidate_train(arena, whole_set(problem->log, &recipe, &ensemble->monitor), recipe.first_window,
                         member) ||
        monitor_stopped(&ensemble->monitor))
        member->loss = INFINITY;
}

static int compare_losses(const void *left, const void *right) {
    return compare_doubles(&((const CandidateNetwork *)left)->loss, &((const CandidateNetwork *)right)->loss);
}

/* Trains networks by a recipe on all the data, and fits one to the consensus of those that fit it best. The
 * others are in poor local minima. */
static bool distil(Arena *arena, Ensemble *ensemble, int count, const Monitor *monitor, BlackBox *box) {
    const StepLog *log = ensemble->problem->log;
    parallel_tasks(arena, count, train_member, ensemble);
    box->cut_short |= monitor_stopped(&ensemble->monitor);
    qsort(ensemble->members, (size_t)count, sizeof *ensemble->members, compare_losses);
    int finite = 0;
    for (int i = 0; i < count; i++) {
        finite += isfinite(ensemble->members[i].loss);
        box->iterations += ensemble->members[i].iterations;
    }
    const int kept = ceil(finite * 0.5);
    Consensus *consensus = NEW(arena, Consensus, 1);
    if (finite < FEWEST_MEMBERS || !consensus_find(arena, log, ensemble->members, kept,
                                                   ensemble->recipe.hidden.seed, monitor, consensus))
        return false;
    const TrainingSet set = whole_set(&consensus->log, &ensemble->recipe, monitor);
    CandidateNetwork *student = &consensus->student;
    const CandidateNetwork closest = candidate_with_room(arena, student, log->rows, log);
    student->iterations = 0;
    const bool taught = candidate_finish(arena, set, STUDENT_WINDOW, STUDENT_ITERATIONS, student);
    box->iterations += student->iterations;
    box->candidate = taught ? *student : closest;
    box->summary.members = kept;
    return true;
}

/* Goes on with the selection's best network, on all the data. */
static bool finish_best(Arena *arena, const StepLog *log, const Selection *selection, double work,
                        const Monitor *monitor, BlackBox *box) {
    CandidateNetwork best = selection->best;
    const double iteration_work = selection->trial_work / max_int(1, best.iterations);
    best.path = selection->recipe.start->path;
    best.iterations = 0;
    box->candidate = candidate_with_room(arena, &best, log->rows, log);
    const Monitor lenient = monitor_extended(monitor, 0.2);
    if (!candidate_find_path(arena, whole_set(log, &selection->recipe, &lenient), best.window,
                             selection->best.path, &box->candidate))
        return false;
    const CandidateNetwork found = candidate_with_room(arena, &box->candidate, log->rows, log);
    if (!candidate_finish(arena, whole_set(log, &selection->recipe, monitor), best.window,
                          clamp_to_int(work / iteration_work, 1, FINAL_ITERATIONS), &box->candidate))
        box->candidate = found;
    box->iterations += box->candidate.iterations;
    return true;
}

/* With nothing held back, there is nothing to choose by. */
static bool train_once(Arena *arena, const BlackBoxProblem *problem, const Recipe *recipe,
                       const Monitor *monitor, BlackBox *box) {
    box->candidate = candidate_start(arena, problem, recipe->start, recipe->hidden);
    const bool trained = candidate_train(arena, whole_set(problem->log, recipe, monitor),
                                         recipe->first_window, &box->candidate);
    box->iterations += box->candidate.iterations;
    box->summary.trials = 1;
    return trained || monitor_stopped(monitor);
}

/* Whether its free runs through the whole log are better than the baseline's. */
static bool beats_baseline(Arena *arena, const StepLog *log, const CandidateNetwork *baseline,
                           const Monitor *monitor, CandidateNetwork *candidate) {
    const Monitor lenient = monitor_extended(monitor, 0.4);
    if (!window_run(arena, log, step_log_whole(log), &lenient, candidate))
        return false;
    candidate->loss = window_loss(log, candidate->outputs, step_log_whole(log), candidate->noise);
    double excess = 0;
    for (int i = 0; i < log->outputs; i++)
        excess += log1p(candidate->noise[i] / baseline->noise[i] - 1);
    return excess < 0;
}

BlackBox black_box_learn(Arena *arena, const BlackBoxProblem *problem, LossCurve *curve,
                         const Monitor *monitor) {
    const StepLog *log = problem->log;
    const double began = clock_seconds(), seconds = seconds_allowed(monitor),
                 work = seconds * WORK_PER_SECOND;
    const Monitor selecting = ending_early(monitor, began, SELECTION_ENDS);
    const Selection selection = selection_run(
        arena, problem, clamp_to_int(VALUES_PER_SECOND * seconds / log->outputs, FEWEST_ROWS, MOST_ROWS),
        SELECTION_SHARE * work, curve, &selecting);
    const Recipe *recipe = &selection.recipe;
    BlackBox box = {.start = recipe->start,
                    .summary = {.trials = selection.trials, .ratio = selection.ratio},
                    .iterations = selection.iterations,
                    .held_rows = selection.held_rows,
                    .cut_short = monitor_stopped(&selecting)};
    monitor_report(monitor, (Progress){"training", 0.7, box.iterations, NAN});
    const StateSpace *linear = &problem->starts[problem->baseline];
    const CandidateNetwork baseline = candidate_start(arena, problem, linear, recipe->hidden);

    bool trained = false;
    if (isnan(selection.ratio)) {
        trained = train_once(arena, problem, recipe, monitor, &box);
    } else if (selection.ratio < CLEARLY_BETTER) {
        Ensemble *ensemble = NEW(arena, Ensemble, 1);
        *ensemble = (Ensemble){problem, *recipe, ending_early(monitor, began, ENSEMBLE_ENDS), {{.loss = 0}}};
        ensemble->monitor = monitor_silenced(&ensemble->monitor);
        const int members = clamp_to_int(ENSEMBLE_SHARE * work / selection.trial_work, 0, MOST_MEMBERS);
        trained = (members >= FEWEST_MEMBERS && !box.cut_short &&
                   distil(arena, ensemble, members, monitor, &box)) ||
                  finish_best(arena, log, &selection, work - selection.work, monitor, &box);
    }
    if (!trained || !beats_baseline(arena, log, &baseline, monitor, &box.candidate)) {
        box.candidate = baseline;
        box.start = linear;
        box.summary.linear = true;
        box.summary.members = 0;
    }
    candidate_standardize(log, &box.candidate);
    box.cut_short |= monitor_stopped(monitor);
    curve_add(curve,
              (LossPoint){box.iterations, spans_longest(step_log_whole(log)), box.candidate.loss, NAN});
    return box;
}
