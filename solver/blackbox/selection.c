#include "blackbox/selection.h"

#include <limits.h>
#include <stdlib.h>

#include "base/parallel.h"
#include "base/random.h"
#include "base/rows.h"
#include "blackbox/consensus.h"
#include "blackbox/folds.h"
#include "blackbox/form.h"

typedef enum {
    AXIS_ORDER,
    AXIS_LAYERS,
    AXIS_STRENGTH,
    AXIS_FEEDTHROUGH,
    AXIS_WINDOW,
    AXIS_DRIFT,
    AXIS_COUNT
} RecipeAxis;

static const struct {
    int widths[2], depth;
} LAYERS[] = {{{4}, 1}, {{8}, 1}, {{16}, 1}, {{32}, 1}, {{16, 16}, 2}};
static const double STRENGTHS[] = {0.01, 0.1, 0.5, 2.5, 12, 60};
static const int FIRST_WINDOWS[] = {16, 128};
static const int FIRST_CHOICES[AXIS_COUNT] = {[AXIS_LAYERS] = 1, [AXIS_STRENGTH] = 3, [AXIS_WINDOW] = 1};

/* A plant that integrates is nearly always logged under feedback, often along one path again and again. Its
 * free runs then drift with the disturbances, and a network that is fitted to them learns the controller and
 * its reference. Held-back runs reward that, but on synthetic servos it made the errors on other inputs 5 to
 * 40 times larger. So there, more freedom is handicapped: that of these, and that of more than two states. */
enum { DRIFT_ISOLATED, DRIFT_SHORT_WINDOWS, DRIFT_FREE_RUNS, DRIFT_COUNT };
static const double DRIFT_HANDICAPS[DRIFT_COUNT] = {0, 1.4, 2.1}, DRIFT_STATE_HANDICAP = 0.7;
/* Short windows are one lag long, within these rows. Longer ones put false humps into a servo's friction. */
enum { LEAST_DRIFT_WINDOW = 128, MOST_DRIFT_WINDOW = 2048 };

enum {
    FEWEST_FOLDS = 2,
    MOST_FOLDS = 10,
    MOST_ENTRANTS = 128,
    FIRST_ORDERS = 6, /* all of which are tried */
    FIRST_DRIFT_ORDERS = 4,
    EXCERPT_PIECES = 4,
    BASELINE_ITERATIONS = 4,
    JURY_FOLDS = 5,
    JURY_SEEDS = 7,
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
/* Handicaps, so that a freer network must be clearly better: per factor of e in its weights, and per step to
 * a weaker prior. Feedthrough, which makes a model harder to control, counts as three such steps. */
static const double SIZE_HANDICAP = 0.1, FREEDOM_HANDICAP = 0.03;

/* And per factor of e beyond a weight for so many measurements. On short synthetic logs, 16 units mostly did
 * worse on other data than 4 or 8, whatever a few noisy folds may say. */
static const double CROWDING_HANDICAP = 0.5, VALUES_PER_WEIGHT = 12;

static const double SCORING_GRACE = 0.1; /* seconds, for a trial that the deadline cut short */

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
} Entrant;

typedef struct {
    Arena *arena;
    BlackBoxProblem problem; /* on the rows that are searched */
    Fold folds[MOST_FOLDS];
    double baselines[MOST_FOLDS]; /* per fold, its held-back loss; 0 until that is needed */
    Entrant *entrants, *leader;
    int entrant_count;
    double lag; /* see integrator_lag() */
    double most_work;
    Selection result;
    LossCurve *curve;
    const Monitor *monitor;
} Race;

static Recipe recipe_of(const BlackBoxProblem *problem, double lag, const int *choices) {
    const int sparsity = problem->log->sparsity;
    const bool drifts = lag > 0 && choices[AXIS_DRIFT] != DRIFT_FREE_RUNS;
    Recipe recipe = {&problem->starts[choices[AXIS_ORDER]],
                     problem->hidden,
                     STRENGTHS[choices[AXIS_STRENGTH]],
                     FIRST_WINDOWS[choices[AXIS_WINDOW]] * sparsity,
                     drifts ? clamp_to_int(lag, LEAST_DRIFT_WINDOW * sparsity, MOST_DRIFT_WINDOW * sparsity)
                            : INT_MAX,
                     drifts && choices[AXIS_DRIFT] == DRIFT_ISOLATED,
                     choices[AXIS_FEEDTHROUGH] || problem->starts[problem->baseline].feedthrough};
    if (!recipe.hidden.widths) {
        recipe.hidden.widths = LAYERS[choices[AXIS_LAYERS]].widths;
        recipe.hidden.depth = LAYERS[choices[AXIS_LAYERS]].depth;
    }
    return recipe;
}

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
    const WindowStage stage = {race->folds[index].training, BASELINE_ITERATIONS, 1e-2, STRENGTHS[1]};
    if (race->folds[index].scored.count > 0)
        window_fit(race->arena, problem->log, stage, race->monitor, &linear);
    race->baselines[index] =
        fold_score(race->arena, problem->log, &race->folds[index], race->monitor, &linear);
    race->result.work += linear.work;
    arena_rewind(race->arena, mark);
}

typedef struct {
    const Race *race;
    Entrant *entrants[MOST_ENTRANTS * FEWEST_FOLDS];
    int folds[MOST_ENTRANTS * FEWEST_FOLDS], count;
} Heat;

static void run_trial(Arena *arena, void *context, int item) {
    const Heat *heat = context;
    const BlackBoxProblem *problem = &heat->race->problem;
    const int index = heat->folds[item];
    const Fold *fold = &heat->race->folds[index];
    const Monitor monitor = monitor_silenced(heat->race->monitor);
    Recipe recipe = recipe_of(problem, heat->race->lag, heat->entrants[item]->choices);
    recipe.hidden.seed = random_bits(&(Random){recipe.hidden.seed}) + (uint64_t)index;
    CandidateNetwork candidate;
    const bool trained = candidate_train(
        arena, problem, (TrainingSet){problem->log, fold->training, &recipe, &monitor}, &candidate);
    const bool stopped = monitor_stopped(&monitor);
    const Monitor lenient = monitor_extended(&monitor, SCORING_GRACE);
    const double loss = trained || (stopped && candidate_is_stable(arena, problem->log, &candidate))
                            ? fold_score(arena, problem->log, fold, &lenient, &candidate)
                            : INFINITY;
    const double baseline = heat->race->baselines[index];
    heat->entrants[item]->trials[index] = (Trial){
        candidate, isfinite(baseline) ? lesser(log(loss / baseline), WORST_SCORE) : WORST_SCORE, !stopped};
}

static double mean_score(const Entrant *entrant, int folds) {
    double sum = 0;
    for (int i = 0; i < folds; i++)
        sum += entrant->trials[i].score;
    return sum / folds;
}

static double trial_work(const Entrant *entrant) {
    double sum = 0;
    for (int i = 0; i < entrant->count; i++)
        sum += entrant->trials[i].candidate.work;
    return sum / entrant->count;
}

static double handicap(const Race *race, const Entrant *entrant) {
    const PackedShape *shape = &entrant->trials[0].candidate.shape;
    const double drift =
        DRIFT_HANDICAPS[entrant->choices[AXIS_DRIFT]] + DRIFT_STATE_HANDICAP * max_int(0, shape->states - 2);
    const StepLog *data = race->problem.log;
    const double crowding = shape->weights * VALUES_PER_WEIGHT * data->sparsity / data->rows / data->outputs;
    return SIZE_HANDICAP * log(shape->weights) + CROWDING_HANDICAP * log(greater(1, crowding)) +
           FREEDOM_HANDICAP * (3 * entrant->choices[AXIS_FEEDTHROUGH] - entrant->choices[AXIS_STRENGTH]) +
           (race->lag > 0 ? drift : 0);
}

/* How far one is behind the leader, on the folds that both have run. */
static double deficit(const Race *race, const Entrant *entrant) {
    const Entrant *leader = race->leader;
    const int folds = min_int(entrant->count, leader->count);
    const double most = folds > 1 ? MOST_DIFFERENCE : INFINITY;
    const double extra = handicap(race, entrant) - handicap(race, leader);
    double sum = 0;
    for (int i = 0; i < folds; i++)
        sum += clamp(entrant->trials[i].score - leader->trials[i].score + extra, -most, most);
    return sum / folds;
}

/* Only the weights of a trial outlive its task. */
static void run_heat(Race *race, Heat *heat) {
    for (int i = 0; i < heat->count; i++)
        prepare_fold(race, heat->folds[i]);
    Arena *scratch = arena_create_child(race->arena);
    parallel_tasks(scratch, heat->count, run_trial, heat);
    for (int i = 0; i < heat->count; i++) {
        Entrant *entrant = heat->entrants[i];
        Trial *trial = &entrant->trials[heat->folds[i]];

        trial->candidate = candidate_keep(race->arena, &trial->candidate,
                                          fold_trained_row(&race->folds[heat->folds[i]]), race->problem.log);
        race->result.work += trial->candidate.work;
        race->result.iterations += trial->candidate.iterations;
        race->result.trials += trial->candidate.iterations > 0;
        entrant->count += entrant->count == heat->folds[i] && (trial->finished || entrant->count == 0);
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

static bool is_behind(const Race *race, const Entrant *entrant) {
    const int folds = min_int(entrant->count, race->leader->count);
    if (folds == 0 || folds < (int)(FAIR_SHARE * affordable_folds(race)))
        return false;
    return deficit(race, entrant) > (folds == 1 ? FIRST_MARGIN : MARGIN / sqrt(folds));
}

/* Takes the entrants that keep up to `folds` trials. False if the work or the time has run out. */
static bool run_round(Race *race, Entrant **field, int count, int folds) {
    Heat heat = {.race = race};
    double work = race->result.work;
    for (int i = 0; i < count; i++)
        for (int fold = field[i]->count; fold < folds && !is_behind(race, field[i]); fold++) {
            const Entrant *like = field[i]->count > 0 ? field[i] : race->leader;
            work += like->count > 0 ? trial_work(like) : 0;
            heat.entrants[heat.count] = field[i];
            heat.folds[heat.count++] = fold;
        }
    if (heat.count > 0 && race->leader->count > 0 &&
        (work > race->most_work || monitor_stopped(race->monitor)))
        return false;
    run_heat(race, &heat);
    for (int i = 0; i < count; i++)
        if (field[i]->count >= max_int(1, race->leader->count) &&
            (race->leader->count == 0 || deficit(race, field[i]) < 0))
            race->leader = field[i];
    if (heat.count > 0)
        report(race);
    return true;
}

static Entrant *find_entrant(Race *race, const int *choices) {
    for (Entrant *entrant = race->entrants; entrant < race->entrants + race->entrant_count; entrant++)
        if (memcmp(entrant->choices, choices, sizeof entrant->choices) == 0)
            return entrant;
    if (race->entrant_count == MOST_ENTRANTS)
        return NULL;
    memcpy(race->entrants[race->entrant_count].choices, choices, sizeof race->entrants->choices);
    return &race->entrants[race->entrant_count++];
}

static bool has_rival(const Race *race, Entrant *const *field, int count) {
    for (int i = 0; i < count; i++)
        if (field[i] != race->leader && !is_behind(race, field[i]))
            return true;
    return false;
}

/* Its units see hardly more than a speed, so more of them would only take the time that a consensus needs. */
static bool is_servo(const Race *race) {
    return race->lag > 0 && race->leader->choices[AXIS_DRIFT] == DRIFT_ISOLATED &&
           race->problem.starts[race->leader->choices[AXIS_ORDER]].order <= 2;
}

static bool may_add_feedthrough(const BlackBoxProblem *problem) {
    bool learned = false;
    for (int i = 0; i < problem->log->outputs; i++)
        learned |= problem->states[i] == NOT_A_STATE;
    return learned && !problem->starts[problem->baseline].feedthrough && problem->hidden.depth <= 1;
}

/* Races the leader against its neighbours along an axis; at first, against all the low orders. */
static bool vary(Race *race, RecipeAxis axis) {
    const BlackBoxProblem *problem = &race->problem;
    const int sizes[AXIS_COUNT] = {
        problem->start_count,    problem->hidden.widths || is_servo(race) ? 0 : COUNT_OF(LAYERS),
        COUNT_OF(STRENGTHS),     may_add_feedthrough(problem) ? 2 : 0,
        COUNT_OF(FIRST_WINDOWS), race->lag > 0 ? DRIFT_COUNT : 0};
    const bool opening = race->leader->count == 0;
    int choices[AXIS_COUNT], count = 0;
    memcpy(choices, race->leader->choices, sizeof choices);
    Entrant *field[MOST_ENTRANTS];
    for (int i = 0; i < max_int(sizes[axis], race->leader->choices[axis] + 1); i++) {
        choices[axis] = i;
        if (opening ? i < (race->lag > 0 ? FIRST_DRIFT_ORDERS : FIRST_ORDERS)
                    : abs(i - race->leader->choices[axis]) <= (axis == AXIS_DRIFT ? 2 : sizes[axis] > 0))
            count += (field[count] = find_entrant(race, choices)) != NULL;
    }
    for (int round = 0; has_rival(race, field, count) || race->leader->count < FEWEST_FOLDS; round++) {
        const int folds = max_int(1, 2 * round);
        if (folds > FEWEST_FOLDS && folds > race->leader->count && folds > affordable_folds(race))
            break;
        if (!run_round(race, field, count, folds))
            return false;
    }
    return true;
}

typedef struct {
    const Race *race;
    int fold;
    const double *outputs[JURY_SEEDS]; /* NULL for one that blew up */
} Jury;

static void run_juror(Arena *arena, void *context, int item) {
    Jury *jury = context;
    const Race *race = jury->race;
    const BlackBoxProblem *problem = &race->problem;
    const Fold *fold = &race->folds[jury->fold];
    const Monitor monitor = monitor_silenced(race->monitor);
    Recipe recipe = recipe_of(problem, race->lag, race->leader->choices);
    recipe.hidden.seed =
        random_bits(&(Random){recipe.hidden.seed}) + (uint64_t)(MOST_FOLDS + JURY_SEEDS * jury->fold + item);
    CandidateNetwork candidate;
    const bool ran =
        candidate_train(arena, problem, (TrainingSet){problem->log, fold->training, &recipe, &monitor},
                        &candidate) &&
        isfinite(fold_score(arena, problem->log, fold, &monitor, &candidate));
    jury->outputs[item] = ran ? candidate.outputs : NULL;
}

/* The score of the consensus of several networks by the leader's recipe, on one fold. */
static double joint_score(Race *race, int fold) {
    prepare_fold(race, fold);
    const StepLog *log = race->problem.log;
    const ArenaMark mark = arena_mark(race->arena);
    Jury jury = {race, fold, {NULL}};
    parallel_tasks(race->arena, JURY_SEEDS, run_juror, &jury);
    double *agreed = RESERVE(race->arena, double, ((size_t)log->rows * log->outputs));
    for (size_t at = 0; at < (size_t)log->rows * log->outputs; at++) {
        double values[JURY_SEEDS];
        int count = 0;
        for (int i = 0; i < JURY_SEEDS; i++)
            if (jury.outputs[i])
                values[count++] = jury.outputs[i][at];
        agreed[at] = count > 0 ? interquartile_mean(values, count) : INFINITY;
    }
    const double ratio = window_loss(log, agreed, race->folds[fold].scored, NULL) / race->baselines[fold];
    arena_rewind(race->arena, mark);
    race->result.trials += JURY_SEEDS;
    return ratio > 0 ? lesser(log1p(ratio - 1), WORST_SCORE) : WORST_SCORE;
}

/* On a short log, networks that are each no better than the baseline may well be so together. */
static void judge_jointly(Race *race, Selection *selection) {
    const double work = JURY_FOLDS * JURY_SEEDS * trial_work(race->leader);
    if (selection->ratio < CLEARLY_BETTER || selection->ratio > exp(HOPELESS) ||
        work > lesser(3 * RACE_WORK, race->most_work / 2))
        return;
    double sum = 0;
    for (int fold = 0; fold < JURY_FOLDS; fold++)
        sum += joint_score(race, fold);
    selection->ratio = exp(sum / JURY_FOLDS);
    selection->jointly = true;
    selection->trials = race->result.trials;
    selection->work += work;
}

static Selection conclude(const Race *race, const BlackBoxProblem *problem) {
    const Entrant *leader = race->leader;
    Selection result = race->result;
    int best = 0;
    for (int i = 1; i < leader->count; i++)
        best = leader->trials[i].score < leader->trials[best].score ? i : best;
    result.recipe = recipe_of(problem, race->lag, leader->choices);
    result.best = leader->trials[best].candidate;
    result.ratio = exp(mean_score(leader, leader->count));
    result.held_rows = spans_rows(race->folds[0].scored);
    result.trial_work = trial_work(leader) * problem->log->rows / spans_rows(race->folds[0].training);
    return result;
}

Selection selection_run(Arena *arena, const BlackBoxProblem *problem, int rows, double work, LossCurve *curve,
                        const Monitor *monitor) {
    Race race = {
        .arena = arena,
        .problem = shorten(arena, problem, rows),
        .entrants = NEW(arena, Entrant, MOST_ENTRANTS),
        /* Higher orders may take a drift for a slow oscillation. */
        .lag = integrator_lag(arena, problem->log, &problem->starts[min_int(1, problem->start_count - 1)]),
        .most_work = work,
        .curve = curve,
        .monitor = monitor};
    race.leader = find_entrant(&race, FIRST_CHOICES);
    prepare_fold(&race, 0);
    if (race.folds[0].scored.count == 0) {
        race.leader->choices[AXIS_ORDER] = problem->baseline;
        return (Selection){.recipe = recipe_of(problem, race.lag, race.leader->choices), .ratio = NAN};
    }
    /* It ends when the leader has withstood a change along every axis. */
    for (int axis = AXIS_ORDER, withstood = 0; withstood < AXIS_COUNT;) {
        const Entrant *before = race.leader;
        if (!vary(&race, (RecipeAxis)axis))
            break;
        if (axis == AXIS_STRENGTH && race.leader == before && mean_score(before, before->count) > HOPELESS)
            break;
        withstood = race.leader == before ? withstood + 1 : 0;
        axis = race.leader == before ? (axis + 1) % AXIS_COUNT : axis;
    }
    Selection selection = conclude(&race, problem);
    if (!monitor_stopped(monitor))
        judge_jointly(&race, &selection);
    return selection;
}

Recipe selection_largest_recipe(const BlackBoxProblem *problem) {
    const int choices[AXIS_COUNT] = {
        [AXIS_ORDER] = problem->start_count - 1, [AXIS_LAYERS] = COUNT_OF(LAYERS) - 1};
    return recipe_of(problem, 0, choices);
}
