#include "fit/schedule.h"

#include "base/footprint.h"
#include "base/numbers.h"
#include "fit/noise.h"

/* Round choices. Growing faster, or sampling less, saves time but starts each fit further from its answer. */
enum {
    GROWTH = 4,
    SHORTEST_FREE = 8,        /* rows; in fewer, the fitted start absorbs much of the error */
    REPAIR_SUBSTEPS = 8,      /* so that a coarse step is not taken for a bad start */
    MAX_TRANSITIONS = 2500,   /* single steps in a fit */
    ERRORS_PER_WEIGHT = 10,   /* in a sample of them */
    SAMPLE_ROWS = 10000,      /* in a sample of windows, */
    LONGEST_SAMPLED = 512,    /* which then has at least 19 */
    MAX_COUPLINGS = 16 << 20, /* entries of J'J between starts and parameters: 128 MB */
};
/* Where a change of start grows more than this, as in chaos, longer windows add only local minima. */
static const double MAX_AMPLIFICATION = 1000;
/* Intermediate fits only have to give the next one a good start. */
static const double ROUGH_ACCURACY = 0.3, ROUGH_TOLERANCE = 0.1;

/* Round choices: a loss, and a ratio of errors, below which a fit is taken to be in its optimum's basin. */
static const double WELL_FITTED = 0.1, NEARLY_AS_WELL = 3;

Windows schedule_windows(Arena *arena, const Records *records, int length) {
    return length == ONE_STEP ? windows_thin(arena, windows_of_transitions(arena, records), MAX_TRANSITIONS)
                              : windows_cut(arena, records, length);
}

/* The shortest length from `wanted` on that suits the data. */
static int usable_length(Arena *arena, const Flow *flow, int wanted) {
    const Records *records = flow->records;
    if (wanted == ONE_STEP)
        return schedule_windows(arena, records, ONE_STEP).count > 0
                   ? ONE_STEP
                   : usable_length(arena, flow, SHORTEST_FREE);
    const double couplings = (double)records->rows * flow->states * (flow->parameters + flow->states);
    const double most = lesser(MAX_COUPLINGS, footprint_spare_numbers(arena));
    return max_int(wanted, (int)lesser(records->rows, ceil(couplings / most)));
}

static bool is_predictable(Arena *arena, const Fitter *fitter, Windows windows, const Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    Flow unfixed = *fitter->flow; /* a change of a known start would grow too */
    unfixed.starts = NULL;
    const EstimateRun run =
        estimate_run(arena, &unfixed, estimate, windows, estimate->integration, fitter->monitor);
    const bool predictable = run.finite && rollout_amplification(run.rollout) <= MAX_AMPLIFICATION;
    arena_rewind(arena, mark);
    return predictable;
}

/* Whether the estimate runs on windows of this length.  */
static bool try_enter(Arena *arena, const Fitter *fitter, const Schedule *schedule, int length,
                      Estimate *estimate) {
    const Windows windows = schedule_windows(arena, fitter->flow->records, length);
    const SubstepAccuracy rough = {ROUGH_ACCURACY, schedule->accuracy.max_substeps};
    Estimate refined = *estimate;
    if (substeps_choose(arena, fitter, windows, rough, &refined) == SUBSTEPS_BLOW_UP ||
        (estimate->window > ONE_STEP && !is_predictable(arena, fitter, windows, &refined)))
        return false;
    *estimate = refined;
    return true;
}

/* Marks the windows that run. */
static void find_sound_starts(Arena *arena, const Fitter *fitter, Windows windows, const Estimate *estimate,
                              Integration integration, bool *sound) {
    const EstimateRun run =
        estimate_run(arena, fitter->flow, estimate, windows, integration, fitter->monitor);
    for (int i = 0; run.complete && i < windows.count; i++)
        sound[i] |= !rollout_blew_up(run.rollout, i);
}

/* Noise can put a measured state where the equations are undefined, such as below zero under a root. A window
 * that blows up borrows the start of the nearest one before it, or else after it, that does not. */
static void repair_starts(Arena *arena, const Fitter *fitter, Windows windows, const Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const size_t n = (size_t)fitter->flow->states;
    bool *sound = NEW(arena, bool, windows.count);
    find_sound_starts(arena, fitter, windows, estimate, integration_by_rk4(REPAIR_SUBSTEPS), sound);
    if (substeps_may_use_radau(fitter))
        find_sound_starts(arena, fitter, windows, estimate, substeps_first_radau(REPAIR_SUBSTEPS), sound);
    int source = 0;
    while (source < windows.count && !sound[source])
        source++;
    for (int i = 0; source < windows.count && i < windows.count; i++)
        if (sound[i])
            source = i;
        else
            row_copy(estimate->path + windows.items[i].first * n,
                     estimate->path + windows.items[source].first * n, n);
    arena_rewind(arena, mark);
}

/* The first length, from the schedule's shortest on, at which the estimate runs; 0 if there is none. */
static int first_length(Arena *arena, const Fitter *fitter, const Schedule *schedule, int longest,
                        Estimate *estimate) {
    int length = min_int(longest, usable_length(arena, fitter->flow, schedule->shortest));
    if (try_enter(arena, fitter, schedule, length, estimate))
        return length;
    if (length == ONE_STEP)
        length = min_int(longest, usable_length(arena, fitter->flow, SHORTEST_FREE));
    repair_starts(arena, fitter, schedule_windows(arena, fitter->flow->records, length), estimate);
    return try_enter(arena, fitter, schedule, length, estimate) ? length : 0;
}

/* Whether it runs on the longest windows nearly as well as on its own. */
static bool fits_longest(Arena *arena, const Fitter *fitter, int longest, const Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Windows windows = schedule_windows(arena, fitter->flow->records, longest);
    const EstimateRun run =
        estimate_run(arena, fitter->flow, estimate, windows, estimate->integration, fitter->monitor);
    double squares = 0;
    for (int i = 0; run.finite && i < run.rollout->structure.residuals; i++)
        squares += square(run.rollout->errors[i] / estimate->noise[run.rollout->channels[i]]);
    const bool fits = run.finite && squares <= square(NEARLY_AS_WELL) * run.rollout->structure.residuals;
    arena_rewind(arena, mark);
    return fits;
}

/* The length after the estimate's, or 0 if it can go no further. */
static int next_length(Arena *arena, const Fitter *fitter, const Schedule *schedule, int longest,
                       Estimate *estimate) {
    if (estimate->window == longest ||
        (schedule->stop_if_noiseless && estimate->window == ONE_STEP &&
         noise_test(arena, fitter->flow, estimate, fitter->monitor) == NOISE_NONE))
        return 0;
    const int wanted = max_int(SHORTEST_FREE, GROWTH * estimate->window);
    const int length = min_int(longest, usable_length(arena, fitter->flow, wanted));
    /* Exact data can skip the lengths between, which saves 30% of the iterations. Radau's, and those of a
     * function's weights, are costly enough to be worth a run that shows whether other data can too. */
    const bool costly = (estimate->integration.integrator == INTEGRATOR_RADAU || fitter->flow->prior) &&
                        estimate->loss < WELL_FITTED;
    if (length < longest &&
        (estimate->loss < NOISELESS || (costly && fits_longest(arena, fitter, longest, estimate))) &&
        try_enter(arena, fitter, schedule, longest, estimate))
        return longest;
    return try_enter(arena, fitter, schedule, length, estimate) ? length : 0;
}

/* An intermediate fit needs only a sample of long data, unless the next needs good start states from it:
 * hidden ones, or those of very long windows. */
static void fit_sample(Arena *arena, Fitter *fitter, FitStage stage, Estimate *estimate) {
    if (stage.windows.anchored && fitter->flow->network)
        stage.windows = windows_thin(arena, stage.windows,
                                     1 + ERRORS_PER_WEIGHT * fitter->flow->parameters / fitter->flow->states);
    else if (fitter->flow->records->hidden_count == 0 && fitter->flow->parameters > 0 &&
             estimate->window <= LONGEST_SAMPLED)
        stage.windows = windows_thin(arena, stage.windows, SAMPLE_ROWS / estimate->window);
    fit_stage(arena, fitter, stage, estimate);
}

/* Alternates fitting and refining the substeps, until they suit the fitted model. */
static void finish(Arena *arena, Fitter *fitter, const Schedule *schedule, FitStage stage,
                   Estimate *estimate) {
    for (Integration fitted = {.substeps = 0};;) {
        const SubstepVerdict verdict =
            substeps_refine(arena, fitter, stage.windows, schedule->accuracy, estimate);
        const Integration now = estimate->integration;
        if (now.substeps == fitted.substeps && now.tolerance == fitted.tolerance) {
            if (verdict != SUBSTEPS_ENOUGH && estimate->status == FIT_CONVERGED)
                estimate->status = FIT_INACCURATE;
            return;
        }
        fit_stage(arena, fitter, stage, estimate);
        fitted = now;
        stage.iterations = schedule->iterations;
        stage.progress[0] = stage.progress[1];
    }
}

bool schedule_run(Arena *arena, Fitter *fitter, Schedule schedule, Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Records *records = fitter->flow->records;
    const int longest = max_int(SHORTEST_FREE, min_int(schedule.longest, windows_longest_run(records)));
    FitStage stage = {.iterations = schedule.first_iterations,
                      .tolerance = greater(ROUGH_TOLERANCE, schedule.tolerance),
                      .progress = {schedule.progress[0], schedule.progress[0]}};
    const int first = first_length(arena, fitter, &schedule, longest, estimate);
    for (int length = first; length > 0; length = next_length(arena, fitter, &schedule, longest, estimate)) {
        estimate->window = length;
        stage.windows = schedule_windows(arena, records, length);
        if (length == longest && length != first)
            break;
        stage.progress[1] += (schedule.progress[1] - stage.progress[1]) / GROWTH;
        fit_sample(arena, fitter, stage, estimate);
        stage.progress[0] = stage.progress[1];
        stage.iterations = schedule.iterations;
    }
    stage.iterations = schedule.last_iterations;
    stage.tolerance = schedule.tolerance;
    stage.progress[1] = schedule.progress[1];
    if (first > 0)
        finish(arena, fitter, &schedule, stage, estimate);
    if (monitor_stopped(fitter->monitor))
        estimate->status = FIT_TIME_LIMIT;
    arena_rewind(arena, mark);
    return first > 0;
}

void schedule_dry_run(Arena *arena, const Flow *flow, Estimate *estimate) {
    const FitStage stage = {.windows =
                                windows_cut(arena, flow->records, usable_length(arena, flow, SHORTEST_FREE))};
    fit_stage(arena, &(Fitter){.flow = flow, .monitor = &OUT_OF_TIME}, stage, estimate);
}

void schedule_fit_starts(Arena *arena, const Flow *flow, int rows, int iterations, const Monitor *monitor,
                         Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Monitor silent = monitor_silenced(monitor);
    const Windows all = schedule_windows(arena, flow->records, estimate->window);
    const FitStage stage = {.windows = windows_thin(arena, all, max_int(1, rows / estimate->window)),
                            .iterations = all.anchored ? 0 : iterations,
                            .tolerance = ROUGH_TOLERANCE};
    estimate->loss = INFINITY;
    if (all.count > 0)
        fit_stage(arena, &(Fitter){.flow = flow, .monitor = &silent}, stage, estimate);
    arena_rewind(arena, mark);
}

EstimateRun schedule_rerun(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor) {
    const Windows windows = schedule_windows(arena, flow->records, estimate->window);
    return estimate_run(arena, flow, estimate, windows, estimate->integration, monitor);
}
