#include "subspace/identify.h"

#include "base/footprint.h"
#include "subspace/realize.h"
#include "subspace/refine.h"
#include "subspace/structure.h"

enum {
    HIGHEST_CHOSEN_ORDER = 12,
    SURE_ORDER = 6,
    SEARCH_VALUES = 6000,  /* measured ones, on which the structure is chosen */
    BASELINE_VALUES = 600, /* the fewest of those, for a baseline */
    PASSES_FOR_SCORE = 10, /* it is scored on no more data than FINAL_WORK allows so many passes over */
    LEAST_ROWS = 150,      /* of either search, however many outputs there are */
    FINAL_ITERATIONS = 100,
    LEAST_FINAL_PASSES = 12, /* over all the data, however much that is */
    SEARCH_BYTES = 8 << 20,  /* more than a search on so many values takes */
};
/* In the units of modal_pass_work(). */
static const double SEARCH_WORK = 6e8, FINAL_WORK = 3e8;
/* For a baseline: enough to fit one small model, enough for a thorough search, and a search's cost per value.
 */
static const double LEAST_WORK = 1.5e6, THOROUGH_WORK = 1e8, WORK_PER_VALUE = 5e4;
static const double FINAL_TOLERANCE = 1e-5, OTHER_TOLERANCE = 1e-3;

/* For so many measured values. */
static int rows_for(const LinearLog *log, double values) {
    const Records *records = log->records;
    double measured = 1;
    for (size_t i = 0; i < (size_t)records->rows * log->outputs; i++)
        measured += !isnan(records->measured[i]);
    return clamp_to_int(values * records->rows / measured, LEAST_ROWS, max_int(LEAST_ROWS, records->rows));
}

/* Fits a model of the search to other data, within some work. */
static RefineOutcome refit(Arena *arena, const Drive *drive, ModalModel *model, const StructureChoice *choice,
                           double work, double tolerance, const Monitor *monitor) {
    const double passes = work / modal_pass_work(model, drive_value_count(drive));
    const RefineLimits limits = {choice->keeps_poles ? 0 : clamp_to_int(passes - 1, 0, FINAL_ITERATIONS),
                                 tolerance};
    RefineOutcome outcome =
        modal_refine(arena, modal_run_create(arena, drive, model), choice->weights, limits, monitor);
    outcome.converged |= choice->keeps_poles;
    return outcome;
}

/* With the dead times of the best, which the drive has. */
static StateSpace complete(Arena *arena, const Drive *drive, const StructureChoice *choice, int index,
                           const Monitor *monitor) {
    ModalModel model = modal_copy(arena, &choice->models[index], drive->excerpt->count);
    model.dead_times = choice->models[choice->best].dead_times;
    const double least = LEAST_FINAL_PASSES * modal_pass_work(&model, drive_value_count(drive));
    const RefineOutcome outcome =
        index == choice->best
            ? refit(arena, drive, &model, choice, greater(FINAL_WORK, least), FINAL_TOLERANCE, monitor)
            : refit(arena, drive, &model, choice, FINAL_WORK / choice->count, OTHER_TOLERANCE, monitor);
    StateSpace space = modal_realize(arena, drive, &model);
    space.iterations = choice->iterations + outcome.iterations;
    space.converged = outcome.converged;
    return space;
}

bool linear_is_possible(Arena *arena, const Records *records, int order) {
    const ArenaMark mark = arena_mark(arena);
    const LinearLog log = linear_log_create(arena, records);
    const Excerpt excerpt = excerpt_choose(arena, &log, rows_for(&log, SEARCH_VALUES), true);
    const bool possible = structure_is_possible(arena, &excerpt, order);
    arena_rewind(arena, mark);
    return possible;
}

/* Takes the memory that completing models up to an order would, with a dead time on each input. */
static LinearModels dry_run(Arena *arena, const LinearLog *log, int order, bool every_order) {
    const Excerpt whole = excerpt_whole(arena, log);
    ModalModel like = {.log = log,
                       .stretches = whole.count,
                       .dead_times = NEW(arena, int, log->inputs),
                       .feedthrough = true};
    const ModalModel model = modal_blank(arena, &like, order);
    LinearModels models = {.best = modal_as_state_space(arena, &model),
                           .orders = NEW(arena, StateSpace, order),
                           .order_count = every_order ? order : 0};
    for (int k = 0; k < models.order_count; k++) {
        const ModalModel lower = modal_blank(arena, &like, k + 1);
        models.orders[k] = modal_as_state_space(arena, &lower);
    }
    const ArenaMark mark = arena_mark(arena);
    for (int i = 0; i < log->inputs; i++)
        like.dead_times[i] = 1;
    const Drive drive = drive_create(arena, &whole, like.dead_times);
    modal_refine_dry_run(arena, modal_run_create(arena, &drive, COPY(arena, ModalModel, &model, 1)));
    arena_reserve(arena, (size_t)drive.count * log->outputs + (size_t)whole.rows * order, sizeof(double));
    arena_reserve(arena, SEARCH_BYTES, 1);
    arena_rewind(arena, mark);
    return models;
}

bool linear_identify(Arena *arena, const Records *records, LinearOptions options, const Monitor *monitor,
                     LinearModels *models) {
    const LinearLog log = linear_log_create(arena, records);
    const Excerpt excerpt = excerpt_choose(arena, &log, rows_for(&log, SEARCH_VALUES), true);
    const int highest = options.max_order ? options.max_order : HIGHEST_CHOSEN_ORDER;
    const StructureLimits limits = {.least_order = max_int(options.order, 1),
                                    .most_order = options.order ? options.order : highest,
                                    .sure_order = options.every_order ? SURE_ORDER : 0,
                                    .feedthrough = !options.no_feedthrough,
                                    .dead_times = !options.no_dead_times,
                                    .thorough = true,
                                    .work = SEARCH_WORK};
    if (monitor == &OUT_OF_TIME) {
        *models = dry_run(arena, &log, limits.most_order, options.every_order);
        return true;
    }
    const StructureChoice choice = structure_choose(arena, &excerpt, limits, monitor);
    if (choice.count == 0)
        return false;
    const ModalModel *best = &choice.models[choice.best];
    const Excerpt whole = excerpt_whole(arena, &log);
    const Drive drive = drive_create(arena, &whole, best->dead_times);
    *models = (LinearModels){.best = complete(arena, &drive, &choice, choice.best, monitor),
                             .orders = NEW(arena, StateSpace, choice.count),
                             .order_count = options.every_order ? choice.count : 0};
    for (int k = 0; k < models->order_count; k++)
        models->orders[k] = k == choice.best ? models->best : complete(arena, &drive, &choice, k, monitor);
    return true;
}

/* Half of the work goes to the search, and the rest to fitting its choice to more of the data. */
static bool score_baseline(Arena *arena, const Records *records, double work, const Monitor *monitor,
                           double *rmse) {
    const LinearLog log = linear_log_create(arena, records);
    const bool thorough = work > THOROUGH_WORK;
    const double values = clamp(work / WORK_PER_VALUE, BASELINE_VALUES, SEARCH_VALUES);
    const Excerpt excerpt = excerpt_choose(arena, &log, rows_for(&log, values), true);
    const int order = min_int(max_int(records->system->spec.state_count, 1), SURE_ORDER);
    const StructureLimits limits = {.least_order = thorough ? 1 : order,
                                    .most_order = HIGHEST_CHOSEN_ORDER,
                                    .feedthrough = true,
                                    .dead_times = true,
                                    .thorough = thorough,
                                    .work = work / 2};
    const StructureChoice choice = structure_choose(arena, &excerpt, limits, monitor);
    if (choice.count == 0 || monitor_stopped(monitor))
        return false;
    const ModalModel *best = &choice.models[choice.best];
    const double affordable =
        SEARCH_VALUES * FINAL_WORK / PASSES_FOR_SCORE / modal_pass_work(best, SEARCH_VALUES);
    const Excerpt scored = excerpt_choose(arena, &log, rows_for(&log, affordable), true);
    const Drive drive = drive_create(arena, &scored, best->dead_times);
    ModalModel model = modal_copy(arena, best, scored.count);
    refit(arena, &drive, &model, &choice, work / 2, OTHER_TOLERANCE, monitor);
    double *errors = RESERVE(arena, double, ((size_t)drive.count * log.outputs));
    modal_run_errors(modal_run_create(arena, &drive, &model), errors, NULL);
    drive_rmse(&drive, errors, rmse);
    return true;
}

double *linear_baseline(Arena *arena, const Records *records, double work, const Monitor *monitor) {
    double *rmse = NEW(arena, double, records->channel_count);
    const ArenaMark mark = arena_mark(arena);
    const bool scored = !monitor_stopped(monitor) &&
                        score_baseline(arena, records, clamp(work, LEAST_WORK, FINAL_WORK), monitor, rmse);
    arena_rewind(arena, mark);
    return scored ? rmse : NULL;
}
