/* Fits each trajectory's start state to its first rows, with the model fixed, and runs on from there. */
#include "report/predict.h"

#include "base/numbers.h"
#include "data/forcing.h"

bool predict_validate(Arena *arena, const PredictRequest *request, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    PredictionData data;
    const bool valid = prediction_read(arena, request, (Gaps){0}, &data, error);
    arena_rewind(arena, mark);
    return valid;
}

static const double *predicted_series(const Records *records, const Trajectory *all, int channel) {
    const int series = prediction_series(records->system, records->channels[channel].name);
    const int output = series - records->system->spec.state_count;
    return output < 0 ? all->states + (size_t)records->rows * series
                      : all->outputs + (size_t)records->rows * output;
}

static const double *predicted_channels(Arena *arena, const Records *logged, const Trajectory *all) {
    const size_t width = (size_t)logged->channel_count;
    double *predicted = RESERVE(arena, double, (width * logged->rows));
    for (int i = 0; i < logged->channel_count; i++) {
        const double *series = predicted_series(logged, all, i);
        for (int row = 0; row < logged->rows; row++)
            predicted[row * width + i] = series[row];
    }
    return predicted;
}

/* Of the rows after the warm-up; see noise/residuals.h. */
static const double *find_errors(Arena *arena, const PredictionData *data, const Trajectory *all) {
    const Records *records = &data->all;
    double *errors = residuals_create(arena, records);
    for (int i = 0; i < records->channel_count; i++) {
        const Channel *of = &records->channels[i];
        const double *predicted = predicted_series(records, all, i);
        for (int run = 0; run < records->run_count; run++)
            for (int row = prediction_first_scored(data, run); row < records->runs[run].end; row++) {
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

/* As a training first does: starts afresh after each gap, and joins those that a run across agrees with. One
 * with no start to be found after it is joined too. */
static void judge_gaps(Arena *arena, const PredictRequest *request, Gaps gaps, const Monitor *monitor) {
    const ArenaMark mark = arena_mark(arena);
    PredictionData data;
    const bool splits = prediction_read(arena, request, gaps, &data, &(Error){0});
    if (splits) {
        const Estimate starts = prediction_starts(arena, request->model, &data.head, NULL, monitor);
        const Trajectory all = prediction_run(arena, request, &data, &starts, NULL, monitor);
        const Flow *flow = flow_create(arena, &data.all, request->model, (Learned){0});
        const Estimate run = estimate_create(arena, flow, NULL);
        row_clear(run.noise, data.all.channel_count);
        for (size_t row = 0; row < (size_t)all.nodes; row++)
            for (size_t i = 0; i < (size_t)flow->states; i++)
                run.path[row * flow->states + i] = all.states[i * all.nodes + row];
        gaps_judge(arena, gaps, flow, request->model, &run, monitor);
    }
    arena_rewind(arena, mark);
    for (Gap *gap = gaps.items; gap < gaps.items + gaps.count; gap++)
        gap->joined = gap->pause = gap->pause || !splits;
}

bool predict(Arena *arena, const PredictRequest *request, const Monitor *monitor, Prediction *result,
             Error *error) {
    PredictionData data;
    if (!prediction_read(arena, request, (Gaps){0}, &data, error))
        return false;
    const Records whole = data.logged;
    const Gaps gaps = gaps_find(arena, &data.all, true);
    if (gaps.count > 0) {
        judge_gaps(arena, request, gaps, monitor);
        if (!prediction_read(arena, request, gaps, &data, error))
            return false;
    }
    const Records *records = &data.all;
    const SystemSpec *spec = &request->system->spec;
    const Estimate starts = prediction_starts(arena, request->model, &data.head, NULL, monitor);
    const Trajectory all = prediction_run(arena, request, &data, &starts, NULL, monitor);
    const double *predicted = predicted_channels(arena, &data.logged, &all);
    const LoggedCells outliers = outliers_confirm(arena, &data.logged, predicted);
    data.all = prediction_without_outliers(arena, request, &data, outliers);
    const double *errors = find_errors(arena, &data, &all);
    const FitReport report = report_prediction(arena, records, errors, monitor);
    *result = (Prediction){NEW(arena, Trajectory, whole.run_count),
                           whole.run_count,
                           report.fit.rmse,
                           records->channel_count,
                           data.warmup,
                           forcing_name_holds(arena, records, records->holds),
                           outliers_rows(arena, outliers),
                           .gaps = gaps,
                           .report = report,
                           .logged = whole,
                           .compared = data.all,
                           .predicted = predicted,
                           .errors = errors};
    if (request->bands.level > 0)
        result->bands = prediction_bands(arena, request, &data, &starts, &all, monitor);
    for (int i = 0; i < whole.run_count; i++) {
        const Span run = whole.runs[i];
        result->trajectories[i] =
            (Trajectory){run.end - run.first, records->time + run.first,
                         cut_series(arena, all.states, spec->state_count, all.nodes, run),
                         cut_series(arena, all.outputs, spec->output_count, all.nodes, run)};
    }
    return !monitor_stopped(monitor) || monitor_explain(monitor, error);
}

static void dry_run(Arena *arena, const void *request, int length) {
    (void)length;
    PredictRequest plain = *(const PredictRequest *)request;
    const bool banded = plain.bands.level > 0;
    plain.bands.level = 0;
    Prediction result;
    for (int run = 0; run <= banded; run++) /* a draw's run needs as much again */
        predict(arena, &plain, &OUT_OF_TIME, &result, &(Error){0});
}

Footprint predict_footprint(const PredictRequest *request) {
    const SystemSpec *spec = &request->system->spec;
    double rows = 0;
    for (int i = 0; i < request->data.table_count; i++)
        rows += request->data.tables[i].rows;
    const double series = spec->state_count + spec->output_count;
    const bool banded = request->bands.level > 0;
    return (Footprint){
        .advice = banded ? "take less data, or fewer draws" : "take less data",
        dry_run,
        request,
        .most_fixed = INFINITY,
        .besides = bands_bytes(request->model, request->bands, BAND_KINDS, rows * series),
        .numbers = rows * (1 + series * (banded ? 1 + 2 * BAND_KINDS : 1) +
                           (request->with_data ? series + spec->control_count + spec->input_count : 0))};
}
