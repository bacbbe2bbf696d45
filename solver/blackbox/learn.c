#include "blackbox/learn.h"

#include <stdlib.h>

#include "base/footprint.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/rows.h"
#include "blackbox/consensus.h"
#include "blackbox/folds.h"
#include "blackbox/form.h"
#include "blackbox/recipes.h"
#include "blackbox/student.h"

static const double DEFAULT_SECONDS = 64;
/* Two cores with AVX2 were measured at 7.6e9; this leaves a margin. */
static const double WORK_PER_SECOND = 6e9;
/* Shares of the work for choosing and for an ensemble, and of the time by which each must have ended. */
static const double SELECTION_SHARE = 0.6, ENSEMBLE_SHARE = 0.22;
static const double SELECTION_ENDS = 0.7, ENSEMBLE_ENDS = 0.87;

/* Of the outputs' spread. A whole free run that is further off has run away, and not only drifted. */
static const double MOST_DRIFT = 0.5;
/* Round choices, both of the baseline's errors. A second try has a higher bar, since it is a second chance at
 * luck. */
static const double PROMISING = 0.5, BETTER_AT_SECOND_TRY = 0.9;
static const double DRIFT_TOLERANCE = 1e-4;
static const double GRACE = 0.4; /* seconds past the deadline, for the runs that a result needs */
enum {
    VALUES_PER_SECOND = 1000, /* measured ones, to choose on */
    FEWEST_ROWS = 4000,
    MOST_ROWS = 32000,
    FEWEST_MEMBERS = 6,        /* half are kept, and three can outvote an outlier */
    MOST_MEMBER_ROWS = 500000, /* of all together, whose paths are kept */
    STUDENT_WINDOW = 128,
    STUDENT_ITERATIONS = 20,
    FINAL_ITERATIONS = 40,
    DRIFT_ITERATIONS = 10, /* of a fit that is nearly linear */
};

/* Rounded to half octaves, so that the time to read the data does not change the result. */
static double seconds_allowed(const Monitor *monitor) {
    if (!monitor || monitor->deadline <= 0)
        return DEFAULT_SECONDS;
    return exp2(rint(2 * log2(greater(monitor->deadline - clock_seconds(), 0.01))) / 2);
}

typedef struct {
    const Monitor *monitor;
    double began, work;
} Allowance;

/* A monitor that stops after a share of the time. */
static Monitor ending_early(Allowance allowed, double share) {
    Monitor early = allowed.monitor ? *allowed.monitor : (Monitor){0};
    if (early.deadline > allowed.began)
        early.deadline = allowed.began + share * (early.deadline - allowed.began);
    return early;
}

static TrainingSet whole_set(const StepLog *log, const Recipe *recipe, const Monitor *monitor) {
    return (TrainingSet){log, step_log_whole(log), recipe, monitor};
}

/* Through each whole run, from the first state of its path. Sets the path and the errors. */
static bool run_freely(Arena *arena, const StepLog *log, const Monitor *monitor,
                       CandidateNetwork *candidate) {
    if (!window_run(arena, log, step_log_whole(log), monitor, candidate))
        return false;
    candidate->loss = window_loss(log, candidate->outputs, step_log_whole(log), candidate->noise);
    return true;
}

typedef struct {
    const BlackBoxProblem *problem;
    Recipe recipe;
    Monitor monitor;
    CandidateNetwork members[MOST_MEMBERS];
} TrainedMembers;

static void train_member(Arena *arena, void *context, int item) {
    TrainedMembers *ensemble = context;
    const BlackBoxProblem *problem = ensemble->problem;
    Recipe recipe = ensemble->recipe;
    recipe.hidden.seed = random_bits(&(Random){~recipe.hidden.seed}) + (uint64_t)item;
    CandidateNetwork *member = &ensemble->members[item];
    const TrainingSet set = whole_set(problem->log, &recipe, &ensemble->monitor);
    const bool trained = candidate_train(arena, problem, set, member);
    const ArenaMark mark = arena_mark(arena);
    CandidateNetwork drifting = candidate_with_room(arena, member, set.log->rows, set.log);
    member->loss = trained && run_freely(arena, set.log, set.monitor, &drifting) ? drifting.loss : INFINITY;
    arena_rewind(arena, mark);
}

static int compare_losses(const void *left, const void *right) {
    return compare_doubles(&((const CandidateNetwork *)left)->loss, &((const CandidateNetwork *)right)->loss);
}

/* Trains networks by a recipe on all the data, and fits one to the consensus of those that fit it best. The
 * others are in poor local minima. */
static bool distil(Arena *arena, const BlackBoxProblem *problem, TrainedMembers *ensemble, int count,
                   const Monitor *monitor, BlackBox *box) {
    const StepLog *log = ensemble->problem->log;
    parallel_tasks(arena, count, train_member, ensemble);
    box->cut_short |= monitor_stopped(&ensemble->monitor);
    qsort(ensemble->members, (size_t)count, sizeof *ensemble->members, compare_losses);
    int finite = 0;
    for (int i = 0; i < count; i++) {
        finite += isfinite(ensemble->members[i].loss);
        box->iterations += ensemble->members[i].iterations;
    }
    const int kept = (finite + 1) / 2;
    Consensus *consensus = NEW(arena, Consensus, 1);
    if (finite < FEWEST_MEMBERS || !consensus_find(arena, log, ensemble->members, kept,
                                                   ensemble->recipe.hidden.seed, monitor, consensus))
        return false;
    box->candidate = consensus->student;
    box->candidate.iterations = 0;
    if (problem == ensemble->problem)
        candidate_finish(arena, whole_set(&consensus->log, &ensemble->recipe, monitor),
                         STUDENT_WINDOW * log->sparsity, STUDENT_ITERATIONS, &box->candidate);
    else if (!student_train(arena, problem, &consensus->log, &ensemble->recipe, monitor, &box->candidate))
        return false;
    box->iterations += box->candidate.iterations;
    box->summary.members = kept;
    return true;
}

/* Goes on with the selection's best network, on all the data, and keeps that if it runs better through them.
 */
static bool finish_best(Arena *arena, const StepLog *log, const Selection *selection, double work,
                        const Monitor *monitor, BlackBox *box) {
    const CandidateNetwork *best = &selection->best;
    box->candidate = candidate_with_room(arena, best, 0, log);
    const Monitor lenient = monitor_extended(monitor, GRACE);
    if (!candidate_run_from(arena, whole_set(log, &selection->recipe, &lenient), best->path, &box->candidate))
        return false;
    CandidateNetwork validated = candidate_with_room(arena, &box->candidate, log->rows, log);
    validated.loss = window_loss(log, box->candidate.outputs, step_log_whole(log), NULL);
    const double iteration_work = selection->trial_work / max_int(1, best->iterations);
    candidate_finish(arena, whole_set(log, &selection->recipe, monitor), max_int(1, best->window),
                     clamp_to_int(work / iteration_work, 1, FINAL_ITERATIONS), &box->candidate);
    box->iterations += box->candidate.iterations - best->iterations;
    if (!run_freely(arena, log, &lenient, &box->candidate) || box->candidate.loss > validated.loss)
        box->candidate = validated;
    return true;
}

/* With nothing held back, there is nothing to choose by. */
static bool train_once(Arena *arena, const BlackBoxProblem *problem, const Recipe *recipe,
                       const Monitor *monitor, BlackBox *box) {
    const bool trained =
        candidate_train(arena, problem, whole_set(problem->log, recipe, monitor), &box->candidate);
    box->iterations += box->candidate.iterations;
    box->summary.trials++;
    return trained || (monitor_stopped(monitor) && candidate_is_stable(arena, problem->log, &box->candidate));
}

/* Whether its free runs through the whole log beat the baseline's. That was fitted to them, so a network that
 * was not need only stay near. */
static bool runs_well(Arena *arena, const StepLog *log, const Recipe *recipe,
                      const CandidateNetwork *baseline, const Monitor *monitor, CandidateNetwork *candidate) {
    const Monitor lenient = monitor_extended(monitor, 2 * GRACE);
    if (!run_freely(arena, log, &lenient, candidate))
        return false;
    double excess = 0;
    for (int i = 0; i < log->outputs; i++)
        excess += log1p(candidate->noise[i] / baseline->noise[i] - 1);
    return excess < 0 ||
           (recipe->longest_window < spans_longest(step_log_whole(log)) && candidate->loss < MOST_DRIFT);
}

/* Short windows hardly see a small error in an integrator's rate, but long runs add it up. */
static void trim_drift(Arena *arena, const StepLog *log, const Monitor *monitor,
                       CandidateNetwork *candidate) {
    CandidateNetwork trimmed = candidate_with_room(arena, candidate, log->rows, log);
    candidate_hold_all_but_drift(&trimmed);
    const WindowStage stage = {step_log_whole(log), DRIFT_ITERATIONS, DRIFT_TOLERANCE, .strength = 1};
    const Monitor lenient = monitor_extended(monitor, 2 * GRACE);
    if (window_fit(arena, log, stage, &lenient, &trimmed) && run_freely(arena, log, &lenient, &trimmed))
        *candidate = trimmed;
}

/* Fits a network to all the data by the selection's recipe. False if none is better than the baseline. */
static bool conclude(Arena *arena, const BlackBoxProblem *problem, const BlackBoxProblem *teachers,
                     const Selection *selection, const CandidateNetwork *baseline, Allowance allowed,
                     BlackBox *box) {
    const StepLog *log = problem->log;
    const Recipe *recipe = &selection->recipe;
    const Monitor *monitor = allowed.monitor;
    if (isnan(selection->ratio))
        return train_once(arena, problem, recipe, monitor, box) &&
               runs_well(arena, log, recipe, baseline, monitor, &box->candidate);
    if (selection->ratio >= CLEARLY_BETTER)
        return false;
    const Monitor early = ending_early(allowed, ENSEMBLE_ENDS);
    TrainedMembers *ensemble = NEW(arena, TrainedMembers, 1);
    *ensemble = (TrainedMembers){teachers, *recipe, .monitor = monitor_silenced(&early)};
    const int members = clamp_to_int(ENSEMBLE_SHARE * allowed.work / selection->trial_work, 0,
                                     min_int(MOST_MEMBERS, MOST_MEMBER_ROWS / log->rows));
    if (members >= FEWEST_MEMBERS && !box->cut_short &&
        distil(arena, problem, ensemble, members, monitor, box) &&
        runs_well(arena, log, recipe, baseline, monitor, &box->candidate))
        return true;
    box->summary.members = 0;
    return !selection->jointly &&
           (teachers == problem
                ? finish_best(arena, log, selection, allowed.work - selection->work, monitor, box)
                : train_once(arena, problem, recipe, monitor, box)) &&
           runs_well(arena, log, recipe, baseline, monitor, &box->candidate);
}

/* Allocates as the largest network would: on the shortest windows of the search, and on all the data. */
static CandidateNetwork lay_out_largest(Arena *arena, const BlackBoxProblem *problem, int rows) {
    const StepLog *log = problem->log;
    const Recipe recipe = recipe_largest(problem);
    CandidateNetwork candidate = candidate_start(arena, problem, recipe.start, recipe.hidden);
    const double members = lesser(MOST_MEMBERS, (double)MOST_MEMBER_ROWS / log->rows);
    RESERVE(arena, double, (2 * members + 6) * log->rows * (candidate.shape.states + log->outputs));
    const Windows whole = step_log_whole(log);
    const Windows searched =
        windows_thin(arena, spans_cut(arena, whole, recipe.first_window), 1 + rows / recipe.first_window);
    window_fit(arena, log, (WindowStage){searched, .strength = 1}, &OUT_OF_TIME, &candidate);
    window_fit(arena, log, (WindowStage){spans_cut(arena, whole, STUDENT_WINDOW), .strength = 1},
               &OUT_OF_TIME, &candidate);
    return candidate;
}

/* On a short log, a few poor local minima can lead the race to a recipe that no network does well by. So if
 * none beat the baseline, though the best fitted its own rows far better, it is run again with other seeds.
 */
static Selection select_recipe(Arena *arena, const BlackBoxProblem *problem, int rows, double work,
                               LossCurve *curve, const Monitor *monitor) {
    Selection first = selection_run(arena, problem, rows, work, curve, monitor);
    const double linear = start_loss(&problem->starts[problem->baseline]);
    if (!(first.ratio >= CLEARLY_BETTER) || first.best.loss > PROMISING * linear || 2 * first.work > work ||
        monitor_stopped(monitor))
        return first;
    BlackBoxProblem *reseeded = COPY(arena, BlackBoxProblem, problem, 1);
    reseeded->hidden.seed = ~problem->hidden.seed;
    const Selection second = selection_run(arena, reseeded, rows, work - first.work, curve, monitor);
    Selection kept = second.ratio < BETTER_AT_SECOND_TRY ? second : first;
    kept.trials = first.trials + second.trials;
    kept.iterations = first.iterations + second.iterations;
    kept.work = first.work + second.work;
    return kept;
}

BlackBox black_box_learn(Arena *arena, const BlackBoxProblem *problem, LossCurve *curve,
                         const Monitor *monitor) {
    const StepLog *log = problem->log;
    if (monitor == &OUT_OF_TIME)
        return (BlackBox){lay_out_largest(arena, problem, MOST_ROWS),
                          &problem->starts[problem->start_count - 1], .cut_short = true};
    const double seconds = seconds_allowed(monitor);
    const Allowance allowed = {monitor, clock_seconds(), seconds * WORK_PER_SECOND};
    const Monitor selecting = ending_early(allowed, SELECTION_ENDS);
    const BlackBoxProblem *teachers = teachers_problem(arena, problem);
    const Selection selection = select_recipe(
        arena, teachers, clamp_to_int(VALUES_PER_SECOND * seconds / log->outputs, FEWEST_ROWS, MOST_ROWS),
        SELECTION_SHARE * allowed.work, curve, &selecting);
    BlackBox box = {.start = selection.recipe.start,
                    .summary = {.trials = selection.trials, .ratio = selection.ratio},
                    .iterations = selection.iterations,
                    .held_rows = selection.held_rows,
                    .cut_short = monitor_stopped(&selecting)};
    monitor_report(monitor, (Progress){"training", SELECTION_ENDS, box.iterations, NAN});
    const StateSpace *linear = &problem->starts[problem->baseline];
    const CandidateNetwork baseline = candidate_start(arena, problem, linear, selection.recipe.hidden);
    if (!conclude(arena, problem, teachers, &selection, &baseline, allowed, &box)) {
        box.candidate = baseline;
        box.start = linear;
        box.summary.linear = true;
        box.summary.members = 0;
    } else if (selection.recipe.integrator) {
        trim_drift(arena, log, monitor, &box.candidate);
    }
    candidate_standardize(log, &box.candidate);
    box.cut_short |= monitor_stopped(monitor);
    box.window = min_int(box.summary.linear ? log->rows : selection.recipe.longest_window,
                         spans_longest(step_log_whole(log)));
    curve_add(curve, (LossPoint){box.iterations, box.window, box.candidate.loss, NAN});
    return box;
}
