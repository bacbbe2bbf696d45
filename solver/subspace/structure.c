#include "subspace/structure.h"

#include <string.h>

#include "subspace/moesp.h"
#include "subspace/refine.h"

enum {
    PATIENCE = 2,     /* orders without a gain: a resonance needs two */
    COARSER = 4,      /* each grid of the subspace estimates, than the one before */
    LEAST_CELLS = 60, /* of a coarser one */
    HORIZON = 12,     /* of those estimates, in cells, unless the order needs more */
    QUICK_HORIZON = 5,
    MAX_WINDOW_VALUES = 200, /* in the past and future of one, which it costs the cube of */
    LEAST_SAMPLES = 30,      /* the errors count as at least so many independent ones, */
    MOST_SAMPLES = 2000,     /* and at most so many: a state must then gain about 0.4% */
};
/* Errors below this share of an output's spread are rounding. */
static const double EXACT = 1e-5;
static const RefineLimits TRIAL = {3, 1e-3}, FULL = {30, 1e-4}, QUICK = {8, 1e-2};

typedef struct {
    ModalModel model;                 /* of order 0 if there is none */
    double *variances, *correlations; /* per output: of its errors, and between one and the next */
} Fitted;

typedef struct {
    Arena *arena, *scratch;
    const Excerpt *excerpt;
    const LinearLog *log;
    StructureLimits limits;
    const Monitor *monitor;
    Drive undelayed;
    ModalModel blank; /* the structure of a first trial */
    int *lags;        /* per input: the dead time that correlation suggests */
    int longest_dead_time;
    int *counts;               /* per output: of its values */
    double *weights, *samples; /* per output; how many independent errors its own are worth */
    double work;
    int iterations;
} StructureSearch;

double structure_pass_work(const ModalModel *model, double values) {
    const double unknowns = modal_shared_unknowns(model) + model->order;
    return values * (20 + 2 * unknowns + square(unknowns) / 30) + unknowns * square(unknowns) / 10;
}

static bool has_dead_time(const ModalModel *model) {
    for (int i = 0; i < model->log->inputs; i++)
        if (model->dead_times[i] > 0)
            return true;
    return false;
}

static bool has_dead_times(const ModalModel *model, const int *dead_times) {
    return memcmp(model->dead_times, dead_times, (size_t)model->log->inputs * sizeof *dead_times) == 0;
}

/* Those that change the outputs. A drift and a start together stand for one start and one constant rate. */
static int parameter_count(const ModalModel *model) {
    const int inputs = model->log->inputs, outputs = model->log->outputs;
    return model->order * (inputs + outputs + 1) + outputs * (1 + (model->feedthrough ? inputs : 0));
}

/* Each start takes up some of the values, and the rest must outnumber the parameters well. */
static bool has_values_for(const ModalModel *model, int values) {
    return values - (long)model->order * (model->stretches - 1) >= 2L * parameter_count(model);
}

bool structure_is_possible(Arena *arena, const Excerpt *excerpt, int order) {
    const Drive drive = drive_create(arena, excerpt, NEW(arena, int, excerpt->log->inputs));
    return has_values_for(&(ModalModel){.log = excerpt->log, .order = order, .stretches = excerpt->count},
                          drive_value_count(&drive));
}

/* With `must`, however much work it is. */
static bool is_supported(const StructureSearch *search, int order, bool must) {
    ModalModel model = search->blank;
    model.order = order;
    const int values = drive_value_count(&search->undelayed);
    return has_values_for(&model, values) &&
           (must || structure_pass_work(&model, values) < search->limits.work / 10);
}

static double misfit(const StructureSearch *search, const Fitted *fitted) {
    double sum = 0;
    for (int i = 0; fitted->model.order && i < search->log->outputs; i++)
        sum += search->samples[i] * log(fitted->variances[i]);
    return fitted->model.order && isfinite(sum) ? sum : INFINITY;
}

/* Schwarz's, on the errors that are independent, with the correction of Hurvich and Tsai for few of them. */
static double criterion(const StructureSearch *search, const Fitted *fitted) {
    const ModalModel *model = &fitted->model;
    if (!model->order)
        return INFINITY;
    double samples = 0, parameters = parameter_count(model);
    for (int i = 0; i < search->log->outputs; i++)
        samples += search->samples[i];
    for (int i = 0; i < search->log->inputs; i++)
        parameters += model->dead_times[i] > 0;
    const double values = drive_value_count(&search->undelayed);
    const double left = greater(1, values - model->order * (model->stretches - 1.0));
    return misfit(search, fitted) + samples * log(values / left) +
           log(samples) * parameters * left / greater(1, left - parameters);
}

static void measure_errors(StructureSearch *search, const Drive *drive, ModalRun *run, Fitted *fitted) {
    const int outputs = search->log->outputs;
    double *errors = RESERVE(search->scratch, double, ((size_t)drive->count * outputs));
    modal_run_errors(run, errors, NULL);
    fitted->variances = NEW(search->arena, double, outputs);
    fitted->correlations = NEW(search->arena, double, outputs);
    for (int i = 0; i < outputs; i++) {
        double squares = 0, products = 0, last = 0;
        for (size_t k = 0; k < (size_t)drive->count; k++) {
            const double error = errors[k * outputs + i];
            if (isnan(error))
                continue;
            squares += square(error);
            products += error * last;
            last = error;
        }
        fitted->variances[i] = squares / max_int(1, search->counts[i]) + square(EXACT);
        fitted->correlations[i] = squares > 0 ? products / squares : 0;
    }
}

static Drive drive_for(StructureSearch *search, const ModalModel *model) {
    if (!has_dead_time(model))
        return search->undelayed;
    search->work += 20.0 * search->excerpt->rows * search->log->inputs;
    return drive_create(search->scratch, search->excerpt, model->dead_times);
}

/* Changes the model's arrays. */
static Fitted fit(StructureSearch *search, ModalModel model, RefineLimits limits) {
    const ArenaMark mark = arena_mark(search->scratch);
    Fitted fitted = {.model = model};
    const Drive drive = drive_for(search, &model);
    ModalRun *run = modal_run_create(search->scratch, &drive, &fitted.model);
    const RefineOutcome outcome =
        modal_refine(search->scratch, run, search->weights, limits, search->monitor);
    search->iterations += outcome.iterations;
    search->work += outcome.passes * structure_pass_work(&model, drive_value_count(&drive));
    measure_errors(search, &drive, run, &fitted);
    arena_rewind(search->scratch, mark);
    return fitted;
}

static ModalModel copy_of(const StructureSearch *search, const Fitted *fitted) {
    return modal_copy(search->arena, &fitted->model, fitted->model.stretches);
}

static Fitted finish(StructureSearch *search, const Fitted *fitted) {
    return fit(search, copy_of(search, fitted), search->limits.thorough ? FULL : QUICK);
}

static bool is_spent(const StructureSearch *search) {
    return search->work > search->limits.work || monitor_stopped(search->monitor);
}

static void keep_better(const StructureSearch *search, Fitted *best, Fitted other) {
    if (criterion(search, &other) < criterion(search, best))
        *best = other;
}

static void try_poles(StructureSearch *search, const ModalModel *like, PoleList poles, Fitted *best) {
    if (poles.count > 0 && !(best->model.order && is_spent(search)))
        keep_better(search, best,
                    fit(search, modal_from_poles(search->arena, like, poles),
                        (RefineLimits){search->limits.thorough ? 2 * TRIAL.iterations : 1, TRIAL.tolerance}));
}

/* Slow modes show only on a coarse grid, and fast ones only on a fine one. */
static void try_subspaces(StructureSearch *search, const ModalModel *like, int order, Fitted *best) {
    const LinearLog *log = search->log;
    const int usual = min_int(search->limits.thorough ? HORIZON : QUICK_HORIZON,
                              MAX_WINDOW_VALUES / (2 * (log->inputs + log->outputs)));
    const int horizon = max_int(usual, 2 + order / log->outputs);
    const ArenaMark mark = arena_mark(search->scratch);
    const Drive drive = drive_for(search, like);
    for (double spacing = search->excerpt->stride; !monitor_stopped(search->monitor); spacing *= COARSER) {
        const EvenGrid grid = even_grid_create(search->scratch, &drive, spacing);
        const Dense directions = moesp_directions(search->scratch, &grid, horizon);
        search->work += square(horizon * grid.cells.columns) * (grid.cells.rows / horizon + 100);
        try_poles(search, like, moesp_poles(search->scratch, &grid, directions, order), best);
        if (grid.cells.rows / COARSER < LEAST_CELLS * grid.span_count || !search->limits.thorough)
            break;
    }
    arena_rewind(search->scratch, mark);
}

/* The model of the order below with one more real pole, whose mode shows most where the errors are. It is the
 * only start where trajectories are too short for a subspace estimate. */
static void try_growing(StructureSearch *search, const Fitted *lower, Fitted *best) {
    const LinearLog *log = search->log;
    const ModalModel *like = lower->model.order ? &lower->model : &search->blank;
    PoleList poles = modal_poles(search->arena, like);
    double fastest = 1 / greater(log->longest, 1), slowest = 1;
    for (int k = 0; k < poles.count; k++) {
        fastest = greater(fastest, cabs(poles.items[k].value - log->discrete));
        slowest = lesser(slowest, cabs(poles.items[k].value - log->discrete));
    }
    double complex *shape = NEW(search->arena, double complex, log->outputs);
    for (int i = 0; i < log->outputs; i++)
        shape[i] = (lower->model.order ? sqrt(lower->variances[i]) : 1) *
                   (i == like->order % log->outputs ? 1 : 0.3);
    const double rates[] = {lesser(8 * fastest, 1), greater(slowest / 8, 2 / greater(log->longest, 1))};
    poles.count++;
    for (int k = 0; k < (search->limits.thorough ? 2 : 1); k++) {
        poles.items[poles.count - 1] = (Pole){log->discrete ? exp(-rates[k]) : -rates[k], shape};
        try_poles(search, like, poles, best);
    }
}

static bool try_dead_time(StructureSearch *search, int input, int change, Fitted *best) {
    const int now = best->model.dead_times[input],
              next = min_int(max_int(now + change, 0), search->longest_dead_time);
    if (next == now || is_spent(search))
        return false;
    ModalModel model = copy_of(search, best);
    model.dead_times[input] = next;
    const Fitted other =
        fit(search, model, search->limits.thorough ? TRIAL : (RefineLimits){1, QUICK.tolerance});
    if (!(misfit(search, &other) < misfit(search, best) - 0.1)) /* less is what further iterations gain */
        return false;
    *best = other;
    return true;
}

/* A pattern search: its step doubles while that gains, and then halves. */
static bool search_dead_time(StructureSearch *search, int input, Fitted *best) {
    const int before = best->model.dead_times[input];
    int direction = before > 0 ? -1 : 1;
    bool widening = true;
    for (int step = search->excerpt->stride; step > 0;) {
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

static void choose_dead_times(StructureSearch *search, Fitted *best) {
    Fitted moved = *best;
    bool changed = false;
    for (int i = 0; search->limits.dead_times && i < search->log->inputs; i++)
        changed |= search_dead_time(search, i, &moved);
    if (changed)
        keep_better(search, best, finish(search, &moved));
    for (int i = 0; i < search->log->inputs && search->limits.thorough && !is_spent(search); i++) {
        if (best->model.dead_times[i] == 0)
            continue;
        ModalModel model = copy_of(search, best);
        model.dead_times[i] = 0;
        keep_better(search, best, fit(search, model, TRIAL));
    }
}

static ModalModel with_feedthrough(const StructureSearch *search, const Fitted *fitted, bool feedthrough) {
    ModalModel model = copy_of(search, fitted);
    const size_t inputs = (size_t)search->log->inputs;
    model.feedthrough = feedthrough;
    for (int i = 0; !feedthrough && i < search->log->outputs; i++)
        memset(model.direct + i * (inputs + 1), 0, inputs * sizeof *model.direct);
    return model;
}

/* With feedthrough, a dead time that is one interval too long fits as well as the right one. */
static void choose_feedthrough(StructureSearch *search, Fitted *best) {
    if (!best->model.feedthrough || !search->limits.thorough || monitor_stopped(search->monitor))
        return;
    Fitted without = fit(search, with_feedthrough(search, best, false), FULL);
    choose_dead_times(search, &without);
    keep_better(search, best, without);
}

/* Each output then counts as its errors' likelihood has it. */
static void reweigh(StructureSearch *search, const Fitted *fitted) {
    for (int i = 0; i < search->log->outputs; i++) {
        const double correlation = clamp(fitted->correlations[i], 0, 1), count = search->counts[i];
        const double independent = count * (1 - correlation) / (1 + correlation);
        search->weights[i] = 1 / sqrt(fitted->variances[i]);
        search->samples[i] = lesser(count, clamp(independent, LEAST_SAMPLES, MOST_SAMPLES));
    }
}

static Fitted fit_order(StructureSearch *search, int order, const Fitted *lower) {
    Fitted best = {0}, below = *lower;
    ModalModel like = search->blank;
    try_subspaces(search, &like, order, &best);
    like.dead_times = search->lags;
    if (has_dead_time(&like))
        try_subspaces(search, &like, order, &best);
    if (below.model.order) {
        below.model = with_feedthrough(search, lower, search->blank.feedthrough);
        if (has_dead_time(&below.model) && !has_dead_times(&below.model, search->lags))
            try_subspaces(search, &below.model, order, &best);
    }
    if (below.model.order == order - 1)
        try_growing(search, &below, &best);
    if (!best.model.order)
        return best;
    best = finish(search, &best);
    reweigh(search, &best);
    if (search->log->outputs > 1 && search->limits.thorough) {
        best = finish(search, &best);
        reweigh(search, &best);
    }
    if (search->limits.thorough || has_dead_time(&best.model))
        choose_dead_times(search, &best);
    choose_feedthrough(search, &best);
    return best;
}

static void begin(StructureSearch *search) {
    const LinearLog *log = search->log;
    Arena *arena = search->arena;
    search->blank = (ModalModel){.log = log,
                                 .stretches = search->excerpt->count,
                                 .dead_times = NEW(arena, int, log->inputs),
                                 .feedthrough = search->limits.feedthrough && log->inputs > 0};
    search->undelayed = drive_create(arena, search->excerpt, search->blank.dead_times);
    search->counts = NEW(arena, int, log->outputs);
    search->weights = NEW(arena, double, log->outputs);
    search->samples = NEW(arena, double, log->outputs);
    for (int i = 0; i < log->outputs; i++) {
        for (int k = 0; k < search->undelayed.count; k++)
            search->counts[i] += !isnan(drive_outputs(&search->undelayed, k)[i]);
        search->weights[i] = 1;
        search->samples[i] = min_int(search->counts[i], MOST_SAMPLES);
    }
    search->longest_dead_time = clamp_to_int(log->longest / 3, 0, search->excerpt->rows);
    search->lags = NEW(arena, int, log->inputs);
    if (!search->limits.dead_times)
        return;
    const EvenGrid grid = even_grid_create(arena, &search->undelayed, search->excerpt->stride);
    for (int i = 0; i < log->inputs; i++)
        search->lags[i] = even_grid_lag(arena, &grid, i, search->longest_dead_time);
}

static int best_of(const StructureSearch *search, const Fitted *fits, int count) {
    int best = 0;
    for (int k = 1; k < count; k++)
        if (criterion(search, &fits[k]) < criterion(search, &fits[best]))
            best = k;
    return best;
}

static bool is_exact(const StructureSearch *search, const Fitted *fitted) {
    for (int i = 0; i < search->log->outputs; i++)
        if (fitted->variances[i] > 2 * square(EXACT))
            return false;
    return true;
}

/* An order that cannot be started by itself is grown to from the first. */
static Fitted fit_least_order(StructureSearch *search) {
    const int least = search->limits.least_order;
    Fitted fitted = fit_order(search, least, &(Fitted){0});
    while (fitted.model.order < least) {
        Fitted grown = {0};
        try_growing(search, &fitted, &grown);
        if (!grown.model.order)
            return grown;
        fitted = grown;
        if (fitted.model.order == least) {
            fitted = finish(search, &fitted);
            choose_feedthrough(search, &fitted);
        }
    }
    return fitted;
}

StructureChoice structure_choose(Arena *arena, const Excerpt *excerpt, StructureLimits limits,
                                 const Monitor *monitor) {
    StructureSearch search = {.arena = arena,
                              .scratch = arena_create_child(arena),
                              .excerpt = excerpt,
                              .log = excerpt->log,
                              .limits = limits,
                              .monitor = monitor};
    begin(&search);
    search.blank.feedthrough &= is_supported(&search, limits.least_order, false);
    if (!is_supported(&search, limits.least_order, limits.thorough))
        return (StructureChoice){0};
    Fitted *fits = NEW(arena, Fitted, limits.most_order - limits.least_order + 1);
    fits[0] = fit_least_order(&search);
    StructureChoice choice = {.count = fits[0].model.order > 0};
    for (int order = limits.least_order + 1; choice.count && order <= limits.most_order; order++) {
        const bool settled = choice.count - choice.best > PATIENCE || is_exact(&search, &fits[choice.best]);
        if ((settled && order > limits.sure_order) || is_spent(&search) ||
            !is_supported(&search, order, false))
            break;
        fits[choice.count] = fit_order(&search, order, &fits[choice.count - 1]);
        if (!fits[choice.count].model.order)
            break;
        choice.best = best_of(&search, fits, ++choice.count);
    }
    if (choice.count)
        reweigh(&search, &fits[choice.best]);
    choice.models = NEW(arena, ModalModel, choice.count);
    for (int k = 0; k < choice.count; k++)
        choice.models[k] = fits[k].model;
    choice.weights = search.weights;
    choice.iterations = search.iterations;
    return choice;
}
