#include "api/imitation.h"

#include "api/model.h"
#include "api/scenario.h"
#include "common/json_write.h"

static void write_evaluation(Text *out, Evaluation evaluation) {
    json_string(out, "status", PLAN_STATUS_NAMES[evaluation.status]);
    json_number(out, "loss", evaluation.loss);
}

static void write_history(Text *out, const System *system, const Imitation *imitation) {
    json_begin_array(out, "plans");
    for (const Snapshot *snapshot = imitation->snapshots;
         snapshot < imitation->snapshots + imitation->snapshot_count; snapshot++) {
        json_begin_object(out, NULL);
        json_integer(out, "iteration", snapshot->iteration);
        write_evaluation(out, snapshot->evaluation);
        write_series(out, "controls", system_controls(system), snapshot->controls, imitation->snapshot_steps);
        json_end_object(out);
    }
    json_end_array(out);
    json_begin_array(out, "loss_curve");
    for (const LossPoint *point = imitation->curve->points;
         point < imitation->curve->points + imitation->curve->count; point++) {
        json_begin_object(out, NULL);
        json_integer(out, "iteration", point->iteration);
        json_number(out, "training", point->training);
        json_end_object(out);
    }
    json_end_array(out);
}

void write_imitation(Text *out, const System *system, const Imitation *imitation) {
    json_string(out, "status", FIT_STATUS_NAMES[imitation->status]);
    json_number(out, "loss", imitation->loss);
    if (imitation->model.kind == MODEL_PARAMETRIC)
        write_named_values(out, "parameters", imitation->model.parameters, imitation->model.parameter_count);
    json_begin_array(out, "demonstrations");
    for (int i = 0; i < imitation->demonstrations; i++) {
        json_begin_object(out, NULL);
        write_evaluation(out, imitation->evaluations[i]);
        json_end_object(out);
    }
    json_end_array(out);
    json_integer(out, "failed_demonstrations", imitation->failed_demonstrations);
    write_integration(out, imitation->integration);
    json_integer(out, "attempts", imitation->attempts);
    json_integer(out, "iterations", imitation->iterations);
    json_integer(out, "solves", imitation->solves);
    json_integer(out, "failed_solves", imitation->failed_solves);
    json_strings(out, "ignored_columns",
                 NAMES(imitation->ignored_columns.items, imitation->ignored_columns.count));
    write_history(out, system, imitation);
}
