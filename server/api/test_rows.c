#include "api/test_rows.h"

#include "api/logged_series.h"
#include "api/model_fields.h"
#include "common/json_write.h"

void write_test(Text *out, const TestResult *test) {
    json_begin_object(out, "test");
    json_integer(out, "rows", test->fit.rows);
    write_named_values(out, "rmse", test->fit.rmse, test->fit.channels);
    write_named_values(out, "fit_percent", test->fit.percent, test->fit.channels);
    if (test->baseline_fit.channels > 0)
        write_named_values(out, "baseline", test->baseline_fit.percent, test->baseline_fit.channels);
    json_end_object(out);
}

void write_test_trajectories(Text *out, const TestResult *test, const bool *held) {
    const Records *records = &test->model.logged;
    json_begin_array(out, "test_trajectories");
    for (const Span *run = records->runs; run < records->runs + records->run_count; run++) {
        Span rows = *run;
        while (rows.first < rows.end && !held[records->numbers[rows.first]])
            rows.first++;
        json_begin_object(out, NULL);
        json_numbers(out, "time", records->time + rows.first, rows.end - rows.first);
        write_channels(out, "measured", records, records->measured, rows);
        write_channels(out, "model", records, test->model.predicted, rows);
        if (test->baseline_fit.channels > 0)
            write_channels(out, "baseline", records, test->baseline.predicted, rows);
        json_end_object(out);
    }
    json_end_array(out);
}
