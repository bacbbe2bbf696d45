#include "report/prediction_run.h"

#include <limits.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "data/forcing.h"
#include "data/reading.h"
#include "data/selection.h"
#include "fit/free_run.h"
#include "fit/schedule.h"
#include "model/trajectory.h"

/* Rows. A longer warm-up fixes the start better, but leaves less to predict. */
enum { LONGEST_DEFAULT_WARMUP = 50, FIRST_WINDOW = 16 };

/* Only start states are unknown, so iterations are cheap and their limits generous. */
static const Schedule SCHEDULE = {.shortest = FIRST_WINDOW,
                                  .longest = INT_MAX,
                                  .first_iterations = 50,
                                  .iterations = 20,
                                  .last_iterations = 100,
                                  .tolerance = 1e-4,
                                  .accuracy = {0.01, MAX_SUBSTEPS},
                                  .progress = {0, 0.8}};

/* One row where that has the whole state; otherwise a quarter of the shortest trajectory, up to a limit. */
static int default_warmup(const Records *records) {
    const int n = records->system->spec.state_count;
    bool complete = true;
    int shortest = INT_MAX;
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        complete &= records_measured_count(records, run->first, true) == n;
        shortest = min_int(shortest, run->end - run->first);
    }
    return complete ? 1 : max_int(n, min_int(LONGEST_DEFAULT_WARMUP, shortest / 4));
}

/* A trajectory with nothing measured in its warm-up starts where the system says. */
static bool check_starts(const Records *head, int warmup, Error *error) {
    const SystemSpec *spec = &head->system->spec;
    for (int run = 0; run < head->run_count; run++) {
        int measured = 0;
        for (int row = head->runs[run].first; row < head->runs[run].end; row++)
            measured += records_measured_count(head, row, false);
        for (int i = 0; measured == 0 && i < spec->state_count; i++)
            if (isnan(spec->states[i].initial))
                return error_invalid(
                    error, "warmup",
                    "trajectory %d has no measurement in its first %d rows, and the system no "
                    "initial value for '%s', so there is nothing to start from",
                    run + 1, warmup, spec->states[i].name);
    }
    return true;
}

Records prediction_without_outliers(Arena *arena, const PredictRequest *request, const PredictionData *data,
                                    LoggedCells outliers) {
    Records records = data->logged;
    Treatment treatment = {.holds = forcing_name_holds(arena, &records, records.holds),
                           .outliers = outliers.items,
                           .outlier_count = outliers.count};
    gaps_split(arena, data->gaps, &treatment);
    DataSource source = request->data;
    source.treatment = &treatment;
    if (outliers.count > 0)
        records_read(arena, request->system, request->model, &source, &records, &(Error){0});
    return records;
}

static bool read_sittings(Arena *arena, const PredictRequest *request, PredictionData *data, Error *error) {
    Treatment treatment = {.holds = request->model ? request->model->holds : (LogHolds){0}};
    gaps_split(arena, data->gaps, &treatment);
    DataSource source = request->data;
    source.treatment = &treatment;
    return records_read(arena, request->system, request->model, &source, &data->logged, error);
}

bool prediction_read(Arena *arena, const PredictRequest *request, Gaps gaps, PredictionData *data,
                     Error *error) {
    if (request->warmup < 0) {
        error_invalid(error, "warmup", "warmup counts rows, so it cannot be negative");
        return false;
    }
    data->gaps = gaps;
    if (!model_check(request->model, request->system, error) || !read_sittings(arena, request, data, error))
        return false;
    data->all = prediction_without_outliers(arena, request, data, outliers_suspect(arena, &data->logged));
    data->warmup = request->warmup > 0 ? request->warmup : default_warmup(&data->all);
    data->head = records_head(arena, &data->all, data->warmup, request->waits);
    return request->waits || check_starts(&data->head, data->warmup, error);
}

/* A model that blows up during the warm-up keeps the first guess of its start, and blows up again. */
Estimate prediction_starts(Arena *arena, const Model *model, const Records *head, const Estimate *near,
                           const Monitor *monitor) {
    Fitter fitter = {
        .flow = flow_create(arena, head, model, (Learned){0}), .monitor = monitor, .phase = "warming up"};
    Estimate estimate = estimate_create(arena, fitter.flow, NULL);
    Schedule schedule = SCHEDULE;
    if (near) {
        row_copy(estimate.path, near->path, (size_t)head->rows * fitter.flow->states);
        schedule.shortest = max_int(near->window, FIRST_WINDOW);
    }
    if (windows_longest_run(head) > 0)
        schedule_run(arena, &fitter, schedule, &estimate);
    return estimate;
}

static void add_outputs(Arena *arena, const PredictRequest *request, const Records *records,
                        const Monitor *monitor, Trajectory *all) {
    const System *system = request->system;
    Scenario scenario;
    scenario_init(arena, system, request->model, &scenario, &(Error){0});
    Signal *controls = NEW(arena, Signal, system->spec.control_count);
    for (int i = 0; i < records->forcing_count; i++) {
        double *values = RESERVE(arena, double, records->rows);
        for (int row = 0; row < records->rows; row++)
            values[row] = records_forcing(records, row)[i];
        const int setting = records->forcing_symbols[i] - system->first_setting;
        *(setting < 0 ? &controls[i] : &scenario.settings[setting]) =
            (Signal){values, .count = records->rows};
    }
    trajectory_add_outputs(arena, &scenario, controls, monitor, all);
}

Trajectory prediction_run(Arena *arena, const PredictRequest *request, const PredictionData *data,
                          const Estimate *starts, Random *noise, const Monitor *monitor) {
    const Records *records = &data->all;
    const size_t n = (size_t)request->system->spec.state_count;
    Trajectory all = {records->rows, records->time, .states = RESERVE(arena, double, (n * records->rows))};
    for (int run = 0; run < records->run_count; run++)
        for (size_t i = 0; i < n; i++)
            all.states[i * records->rows + records->runs[run].first] =
                starts->path[data->head.runs[run].first * n + i];
    free_run_with_noise(arena, records, request->model, noise, monitor, all.states);
    add_outputs(arena, request, records, monitor, &all);
    return all;
}
