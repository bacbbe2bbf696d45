#include "api/training.h"

#include "api/findings.h"
#include "api/model.h"
#include "api/report.h"
#include "api/review.h"
#include "api/scenario.h"

static void write_names(Text *out, const char *name, NameList names) {
    json_strings(out, name, NAMES(names.items, names.count));
}

static void write_loss_curve(Text *out, const LossCurve *curve) {
    json_begin_array(out, "loss_curve");
    for (const LossPoint *point = curve->points; point < curve->points + curve->count; point++) {
        json_begin_object(out, NULL);
        json_integer(out, "iteration", point->iteration);
        json_integer(out, "window", point->window);
        json_number(out, "training", point->training);
        json_number(out, "validation", point->validation);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_selection(Text *out, const TrainResult *training) {
    const BlackBoxSummary *summary = &training->selection;
    const Network *network = &training->model.network;
    json_begin_object(out, "selection");
    json_string(out, "kept", summary->linear ? "linear" : "network");
    json_integer(out, "order", network->state_count);
    json_begin_array(out, "hidden");
    for (int i = 0; i + 1 < network->layer_count; i++)
        json_integer(out, NULL, network->layers[i].outputs);
    json_end_array(out);
    json_integer(out, "trials", summary->trials);
    json_integer(out, "members", summary->members);
    json_number(out, "held_back_ratio", summary->ratio);
    json_end_object(out);
}

void write_training(Text *out, const TrainResult *training) {
    json_string(out, "status", training->status);
    json_string(out, "optimizer", OPTIMIZER_NAMES[training->optimizer]);
    json_integer(out, "iterations", training->iterations);
    write_integration(out, (IntegratorChoice){training->integrator, training->substeps});
    json_integer(out, "window", training->window);
    json_integer(out, "rows", training->rows);
    json_integer(out, "held_back_rows", training->held_back_rows);
    write_named_values(out, "rmse", training->rmse, training->rmse_count);
    json_integer(out, "rmse_rows", training->scored_rows);
    write_report(out, &training->report);
    write_noise(out, &training->model.noise, &training->report);
    if (training->baseline)
        write_named_values(out, "baseline", training->baseline, training->rmse_count);
    if (training->selection.trials > 0 || training->selection.linear)
        write_selection(out, training);
    write_names(out, "hidden", training->hidden);
    write_names(out, "ignored_columns", training->ignored_columns);
    write_log_holds(out, training->model.holds);
    write_review(out, &training->review);
    write_findings(out, training);
    write_loss_curve(out, training->curve);
}
