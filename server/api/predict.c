/* The predict request and its result. */
#include "report/predict.h"

#include "api/bands.h"
#include "api/column_names.h"
#include "api/dataset.h"
#include "api/design.h"
#include "api/logged_series.h"
#include "api/model.h"
#include "api/report.h"
#include "api/review.h"
#include "api/run_labels.h"
#include "api/scenario.h"
#include "api/task.h"
#include "bounds.h"
#include "common/json_write.h"

static const Field PREDICT[] = {
    SYSTEM_FIELD,
    MODEL_FIELD,
    DATA_SOURCE_FIELDS(true),
    {"warmup", read_int, AT(PredictRequest, warmup), .min = 1, .max = MAX_CELLS},
    {"bands", read_band_options, AT(PredictRequest, bands)},
    {"with_data", read_bool, AT(PredictRequest, with_data)},
    TASK_FIELDS,
};

static const System *system_under(Arena *arena, const System *system, const Model *draw) {
    return take_model((Reading){arena, .error = &(Error){0}}, draw, &system) ? system : NULL;
}

static bool decode(Reading in, const Library *library, void *decoded) {
    PredictRequest *request = decoded;
    if (!read_fields(in, FIELDS(PREDICT), request) || !read_request_system(in, library, &request->system) ||
        !read_request_model(in, library, "model", &request->model) ||
        !take_model(in, request->model, &request->system) || !read_data_source(in, library, &request->data) ||
        !prepare_columns(in.arena, request->model, request->system, &request->data, in.error))
        return false;
    request->system_under = system_under;
    return check_bands(in, request->bands, request->system, request->model);
}

static bool validate(Arena *arena, const void *request, Error *error) {
    return predict_validate(arena, request, error);
}

static Footprint footprint(const void *request) {
    return predict_footprint(request);
}

static void write_bands(Text *out, const System *system, const PredictionBands *bands, int first, int nodes) {
    json_begin_object(out, "bands");
    write_band(out, "model", system, bands->of[BAND_MODEL], bands->rows, (Span){first, first + nodes});
    write_band(out, "with_noise", system, bands->of[BAND_WITH_NOISE], bands->rows,
               (Span){first, first + nodes});
    json_end_object(out);
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const PredictRequest *request = decoded;
    Prediction prediction;
    if (!predict(arena, request, monitor, &prediction, error))
        return false;
    Text *out = &outcome->result;
    Warnings warnings = {0};
    warn_of_model_guesses(arena, request->system, request->model, "the prediction", &warnings);
    warn_of_late_starts(arena, request->system, &request->data, &warnings);
    write_warnings(out, warnings);
    const RunLabel *labels = distinct_run_labels(arena, request->system, &request->data);
    json_begin_array(out, "trajectories");
    for (int i = 0, first = 0; i < prediction.trajectory_count; first += prediction.trajectories[i++].nodes) {
        json_begin_object(out, NULL);
        if (labels)
            write_run_label(out, labels[i]);
        write_trajectory(out, request->system, &prediction.trajectories[i]);
        if (request->bands.level > 0)
            write_bands(out, request->system, &prediction.bands, first, prediction.trajectories[i].nodes);
        if (request->with_data)
            write_logged_data(out, &prediction.logged, &prediction.compared, prediction.logged.runs[i]);
        json_end_object(out);
    }
    json_end_array(out);
    write_named_values(out, "rmse", prediction.rmse, prediction.rmse_count);
    write_report(out, &prediction.report);
    write_log_holds(out, prediction.holds);
    write_outliers(out, prediction.outliers);
    write_gaps(out, prediction.gaps);
    json_integer(out, "warmup", prediction.warmup);
    if (request->bands.level > 0) {
        write_named_values(out, "coverage", prediction.bands.coverage, prediction.rmse_count);
        json_integer(out, "diverged_draws", prediction.bands.diverged);
    }
    return true;
}

const TaskType PREDICT_TASK = {"predict", sizeof(PredictRequest), decode, validate, footprint, .run = run};
