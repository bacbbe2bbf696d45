#include "api/bands.h"

#include "common/json_write.h"
#include "compile/compile.h"
#include "posterior/draws.h"

static const double USUAL_LEVEL = 0.95;

bool read_band_options(Reading in, void *value) {
    static const Field BANDS[] = {
        {"level", read_number, AT(BandOptions, level), .min = 0.5, .max = 0.999},
        {"draws", read_int, AT(BandOptions, draws), .min = 4, .max = MAX_BAND_DRAWS},
        {"seed", read_uint64, AT(BandOptions, seed)},
    };
    BandOptions *options = value;
    if (cJSON_IsFalse(in.json))
        return true;
    options->level = USUAL_LEVEL;
    if (!cJSON_IsTrue(in.json) &&
        !(cJSON_IsObject(in.json) ? read_fields(in, FIELDS(BANDS), options)
                                  : reading_expected(in, "true, false or an object")))
        return false;
    if (options->draws == 0)
        options->draws = band_usual_draws(options->level);
    return options->draws >= band_least_draws(options->level) ||
           error_invalid(in.error, "draws", "a level of %g needs at least %d draws", options->level,
                         band_least_draws(options->level));
}

bool check_bands(Reading request, BandOptions options, const System *system, const Model *model) {
    if (options.level == 0)
        return true;
    const Model *draws = model_draws(request.arena, model, 2, 0, request.error);
    return (draws && system_with_model(request.arena, system, &draws[1], request.error)) ||
           error_in_field(request.error, "bands");
}

void write_band(Text *out, const char *name, const System *system, Band band, int length, Span rows) {
    const Names series = names_join(out->arena, system_states(system), system_outputs(system));
    json_begin_object(out, name);
    for (int i = 0; i < series.count; i++) {
        const size_t first = (size_t)i * length + rows.first;
        json_begin_object(out, names_at(series, i));
        json_numbers(out, "low", band.low + first, rows.end - rows.first);
        json_numbers(out, "high", band.high + first, rows.end - rows.first);
        json_end_object(out);
    }
    json_end_object(out);
}
