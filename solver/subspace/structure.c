#include "subspace/structure.h"

#include <string.h>

#include "subspace/held_back.h"
#include "subspace/moesp.h"
#include "subspace/trial.h"

enum {
    PATIENCE = 2,     /* orders without a gain: a resonance needs two */
    COARSER = 4,      /* each grid of the subspace estimates, than the one before */
    LEAST_CELLS = 60, /* in each span of a coarser one */
    HORIZON = 12,     /* of those estimates, in cells, unless the order needs more */
    QUICK_HORIZON = 6,
    MAX_WINDOW_VALUES = 200, /* in the past and future of one, which it costs the cube of */
    LEAST_PASSES = 5,        /* that the work must allow, for an order to be tried */
};
/* For a start, for a change to a fitted model, and for the winner among those. */
static const struct SearchEffort {
    RefineLimits start, change, finish;
} THOROUGH = {{6, 1e-3}, {3, 1e-3}, {30, 1e-4}}, QUICK = {{0, 1e-2}, {2, 1e-2}, {12, 1e-2}},
  KEPT_POLES = {{0}, {0}, {0}};
static const RefineLimits HELD_BACK = {10, 1e-3};
/* Of a held-back error. Smaller gains are mostly chance. */
static const double CLEARLY_LESS = 0.95;

typedef struct {
    TrialContext context;
    const LinearLog *log;
    StructureLimits limits;
    const struct SearchEffort *effort;
    ModalModel blank; /* the structure of a first trial */
    int *lags;        /* per input: a likely dead time, at first from correlation */
    int longest_dead_time;
} StructureSearch;

bool structure_is_possible(Arena *arena, const Excerpt *excerpt, int order) {
    const Drive drive = drive_create(arena, excerpt, NEW(arena, int, excerpt->log->inputs));
    return trial_has_values_for(
        &(ModalModel){.log = excerpt->log, .order = order, .stretches = excerpt->count},
        drive_value_count(&drive));
}

/* With `must`, however much work it is. */
static bool is_supported(const StructureSearch *search, int order, bool must) {
    ModalModel model = search->blank;
    model.order = order;
    const int values = drive_value_count(&search->context.undelayed);
    return trial_has_values_for(&model, values) &&
           (must || LEAST_PASSES * modal_pass_work(&model, values) < search->limits.work);
}

static bool is_spent(const StructureSearch *search) {
    return search->context.work > search->limits.work || monitor_stopped(search->context.monitor);
}

static ModalModel copy_of(const StructureSearch *search, const LinearTrial *trial) {
    return modal_copy(search->context.arena, &trial->model, trial->model.stretches);
}

static LinearTrial finish(StructureSearch *search, const LinearTrial *trial) {
    return trial_fit(&search->context, copy_of(search, trial), search->effort->finish);
}

static void keep_better(const StructureSearch *search, LinearTrial *best, LinearTrial other) {
    if (trial_criterion(&search->context, &other) < trial_criterion(&search->context, best))
        *best = other;
}

static void try_poles(StructureSearch *search, const ModalModel *like, PoleList poles, LinearTrial *best) {
    if (poles.count > 0 && !(best->model.order && is_spent(search)))
        keep_better(search, best,
                    trial_fit(&search->context, modal_from_poles(search->context.arena, like, poles),
                              search->effort->start));
}

/* Slow modes show only on a coarse grid, and fast ones only on a fine one. */
static void try_subspaces(StructureSearch *search, const ModalModel *like, int order, LinearTrial *best) {
    TrialContext *context = &search->context;
    const int width = search->log->inputs + search->log->outputs;
    const int usual = search->limits.thorough ? min_int(HORIZON, MAX_WINDOW_VALUES / (2 * width))
                                              : QUICK_HORIZON * 2 / width;
    const int horizon = max_int(usual, 2 + order / search->log->outputs);
    const ArenaMark mark = arena_mark(context->scratch);
    const Drive drive = trial_drive(context, like);
    for (int spacing = context->excerpt->stride; !monitor_stopped(context->monitor); spacing *= COARSER) {
        const CellGrid grid = cell_grid_create(context->scratch, &drive, spacing);
        const DenseMatrix directions = moesp_directions(context->scratch, &grid, horizon);
        context->work += square(horizon * width) * ((double)grid.cells.rows / horizon + 100);
        try_poles(search, like, moesp_poles(context->scratch, &grid, directions, order), best);
        if (grid.cells.rows / COARSER < LEAST_CELLS * grid.span_count || !search->limits.thorough)
            break;
    }
    arena_rewind(context->scratch, mark);
}

/* The model of the order below with one more real pole, faster or slower than the others, whose mode shows
 * most where the errors are. It is the only start where trajectories are too short for a subspace estimate.
 */
static void try_growing(StructureSearch *search, const LinearTrial *lower, LinearTrial *best) {
    const LinearLog *log = search->log;
    const ModalModel *like = lower->model.order ? &lower->model : &search->blank;
    PoleList poles = modal_poles(search->context.arena, like);
    const double whole = 1 / greater(log->longest, 1);
    double fastest = whole, slowest = 1;
    for (int k = 0; k < poles.count; k++) {
        fastest = greater(fastest, cabs(poles.items[k].value - log->discrete));
        slowest = lesser(slowest, cabs(poles.items[k].value - log->discrete));
    }
    double complex *shape = NEW(search->context.arena, double complex, log->outputs);
    for (int i = 0; i < log->outputs; i++) /* each output leads in turn, so that no two shapes are alike */
        shape[i] = (lower->errors ? sqrt(lower->errors[i].variance) : 1) *
                   (i == like->order % log->outputs ? 1 : 0.3);
    const double rates[] = {lesser(8 * fastest, 1), greater(slowest / 8, 2 * whole)};
    poles.count++;
    for (int k = 0; k < (search->limits.thorough ? 2 : 1); k++) {
        poles.items[poles.count - 1] = (Pole){log->discrete ? exp(-rates[k]) : -rates[k], shape};
        try_poles(search, like, poles, best);
    }
}

static bool try_dead_time(StructureSearch *search, int input, int change, LinearTrial *best) {
    const int now = best->model.dead_times[input];
    const int next = min_int(max_int(now + change, 0), search->longest_dead_time);
    if (next == now || is_spent(search))
        return false;
    ModalModel model = copy_of(search, best);
    model.dead_times[input] = next;
    const LinearTrial other = trial_fit(&search->context, model, search->effort->change);
    /* A smaller gain may be only that of the further iterations. */
    if (!(trial_misfit(&search->context, &other) < trial_misfit(&search->context, best) - 0.1))
        return false;
    *best = other;
    return true;
}

/* A pattern search: its step doubles while that gains, and then halves. */
static bool search_dead_time(StructureSearch *search, int input, LinearTrial *best) {
    const int before = best->model.dead_times[input];
    int direction = before > 0 ? -1 : 1;
    bool widening = true;
    for (int step = search->context.excerpt->stride; step > 0;) {
        const bool onward = try_dead_time(search, input, direction * step, best);
        const bool came_from_there = widening && best->model.dead_times[input] != before;
        const bool back =
            !onward && !came_from_there && try_dead_time(search, input, -direction * step, best);
        direction = back ? -direction : direction;
        widening &= onward || back;
        step = widening ? 2 * step : onward || back ? step : step / 2;
    }
    return best->model.dead_times[input] != before;
}

static void choose_dead_times(StructureSearch *search, LinearTrial *best) {
    LinearTrial moved = *best;
    bool changed = false;
    for (int i = 0; search->limits.dead_times && i < search->log->inputs; i++)
        changed |= search_dead_time(search, i, &moved);
    if (changed)
        keep_better(search, best, finish(search, &moved));
    for (int i = 0; i < search->log->inputs && !is_spent(search); i++) {
        if (best->model.dead_times[i] == 0)
            continue;
        ModalModel model = copy_of(search, best);
        model.dead_times[i] = 0;
        keep_better(search, best, trial_fit(&search->context, model, search->effort->change));
    }
}

static ModalModel with_feedthrough(const StructureSearch *search, const LinearTrial *trial,
                                   bool feedthrough) {
    ModalModel model = copy_of(search, trial);
    const size_t inputs = (size_t)search->log->inputs;
    model.feedthrough = feedthrough;
    for (int i = 0; !feedthrough && i < search->log->outputs; i++)
        memset(model.direct + i * (inputs + 1), 0, inputs * sizeof *model.direct);
    return model;
}

/* With feedthrough, a dead time that is one interval too long fits as well as the right one. */
static void choose_feedthrough(StructureSearch *search, LinearTrial *best) {
    if (!best->model.feedthrough || monitor_stopped(search->context.monitor))
        return;
    LinearTrial without =
        trial_fit(&search->context, with_feedthrough(search, best, false), search->effort->finish);
    choose_dead_times(search, &without);
    keep_better(search, best, without);
}

static bool has_dead_times(const ModalModel *model, const int *dead_times) {
    return memcmp(model->dead_times, dead_times, (size_t)model->log->inputs * sizeof *dead_times) == 0;
}

/* With no dead times, with those that correlation suggests, and with those of the order below. */
static LinearTrial best_start(StructureSearch *search, int order, const LinearTrial *lower) {
    LinearTrial best = {0}, below = *lower;
    ModalModel like = search->blank;
    try_subspaces(search, &like, order, &best);
    like.dead_times = search->lags;
    if (modal_delayed_inputs(&like) > 0)
        try_subspaces(search, &like, order, &best);
    if (below.model.order) {
        below.model = with_feedthrough(search, lower, search->blank.feedthrough);
        if (modal_delayed_inputs(&below.model) > 0 && !has_dead_times(&below.model, search->lags))
            try_subspaces(search, &below.model, order, &best);
    }
    if (search->effort != &KEPT_POLES && (below.model.order == order - 1 || !best.model.order))
        try_growing(search, &below, &best);
    while (best.model.order && best.model.order < order) {
        below = best;
        best = (LinearTrial){0};
        try_growing(search, &below, &best);
    }
    return best;
}

static LinearTrial fit_order(StructureSearch *search, int order, const LinearTrial *lower) {
    LinearTrial best = best_start(search, order, lower);
    if (!best.model.order)
        return best;
    for (int round = 0; round < (search->limits.thorough ? 2 : 1); round++) {
        best = finish(search, &best);
        trial_reweigh(&search->context, &best);
    }
    choose_dead_times(search, &best);
    if (search->limits.thorough)
        choose_feedthrough(search, &best);
    return best;
}

static int best_of(const StructureSearch *search, const LinearTrial *trials, int count) {
    int best = 0;
    for (int k = 1; k < count; k++)
        if (trial_criterion(&search->context, &trials[k]) < trial_criterion(&search->context, &trials[best]))
            best = k;
    return best;
}

/* NULL if they would allow for no disturbance, though asked to. Noise of a known level is taken to be white.
 */
static const OutputWeight *weights_for(const StructureSearch *search, const LinearTrial *trial,
                                       bool disturbed) {
    OutputWeight *weights = NEW(search->context.arena, OutputWeight, search->log->outputs);
    bool any = !disturbed;
    for (int i = 0; i < search->log->outputs; i++) {
        const ErrorFit *errors = &trial->errors[i];
        const double known = search->log->records->channels[i].noise / search->log->output_scale[i];
        if (known > 0) {
            weights[i].weight = 1 / known;
            continue;
        }
        weights[i] = disturbed ? (OutputWeight){1 / sqrt(errors->white), errors->disturbance}
                               : (OutputWeight){.weight = 1 / sqrt(errors->unfiltered)};
        any |= errors->disturbance.ratio > 0;
    }
    return any ? weights : NULL;
}

typedef struct {
    LinearTrial *trials; /* the best of each order from the least */
    int count, best;
} OrderScan;

/* Dead times that only a higher order has found may serve a lower one too. */
static void revisit_lower_orders(StructureSearch *search, OrderScan *scan) {
    for (int k = scan->best - 1; k >= 0 && k == scan->best - 1 && !is_spent(search); k--) {
        const LinearTrial *best = &scan->trials[scan->best];
        if (has_dead_times(&scan->trials[k].model, best->model.dead_times))
            return;
        search->lags = best->model.dead_times;
        const LinearTrial again = fit_order(search, scan->trials[k].model.order, &(LinearTrial){0});
        trial_reweigh(&search->context, best);
        keep_better(search, &scan->trials[k], again);
        scan->best = best_of(search, scan->trials, scan->count);
    }
}

/* Where the errors are more than noise, a dead time may only stand for a lag. If one more state does as well
 * without any, that is likelier to be true, and a better start for a network. */
static bool prefers_a_lag(const StructureSearch *search, const OrderScan *scan) {
    const LinearTrial *best = &scan->trials[scan->best], *next = best + 1;
    return scan->best + 1 < scan->count && !trial_is_white(best) && modal_delayed_inputs(&best->model) > 0 &&
           modal_delayed_inputs(&next->model) == 0 &&
           trial_misfit(&search->context, next) < trial_misfit(&search->context, best) + 1;
}

static OrderScan scan_orders(StructureSearch *search) {
    const StructureLimits limits = search->limits;
    OrderScan scan = {
        .trials = NEW(search->context.arena, LinearTrial, limits.most_order - limits.least_order + 1)};
    for (int order = limits.least_order; order <= limits.most_order; order++) {
        const bool first = scan.count == 0;
        const bool settled =
            !first && (scan.count - scan.best > PATIENCE || trial_is_exact(&scan.trials[scan.best]) ||
                       (!limits.thorough && trial_is_white(&scan.trials[scan.best])));
        if ((settled && order > limits.sure_order) || (!first && is_spent(search)) ||
            !is_supported(search, order, first && limits.thorough))
            break;
        scan.trials[scan.count] =
            fit_order(search, order, first ? &(LinearTrial){0} : &scan.trials[scan.count - 1]);
        if (!scan.trials[scan.count].model.order)
            break;
        scan.best = best_of(search, scan.trials, ++scan.count);
    }
    revisit_lower_orders(search, &scan);
    scan.best += prefers_a_lag(search, &scan);
    return scan;
}

static StructureChoice choice_of(const StructureSearch *search, OrderScan scan, int best,
                                 const OutputWeight *weights) {
    const StructureChoice choice = {.models = NEW(search->context.arena, ModalModel, scan.count),
                                    .count = scan.count,
                                    .best = best,
                                    .weights = weights,
                                    .keeps_poles = search->effort == &KEPT_POLES};
    for (int k = 0; k < scan.count; k++)
        choice.models[k] = scan.trials[k].model;
    return choice;
}

/* Replaces the choice by a trial if, fitted to its errors or else to their innovations, that has a held-back
 * error under `threshold`, which it then lowers. */
static void challenge(const StructureSearch *search, OrderScan scan, int index, double *threshold,
                      StructureChoice *choice) {
    const TrialContext *context = &search->context;
    const RefineLimits limits = search->effort == &KEPT_POLES ? KEPT_POLES.finish : HELD_BACK;
    for (int disturbed = 0; disturbed < 2 && !monitor_stopped(context->monitor); disturbed++) {
        const OutputWeight *weights = weights_for(search, &scan.trials[index], disturbed);
        const double error =
            weights ? held_back_error(context->scratch, context->excerpt, &scan.trials[index].model, weights,
                                      limits, context->monitor)
                    : INFINITY;
        if (error < *threshold) {
            *threshold = CLEARLY_LESS * error;
            *choice = choice_of(search, scan, index, weights);
        }
    }
}

/* The criterion is sound for white errors. Others can lead least squares to make modes of them, so the lower
 * orders get a chance on held-back data, and so do the subspace estimates with their poles left alone. */
static void check_choice(StructureSearch *search, OrderScan scan, StructureChoice *choice) {
    double threshold = INFINITY;
    for (int k = scan.best; k >= 0; k--)
        challenge(search, scan, k, &threshold, choice);
    if (isinf(threshold))
        return;
    search->effort = &KEPT_POLES;
    search->context.work = search->limits.work / 2;
    const OrderScan kept = scan_orders(search);
    /* The choice has seen the held-back data, and may have made modes of it. Its subspace start has not. */
    if (choice->best < kept.count)
        threshold = greater(threshold,
                            CLEARLY_LESS * held_back_error(search->context.scratch, search->context.excerpt,
                                                           &kept.trials[choice->best].model, choice->weights,
                                                           THOROUGH.finish, search->context.monitor));
    if (kept.count > 0)
        challenge(search, kept, kept.best, &threshold, choice);
}

static StructureSearch begin(Arena *arena, const Excerpt *excerpt, StructureLimits limits,
                             const Monitor *monitor) {
    const LinearLog *log = excerpt->log;
    StructureSearch search = {.context = trial_context_create(arena, excerpt, limits.thorough, monitor),
                              .log = log,
                              .limits = limits,
                              .effort = limits.thorough ? &THOROUGH : &QUICK,
                              .blank = {.log = log,
                                        .stretches = excerpt->count,
                                        .dead_times = NEW(arena, int, log->inputs),
                                        .feedthrough = limits.feedthrough && log->inputs > 0},
                              .lags = NEW(arena, int, log->inputs),
                              .longest_dead_time = clamp_to_int(log->longest / 3, 0, excerpt->rows)};
    if (limits.dead_times) {
        const CellGrid grid = cell_grid_create(arena, &search.context.undelayed, excerpt->stride);
        for (int i = 0; i < log->inputs; i++)
            search.lags[i] = cell_grid_lag(arena, &grid, i, search.longest_dead_time);
    }
    while (!limits.thorough && search.limits.least_order > 1 &&
           !is_supported(&search, search.limits.least_order, false))
        search.limits.least_order--;
    search.blank.feedthrough &= is_supported(&search, search.limits.least_order, false);
    return search;
}

StructureChoice structure_choose(Arena *arena, const Excerpt *excerpt, StructureLimits limits,
                                 const Monitor *monitor) {
    StructureSearch search = begin(arena, excerpt, limits, monitor);
    const OrderScan scan = scan_orders(&search);
    if (scan.count == 0)
        return (StructureChoice){0};
    const LinearTrial *best = &scan.trials[scan.best];
    StructureChoice choice = choice_of(&search, scan, scan.best, weights_for(&search, best, false));
    if (weights_for(&search, best, true))
        check_choice(&search, scan, &choice);
    choice.iterations = search.context.iterations;
    return choice;
}
