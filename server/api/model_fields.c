#include "api/model_fields.h"

#include <math.h>

#include "api/matrix.h"
#include "api/review.h"
#include "api/uncertainty.h"
#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"

/* Allows for the rounding in a matrix that was computed. */
static const double CORRELATION_SLACK = 1e-6;

bool read_network_names(Reading in, Network *network) {
    static const Field LISTS[] = {
        {"states", read_text, ARRAY_AT(Network, states, state_count, MAX_STATES), .required = true},
        {"controls", read_text, ARRAY_AT(Network, controls, control_count, MAX_CONTROLS), .required = true},
        {"inputs", read_text, ARRAY_AT(Network, inputs, input_count, MAX_PARAMETERS)},
        {"outputs", read_text, ARRAY_AT(Network, outputs, output_count, MAX_OUTPUTS)},
    };
    static const Field DEAD_TIMES = {"dead_times", read_not_negative, .item_size = sizeof(double)};
    for (int i = 0; i < COUNT_OF(LISTS); i++)
        if (!read_field(in, &LISTS[i], network))
            return false;
    if (!json_member(in.json, DEAD_TIMES.name))
        return true;
    const Names names = names_join(in.arena, NAMES(network->controls, network->control_count),
                                   NAMES(network->inputs, network->input_count));
    network->dead_times = NEW(in.arena, double, names.count);
    return read_by_name(in, &DEAD_TIMES, names, "control or input", network->dead_times);
}

void write_network_names(Text *out, const Network *network) {
    json_strings(out, "states", NAMES(network->states, network->state_count));
    json_strings(out, "controls", NAMES(network->controls, network->control_count));
    if (network->input_count)
        json_strings(out, "inputs", NAMES(network->inputs, network->input_count));
    if (network->output_count)
        json_strings(out, "outputs", NAMES(network->outputs, network->output_count));
    LIST(NamedValue) delayed = {0};
    for (int i = 0; i < network_width(network); i++)
        if (network_dead_time(network, i) > 0)
            *PUSH(out->arena, delayed) =
                (NamedValue){network_input_name(network, i), network_dead_time(network, i)};
    if (delayed.count)
        write_named_values(out, "dead_times", delayed.items, delayed.count);
}

static bool check_correlation(const double *matrix, int count, Error *error) {
    for (int i = 0; matrix && i < count; i++)
        for (int j = 0; j <= i; j++) {
            const double entry = matrix[i * count + j];
            if (fabs(entry - (i == j ? 1 : matrix[j * count + i])) > CORRELATION_SLACK ||
                fabs(entry) > 1 + CORRELATION_SLACK)
                return error_invalid(error, "correlation",
                                     "a correlation matrix is symmetric, with ones on its diagonal and "
                                     "nothing larger; see row %d, column %d",
                                     i, j);
        }
    return true;
}

static bool read_noise_levels(Reading in, void *value) {
    typedef struct {
        NoiseLevels levels;
        MatrixDocument correlation;
    } NoiseDocument;
    static const Field NOISE[] = {
        {"measurement", read_not_negative,
         MAP_AT(NoiseDocument, levels.measurement, levels.measurement_count,
                MAX_STATES + MAX_OUTPUTS + MAX_ALGEBRAIC)},
        {"process", read_not_negative,
         MAP_AT(NoiseDocument, levels.process, levels.process_count, MAX_STATES)},
        {"correlation", read_matrix, AT(NoiseDocument, correlation)},
    };
    NoiseDocument document = {0};
    if (!read_fields(in, FIELDS(NOISE), &document))
        return false;
    const int count = document.levels.process_count;
    document.levels.correlation = document.correlation.values;
    *(NoiseLevels *)value = document.levels;
    return check_matrix(document.correlation, "correlation", count, count,
                        "a row and a column per process noise", in.error) &&
           check_correlation(document.correlation.values, count, in.error);
}

static bool read_any_object(Reading in, void *value) {
    (void)value;
    return cJSON_IsObject(in.json) || reading_expected(in, "an object");
}

static bool read_name_or_object(Reading in, void *value) {
    return cJSON_IsObject(in.json) || read_text(in, value);
}

bool read_model_origin(Reading in, Model *model) {
    typedef struct {
        Model model;
        const char *job, *system, **datasets;
        int dataset_count;
    } OriginDocument;
    static const Field ORIGIN[] = {
        {"hold", read_log_holds, AT(OriginDocument, model.holds)},
        {"noise", read_noise_levels, AT(OriginDocument, model.noise)},
        {"columns", read_text, MAP_AT(OriginDocument, model.columns, model.column_count, MAX_COLUMNS)},
        {"fit", read_any_object, .offset = 0},
        {"datasets", read_text, ARRAY_AT(OriginDocument, datasets, dataset_count, MAX_DATASETS_PER_REQUEST),
         .max = MAX_LABEL_BYTES},
        {"system", read_name_or_object, AT(OriginDocument, system), .max = MAX_LABEL_BYTES},
        {"job", read_text, AT(OriginDocument, job), .max = MAX_LABEL_BYTES},
    };
    OriginDocument document = {.model = *model};
    for (int i = 0; i < COUNT_OF(ORIGIN); i++)
        if (!read_field(in, &ORIGIN[i], &document))
            return false;
    *model = document.model;
    return read_model_uncertainty(in, model);
}

void write_named_values(Text *out, const char *name, const NamedValue *values, int count) {
    json_begin_object(out, name);
    for (int i = 0; i < count; i++)
        json_number(out, values[i].name, values[i].value);
    json_end_object(out);
}

void write_model_columns(Text *out, const Model *model) {
    if (model->column_count == 0)
        return;
    json_begin_object(out, "columns");
    for (int i = 0; i < model->column_count; i++)
        json_string(out, model->columns[i].name, model->columns[i].text);
    json_end_object(out);
}

void write_members(Text *out, const cJSON *object, Names names) {
    for (int i = 0; i < names.count; i++) {
        const cJSON *member = json_member(object, names_at(names, i));
        if (member)
            json_tree(out, member->string, member);
    }
}

static bool are_finite(const NamedValue *values, int count) {
    bool finite = true;
    for (int i = 0; i < count; i++)
        finite &= isfinite(values[i].value) != 0;
    return finite;
}

/* A fit that blew up has no levels worth keeping. */
static void write_noise_levels(Text *out, NoiseLevels noise) {
    bool finite = are_finite(noise.measurement, noise.measurement_count) &&
                  are_finite(noise.process, noise.process_count);
    for (int i = 0; noise.correlation && i < noise.process_count * noise.process_count; i++)
        finite &= isfinite(noise.correlation[i]) != 0;
    if (!finite || noise.measurement_count + noise.process_count == 0)
        return;
    json_begin_object(out, "noise");
    if (noise.measurement_count)
        write_named_values(out, "measurement", noise.measurement, noise.measurement_count);
    if (noise.process_count)
        write_named_values(out, "process", noise.process, noise.process_count);
    if (noise.correlation)
        write_matrix(out, "correlation", noise.correlation, noise.process_count, noise.process_count);
    json_end_object(out);
}

/* A data set that came inside the request has no id. */
void write_dataset_ids(Text *out, const cJSON *datasets) {
    json_begin_array(out, "datasets");
    if (cJSON_IsString(datasets))
        json_tree(out, NULL, datasets);
    for (const cJSON *item = cJSON_IsArray(datasets) ? datasets->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            json_tree(out, NULL, item);
    json_end_array(out);
}

void write_model_origin(Text *out, const Model *model, ModelOrigin origin) {
    static const char *const OF_FIT[] = {"status",          "reason",         "rows",
                                         "fit_percent",     "baseline",       "rmse",
                                         "standard_errors", "unidentifiable", "test"};
    if (model->holds.count > 0 || model->holds.others != HOLD_ZERO)
        write_log_holds(out, model->holds);
    write_noise_levels(out, model->noise);
    write_model_columns(out, model);
    write_model_uncertainty(out, model);
    json_begin_object(out, "fit");
    write_members(out, origin.result, NAMES(OF_FIT, COUNT_OF(OF_FIT)));
    json_end_object(out);
    write_dataset_ids(out, origin.datasets);
    /* A black box would be of no use without the system that its training made. */
    const cJSON *system =
        cJSON_IsString(origin.system) ? origin.system : json_member(origin.result, "system");
    if (system)
        json_tree(out, "system", system);
}
