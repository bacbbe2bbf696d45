#include "api/findings.h"

#include "api/model.h"
#include "api/report.h"

static void write_parameters(Text *out, const char *name, const TrainResult *training, bool errors) {
    const Model *model = &training->model;
    const Findings *findings = &training->findings;
    const double *lists = errors ? findings->own_errors : findings->own_values;
    json_begin_object(out, name);
    for (int i = 0; i < model->parameter_count; i++) {
        const NamedValue parameter = model->parameters[i];
        const int own = i - findings->shared_count;
        if (own >= 0 && own < findings->own_count)
            json_numbers(out, parameter.name, lists + (size_t)own * findings->trajectories,
                         findings->trajectories);
        else
            json_number(out, parameter.name, errors ? training->standard_errors[i] : parameter.value);
    }
    json_end_object(out);
}

void write_findings(Text *out, const TrainResult *training) {
    const Findings *findings = &training->findings;
    json_begin_array(out, "starts");
    for (int run = 0; run < findings->trajectories; run++)
        write_named_values(out, NULL, findings->starts + (size_t)run * findings->state_count,
                           findings->state_count);
    json_end_array(out);
    if (training->model.kind != MODEL_PARAMETRIC)
        return;
    json_strings(out, "contradicted_starts", NAMES(findings->contradicted, findings->contradicted_count));
    write_parameters(out, "parameters", training, false);
    write_parameters(out, "standard_errors", training, true);
    write_covariance(out, NAMES(training->model.parameters, training->fitted), training->covariance);
    json_string(out, "likelihood", training->report.refitted ? "innovations" : "output_error");
    json_strings(out, "unidentifiable",
                 NAMES(training->unidentifiable.items, training->unidentifiable.count));
    json_begin_array(out, "without_effect");
    for (int i = 0; i < findings->shared_count + findings->own_count; i++)
        if (findings->without_effect[i])
            json_string(out, NULL, training->model.parameters[i].name);
    json_end_array(out);
}
