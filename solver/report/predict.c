/* Fits each trajectory's start state to its first rows, with the model fixed, and runs on from there. */
#include "report/predict.h"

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

typedef struct {
    Records logged, all, head; /* the last two are without outliers */
    int warmup;
} PredictionData;

static Records without_outliers(Arena *arena, const PredictRequest *request, const Records *logged,
                                LoggedCells outliers) {
    const Treatment treatment = {.holds = forcing_name_holds(arena, logged, logged->holds),
                                 .outliers = outliers.items,
                                 .outlier_count = outliers.count};
    DataSource data = request->data;
    data.treatment = &treatment;
    Records records = *logged;
    if (outliers.count > 0)
        records_read(arena, request->system, request->model, &data, &records, &(Error){0});
    return records;
}

static bool prepare(Arena *arena, const PredictRequest *request, PredictionData *data, Error *error) {
    if (request->warmup < 0) {
        error_invalid(error, "warmup", "warmup counts rows, so it cannot be negative");
        return false;
    }
    if (!model_check(request->model, request->system, error) ||
        !records_read(arena, request->system, request->model, &request->data, &data->logged, error))
        return false;
    data->all = without_outliers(arena, request, &data->logged, outliers_suspect(arena, &data->logged));
    data->warmup = request->warmup > 0 ? request->warmup : default_warmup(&data->all);
    data->head = records_head(arena, &data->all, data->warmup);
    return check_starts(&data->head, data->warmup, error);
}

bool predict_validate(Arena *arena, const PredictRequest *request, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    PredictionData data;
    const bool valid = prepare(arena, request, &data, error);
    arena_rewind(arena, mark);
    return valid;
}

/* A model that blows up during the warm-up keeps the first guess of its start, and blows up again. */
static const double *fit_starts(Arena *arena, const Model *model, const Records *head,
                                const Monitor *monitor) {
    Fitter fitter = {
        .flow = flow_create(arena, head, model, (Learned){0}), .monitor = monitor, .phase = "warming up"};
    Estimate estimate = estimate_create(arena, fitter.flow, NULL);
    if (windows_longest_run(head) > 0)
        schedule_run(arena, &fitter, SCHEDULE, &estimate);
    return estimate.path;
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

static const double *predicted_series(const Records *records, const Trajectory *all, int channel) {
    const Channel *of = &records->channels[channel];
    const size_t rows = (size_t)records->rows;
    return of->state == NOT_A_STATE
               ? all->outputs + rows * names_find(system_outputs(records->system), of->name)
               : all->states + rows * of->state;
}

static LoggedCells find_outliers(Arena *arena, const Records *logged, const Trajectory *all) {
    const size_t width = (size_t)logged->channel_count;
    double *predicted = RESERVE(arena, double, (width * logged->rows));
    for (int i = 0; i < logged->channel_count; i++) {
        const double *series = predicted_series(logged, all, i);
        for (int row = 0; row < logged->rows; row++)
            predicted[row * width + i] = series[row];
    }
    return outliers_confirm(arena, logged, predicted);
}

/* Of the rows after the warm-up; see noise/residuals.h. */
static const double *find_errors(Arena *arena, const PredictionData *data, const Trajectory *all) {
    const Records *records = &data->all;
    double *errors = residuals_create(arena, records);
    for (int i = 0; i < records->channel_count; i++) {
        const Channel *of = &records->channels[i];
        const double *predicted = predicted_series(records, all, i);
        for (const Span *run = records->runs; run < records->runs + records->run_count; run++)
            for (int row = run->first + min_int(data->warmup, run->end - run->first); row < run->end; row++) {
                const double measured = records_measured(records, row)[i];
                if (!isnan(measured))
                    errors[(size_t)row * records->channel_count + i] =
                        given_or(channel_error(of, predicted[row], measured), INFINITY) / of->spread;
            }
    }
    return errors;
}

static double *cut_series(Arena *arena, const double *series, int count, int rows, Span run) {
    const size_t nodes = (size_t)(run.end - run.first);
    double *part = RESERVE(arena, double, (count * nodes));
    for (size_t i = 0; i < (size_t)count; i++)
        row_copy(part + i * nodes, series + i * rows + run.first, nodes);
    return part;
}

bool predict(Arena *arena, const PredictRequest *request, const Monitor *monitor, Prediction *result,
             Error *error) {
    PredictionData data;
    if (!prepare(arena, request, &data, error))
        return false;
    const Records *records = &data.all;
    const SystemSpec *spec = &request->system->spec;
    const size_t n = (size_t)spec->state_count;
    const double *starts = fit_starts(arena, request->model, &data.head, monitor);
    Trajectory all = {records->rows, records->time, .states = RESERVE(arena, double, (n * records->rows))};
    for (int run = 0; run < records->run_count; run++)
        for (size_t i = 0; i < n; i++)
            all.states[i * records->rows + records->runs[run].first] =
                starts[data.head.runs[run].first * n + i];
    free_run(arena, records, request->model, monitor, all.states);
    add_outputs(arena, request, records, monitor, &all);
    const LoggedCells outliers = find_outliers(arena, &data.logged, &all);
    data.all = without_outliers(arena, request, &data.logged, outliers);
    const FitReport report = report_prediction(arena, records, find_errors(arena, &data, &all), monitor);
    *result = (Prediction){NEW(arena, Trajectory, records->run_count),
                           records->run_count,
                           report.fit.rmse,
                           records->channel_count,
                           data.warmup,
                           forcing_name_holds(arena, records, records->holds),
                           outliers_rows(arena, outliers),
                           report};
    for (int i = 0; i < records->run_count; i++) {
        const Span run = records->runs[i];
        result->trajectories[i] =
            (Trajectory){run.end - run.first, records->time + run.first,
                         cut_series(arena, all.states, spec->state_count, all.nodes, run),
                         cut_series(arena, all.outputs, spec->output_count, all.nodes, run)};
    }
    return !monitor_stopped(monitor) || monitor_explain(monitor, error);
}

static void dry_run(Arena *arena, const void *request, int length) {
    (void)length;
    Prediction result;
    predict(arena, request, &OUT_OF_TIME, &result, &(Error){0});
}

Footprint predict_footprint(const PredictRequest *request) {
    const SystemSpec *spec = &request->system->spec;
    double rows = 0;
    for (int i = 0; i < request->data.table_count; i++)
        rows += request->data.tables[i].rows;
    return (Footprint){.advice = "take less data",
                       dry_run,
                       request,
                       .most_fixed = INFINITY,
                       .numbers = rows * (1 + spec->state_count + spec->output_count)};
}
