#include "api/report.h"

#include "api/model_fields.h"
#include "common/json_write.h"

static void write_by_channel(Text *out, const char *name, const FreeFit *fit, const double *series,
                             int stride, int count) {
    json_begin_object(out, name);
    for (int i = 0; i < fit->channels; i++)
        json_numbers(out, fit->rmse[i].name, series + (size_t)i * stride, count);
    json_end_object(out);
}

static void write_steps_ahead(Text *out, const FitReport *report) {
    json_begin_object(out, "steps_ahead");
    json_begin_array(out, "steps");
    for (int i = 0; i < report->ahead.count; i++)
        json_integer(out, NULL, 1 << i);
    json_end_array(out);
    write_by_channel(out, "rmse", &report->fit, report->ahead.rmse, MOST_HORIZONS, report->ahead.count);
    json_end_object(out);
}

static void write_test(Text *out, const char *name, ResidualTest test) {
    json_begin_object(out, name);
    json_number(out, "share", test.dependence.share);
    json_number(out, "p_value", test.dependence.p_value);
    json_bool(out, "correlated", test.correlated);
    json_end_object(out);
}

static void write_tests(Text *out, const FitReport *report) {
    const ResidualTests *tests = &report->tests;
    json_begin_object(out, "residuals");
    for (int i = 0; i < tests->channels; i++) {
        json_begin_object(out, report->fit.rmse[i].name);
        write_test(out, "own_past", tests->own_past[i]);
        json_begin_object(out, "inputs");
        for (int j = 0; j < tests->inputs; j++)
            write_test(out, report->inputs[j], tests->on_input[i * tests->inputs + j]);
        json_end_object(out);
        json_end_object(out);
    }
    json_end_object(out);
    json_begin_array(out, "feedback");
    for (int j = 0; j < tests->inputs; j++)
        if (tests->fed_back[j])
            json_string(out, NULL, report->inputs[j]);
    json_end_array(out);
}

void write_report(Text *out, const FitReport *report) {
    const FreeFit *fit = &report->fit;
    if (report->reason)
        json_string(out, "reason", report->reason);
    write_named_values(out, "fit_percent", fit->percent, fit->channels);
    json_begin_object(out, "report");
    json_string(out, "verdict", report->verdict);
    write_by_channel(out, "fit_percent_by_record", fit, fit->by_record, fit->records, fit->records);
    if (report->ahead.count > 0)
        write_steps_ahead(out, report);
    write_tests(out, report);
    json_end_object(out);
}

void write_noise(Text *out, const NoiseLevels *levels, const FitReport *report) {
    json_begin_object(out, "noise");
    write_named_values(out, "measurement", levels->measurement, levels->measurement_count);
    write_named_values(out, "process", levels->process, levels->process_count);
    json_begin_object(out, "coloured");
    for (int i = 0; report->coloured && i < report->fit.channels; i++) {
        json_begin_object(out, report->fit.rmse[i].name);
        json_number(out, "deviation", report->coloured[i]);
        json_number(out, "time", report->colour_times[i]);
        json_end_object(out);
    }
    json_end_object(out);
    json_end_object(out);
}

void write_covariance(Text *out, Names names, const double *matrix) {
    json_begin_object(out, "covariance");
    json_strings(out, "names", names);
    json_begin_array(out, "matrix");
    for (int i = 0; i < names.count; i++)
        json_numbers(out, NULL, matrix + (size_t)i * names.count, names.count);
    json_end_array(out);
    json_end_object(out);
}
