#include "api/uncertainty.h"

#include <gnutls/gnutls.h>
#include <string.h>

#include "api/matrix.h"
#include "base/capacity.h"
#include "base/numbers.h"
#include "common/json_write.h"
#include "network/network_weights.h"

/* Allows for the rounding in a correlation matrix that was computed. */
static const double SLACK = 1e-6;

enum { MOST_NAMES = MAX_LAYER_WIDTH }; /* the rows that a matrix may have */

typedef struct {
    const char **names;
    int count;
    MatrixDocument covariance, min, max;
} SpreadDocument;

static bool check_covariance(const double *covariance, int count, Error *error) {
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++) {
            const double scale = sqrt(covariance[i * count + i]) * sqrt(covariance[j * count + j]);
            const double entry = covariance[i * count + j];
            if (!(fabs(entry - covariance[j * count + i]) <= SLACK * scale &&
                  fabs(entry) <= (1 + SLACK) * scale))
                return error_invalid(error, "covariance",
                                     "a covariance is symmetric, with no negative variance and no "
                                     "correlation above 1; see row %d, column %d",
                                     i, j);
        }
    return true;
}

/* Of one of its parameters, or of its functions' numbers; else NAN. */
static double value_named(Arena *arena, const Model *model, const char *name) {
    const int at = names_find(NAMES(model->parameters, model->parameter_count), name);
    double value = at < 0 ? NAN : model->parameters[at].value;
    for (int i = 0; at < 0 && i < model->function_count; i++) {
        const int number = learned_number_named(&model->functions[i], name);
        const ArenaMark mark = arena_mark(arena);
        value = number < 0 ? value : learned_numbers(arena, &model->functions[i])[number];
        arena_rewind(arena, mark);
    }
    return value;
}

static bool take_parameter(Arena *arena, const Model *model, const SpreadDocument *document, int index,
                           UncertainParameter *parameter, Error *error) {
    const char *name = document->names[index];
    const double value = value_named(arena, model, name);
    if (isnan(value))
        return error_invalid(error, "names", "the model has no parameter '%.64s'", name);
    if (names_find(NAMES(document->names, index), name) >= 0)
        return error_invalid(error, "names", "'%.64s' is listed twice", name);
    *parameter = (UncertainParameter){name, value, given_at(document->min.values, index, -INFINITY),
                                      given_at(document->max.values, index, INFINITY)};
    return parameter->min < parameter->max ||
           error_invalid(error, "min", "the min of '%.64s' (%g) must be below its max (%g)", name,
                         parameter->min, parameter->max);
}

static bool read_spread(Reading in, void *value) {
    static const Field SPREAD[] = {
        {"names", read_text, ARRAY_AT(SpreadDocument, names, count, MOST_NAMES), .required = true},
        {"covariance", read_matrix, AT(SpreadDocument, covariance), .required = true},
        {"min", read_numbers_with_gaps, AT(SpreadDocument, min)},
        {"max", read_numbers_with_gaps, AT(SpreadDocument, max)},
    };
    Model *model = value;
    SpreadDocument document = {0};
    double *bounds;
    if (!read_fields(in, FIELDS(SPREAD), &document) ||
        !check_matrix(document.covariance, "covariance", document.count, document.count,
                      "a row and a column per name", in.error) ||
        !take_vector(document.min, "min", document.count, "name", &bounds, in.error) ||
        !take_vector(document.max, "max", document.count, "name", &bounds, in.error) ||
        !check_covariance(document.covariance.values, document.count, in.error))
        return false;
    model->uncertainty = (Uncertainty){document.count, NEW(in.arena, UncertainParameter, document.count),
                                       .covariance = document.covariance.values};
    for (int i = 0; i < document.count; i++)
        if (!take_parameter(in.arena, model, &document, i, &model->uncertainty.parameters[i], in.error))
            return false;
    return true;
}

/* As numbers, they would take several times as long to parse as the rest of the model, in every request. */
static bool read_packed(Reading in, void *value) {
    Model *model = value;
    if (!cJSON_IsString(in.json))
        return reading_expected(in, "a string");
    const int count = model->uncertainty.count;
    const size_t each = count * sizeof(float), length = strlen(in.json->valuestring);
    float *numbers = RESERVE(in.arena, float, length / sizeof(float) + 1);
    gnutls_datum_t bytes = {0};
    const gnutls_datum_t text = {(unsigned char *)in.json->valuestring, (unsigned)length};
    const size_t size = gnutls_base64_decode2(&text, &bytes) == 0 ? bytes.size : 0;
    if (size > 0)
        memcpy(numbers, bytes.data, size);
    gnutls_free(bytes.data);
    bool valid = size > 0 && size % each == 0 && size / each <= MAX_DIRECTIONS;
    for (size_t i = 0; valid && i < size / sizeof(float); i++)
        valid = isfinite(numbers[i]);
    if (!valid)
        return error_set(in.error, ERROR_INVALID,
                         "directions must be base64 of 1 to %d rows of %d finite single-precision numbers",
                         MAX_DIRECTIONS, count);
    model->uncertainty = (Uncertainty){count, .directions = numbers, .direction_count = (int)(size / each)};
    return true;
}

static bool read_directions(Reading in, void *value) {
    static const Field DIRECTIONS[] = {
        {"weights", read_int, AT(Model, uncertainty.count), .min = 1, .max = MAX_NETWORK_WEIGHTS,
         .required = true},
        {"directions", read_packed, .offset = 0, .required = true},
    };
    const Model *model = value;
    const int last = network_last_weights(&model->network), all = network_weight_count(&model->network);
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "an object");
    if (!read_field(in, &DIRECTIONS[0], value))
        return false;
    const int count = model->uncertainty.count;
    if (count != last && !(count == all && last < all && all <= MAX_UNCERTAIN_WEIGHTS))
        return error_invalid(in.error, "weights",
                             "a model of this shape has %d last weights, not %d; if its shape was changed, "
                             "leave its uncertainty out",
                             last, count);
    return read_fields(in, FIELDS(DIRECTIONS), value);
}

bool read_model_uncertainty(Reading in, Model *model) {
    const Field field = {"uncertainty", model_network(model) ? read_directions : read_spread, .offset = 0};
    return read_field(in, &field, model);
}

static void write_bounds(Text *out, const Uncertainty *uncertainty, bool upper) {
    json_begin_array(out, upper ? "max" : "min");
    for (int i = 0; i < uncertainty->count; i++)
        json_number(out, NULL, upper ? uncertainty->parameters[i].max : uncertainty->parameters[i].min);
    json_end_array(out);
}

/* Rounding in a nearly singular fit may leave what no covariance can have, and the reader would refuse that.
 */
static void write_repaired(Text *out, const Uncertainty *uncertainty) {
    const size_t count = (size_t)uncertainty->count;
    double *matrix = COPY(out->arena, double, uncertainty->covariance, (count * count));
    for (size_t i = 0; i < count; i++) {
        double *row = matrix + i * count;
        row[i] = isfinite(row[i]) ? greater(row[i], 0) : 0;
        for (size_t j = 0; j < i; j++) {
            const double most = sqrt(row[i]) * sqrt(matrix[j * count + j]);
            row[j] = matrix[j * count + i] = clamp(given_or(row[j], 0), -most, most);
        }
    }
    write_matrix(out, "covariance", matrix, uncertainty->count, uncertainty->count);
}

static void write_directions(Text *out, const Uncertainty *uncertainty) {
    const size_t size = sizeof(float) * uncertainty->count * uncertainty->direction_count;
    char *text = NEW(out->arena, char, 4 * (size / 3 + 1) + 1);
    gnutls_datum_t encoded;
    if (gnutls_base64_encode2(&(gnutls_datum_t){(unsigned char *)uncertainty->directions, (unsigned)size},
                              &encoded) != 0)
        arena_raise(out->arena, ERROR_TOO_LARGE, "there is no memory to write the model's uncertainty");
    memcpy(text, encoded.data, encoded.size);
    gnutls_free(encoded.data);
    json_integer(out, "weights", uncertainty->count);
    json_string(out, "directions", text);
}

void write_model_uncertainty(Text *out, const Model *model) {
    const Uncertainty *uncertainty = &model->uncertainty;
    if (uncertainty->count == 0 || (!model_network(model) && uncertainty->count > MOST_NAMES))
        return;
    json_begin_object(out, "uncertainty");
    if (model_network(model)) {
        write_directions(out, uncertainty);
    } else {
        json_strings(out, "names", NAMES(uncertainty->parameters, uncertainty->count));
        write_repaired(out, uncertainty);
        write_bounds(out, uncertainty, false);
        write_bounds(out, uncertainty, true);
    }
    json_end_object(out);
}
