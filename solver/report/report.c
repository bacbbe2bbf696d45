#include "report/report.h"

static const char *verdict_of(Arena *arena, const Records *records, const FitReport *report) {
    const ResidualTests *tests = &report->tests;
    const int own = residuals_strongest(tests->own_past, tests->channels);
    const int pair = residuals_strongest(tests->on_input, tests->channels * tests->inputs);
    if (pair >= 0)
        return arena_printf(
            arena,
            "the past of '%s' explains %.1f%% of the residuals of '%s', so the model misses some of "
            "its effect",
            report->inputs[pair % tests->inputs], 100 * tests->on_input[pair].dependence.share,
            records->channels[pair / tests->inputs].name);
    if (own >= 0)
        return arena_printf(
            arena,
            "their own past explains %.1f%% of the residuals of '%s', so the model misses some "
            "dynamics or a disturbance",
            100 * tests->own_past[own].dependence.share, records->channels[own].name);
    for (int i = 0; i < tests->channels; i++)
        if (!isnan(tests->own_past[i].dependence.p_value))
            return "the residuals look like noise: they correlate with neither their own past nor the "
                   "inputs'";
    return tests->channels > 0 ? "there are too few residuals to test"
                               : "there was no time to test the residuals";
}

static FitReport report_create(Arena *arena, const Records *records, FreeFit fit, ResidualTests tests) {
    FitReport report = {.fit = fit, .tests = tests, .inputs = NEW(arena, const char *, tests.inputs)};
    for (int i = 0; i < tests.inputs; i++)
        report.inputs[i] = records_forcing_name(records, i);
    report.verdict = verdict_of(arena, records, &report);
    return report;
}

FitReport report_prediction(Arena *arena, const Records *records, const double *errors,
                            const Monitor *monitor) {
    return report_create(arena, records, free_fit_measure(arena, records, errors),
                         residuals_test(arena, records, errors, monitor));
}

FitReport report_training(Arena *arena, const Flow *flow, const Estimate *estimate, const NoiseFit *noise,
                          FreeFit fit, const Monitor *monitor) {
    const Records *records = flow->records;
    FitReport report = report_create(arena, records, fit, noise->tests);
    if (noise->exact)
        report.verdict = "the residuals are negligible";
    report.exact = noise->exact;
    report.refitted = noise->refitted;
    report.process_noise = noise->kind & NOISE_PROCESS;
    report.unpredictable = estimate->window < windows_longest_run(records);
    if (noise->kind & NOISE_COLOURED) {
        report.coloured = NEW(arena, double, fit.channels);
        report.colour_times = COPY(arena, double, noise->levels.colour_time, fit.channels);
        for (int i = 0; i < fit.channels; i++)
            report.coloured[i] = records->channels[i].spread * sqrt(noise->levels.coloured[i]);
    }
    report.ahead = steps_ahead_measure(arena, flow, estimate, noise, monitor);
    return report;
}

NoiseLevels report_noise_levels(Arena *arena, const Records *records, const NoiseFit *noise) {
    const SystemSpec *spec = &records->system->spec;
    NoiseLevels named = {.measurement = NEW(arena, NamedValue, records->channel_count),
                         .process = NEW(arena, NamedValue, spec->state_count)};
    for (int i = 0; !noise->exact && i < records->channel_count; i++) {
        const double deviation = noise_of_channel(noise, records, i);
        if (deviation > 0 && isfinite(deviation))
            named.measurement[named.measurement_count++] = (NamedValue){records->channels[i].name, deviation};
    }
    for (int i = 0; noise->kind & NOISE_PROCESS && i < spec->state_count - records_constant_states(records);
         i++)
        named.process[named.process_count++] =
            (NamedValue){spec->states[i].name, sqrt(noise->levels.process[i])};
    return named;
}

static const char *copy_text(Arena *arena, const char *text) {
    return text ? arena_printf(arena, "%s", text) : NULL;
}

FitReport report_copy(Arena *arena, const FitReport *report) {
    FitReport copy = *report;
    const int channels = copy.fit.channels;
    copy.fit.rmse = COPY(arena, NamedValue, copy.fit.rmse, channels);
    copy.fit.percent = COPY(arena, NamedValue, copy.fit.percent, channels);
    copy.fit.by_record = COPY(arena, double, copy.fit.by_record, (channels * copy.fit.records));
    copy.fit.evidence = COPY(arena, double, copy.fit.evidence, channels);
    copy.ahead.rmse = COPY(arena, double, copy.ahead.rmse, (channels * MOST_HORIZONS));
    copy.ahead.standstill = COPY(arena, double, copy.ahead.standstill, (channels * MOST_HORIZONS));
    ResidualTests *tests = &copy.tests;
    tests->own_past = COPY(arena, ResidualTest, tests->own_past, tests->channels);
    tests->on_input = COPY(arena, ResidualTest, tests->on_input, (tests->channels * tests->inputs));
    tests->fed_back = COPY(arena, bool, tests->fed_back, tests->inputs);
    copy.inputs = COPY(arena, const char *, copy.inputs, tests->inputs);
    copy.verdict = copy_text(arena, copy.verdict);
    copy.reason = copy_text(arena, copy.reason);
    if (copy.coloured) {
        copy.coloured = COPY(arena, double, copy.coloured, channels);
        copy.colour_times = COPY(arena, double, copy.colour_times, channels);
    }
    return copy;
}
