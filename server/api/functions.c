#include "api/functions.h"

#include "api/layers.h"
#include "api/matrix.h"
#include "api/table.h"
#include "base/capacity.h"
#include "common/json_write.h"

static const char EACH[] = "argument";

typedef struct {
    MatrixDocument data_min, data_max;
} RangeDocument;

static bool read_range(Reading in, LearnedFunction *function) {
    static const Field RANGE[] = {{"data_min", read_numbers, AT(RangeDocument, data_min)},
                                  {"data_max", read_numbers, AT(RangeDocument, data_max)}};
    const int count = learned_arguments(function);
    RangeDocument document = {0};
    double *min = NULL, *max = NULL;
    if (!read_field(in, &RANGE[0], &document) || !read_field(in, &RANGE[1], &document) ||
        !take_vector(document.data_min, "data_min", count, EACH, &min, in.error) ||
        !take_vector(document.data_max, "data_max", count, EACH, &max, in.error))
        return false;
    if (!min || !max)
        return min == max ||
               error_invalid(in.error, min ? "data_min" : "data_max", "give data_min and data_max together");
    function->data = RESERVE(in.arena, Interval, count);
    for (int i = 0; i < count; i++) {
        if (min[i] > max[i])
            return error_invalid(in.error, "data_min", "item %d is above that of data_max", i);
        function->data[i] = (Interval){min[i], max[i]};
    }
    return true;
}

typedef struct {
    Network network;
    MatrixDocument linear, input_offset, input_scale, output_offset, output_scale;
} FunctionDocument;

static bool check_ends(const Network *network, Error *error) {
    if (network->layer_count == 0)
        return error_invalid(error, "layers", "a function has from 1 to %d layers, not 0", MAX_LAYERS);
    const int arguments = network->layers[0].inputs;
    return (arguments >= 1 && arguments <= MAX_FUNCTION_ARGUMENTS) ||
           error_invalid(error, "layers", "the first layer has a column per argument: from 1 to %d, not %d",
                         MAX_FUNCTION_ARGUMENTS, arguments);
}

/* As a map's reader, each of these is handed the place after the item's name. */
static LearnedFunction *item_at(void *value) {
    return (LearnedFunction *)((const char **)value - 1);
}

static bool read_network(Reading in, void *value) {
    static const Field FUNCTION[] = {
        {"layers", read_layer, ARRAY_AT(FunctionDocument, network.layers, network.layer_count, MAX_LAYERS),
         .required = true},
        {"linear", read_matrix, AT(FunctionDocument, linear)},
        {"input_offset", read_numbers, AT(FunctionDocument, input_offset)},
        {"input_scale", read_numbers, AT(FunctionDocument, input_scale)},
        {"output_offset", read_numbers, AT(FunctionDocument, output_offset)},
        {"output_scale", read_numbers, AT(FunctionDocument, output_scale)},
        {.name = "data_min"},
        {.name = "data_max"},
    };
    FunctionDocument document = {.network.output_count = 1};
    if (!read_fields(in, FIELDS(FUNCTION), &document) || !check_ends(&document.network, in.error))
        return false;
    Network *network = &item_at(value)->network;
    *network = document.network;
    const int n = network->input_count = network->layers[0].inputs;
    network->linear = document.linear.values;
    return check_matrix(document.linear, "linear", 1, n, "one row, with a column per argument", in.error) &&
           take_vector(document.input_offset, "input_offset", n, EACH, &network->input_offset, in.error) &&
           take_vector(document.input_scale, "input_scale", n, EACH, &network->input_scale, in.error) &&
           take_vector(document.output_offset, "output_offset", 1, "result", &network->output_offset,
                       in.error) &&
           take_vector(document.output_scale, "output_scale", 1, "result", &network->output_scale,
                       in.error) &&
           network_check_numbers(network, in.error) && read_range(in, item_at(value));
}

static bool read_fitted_table(Reading in, void *value) {
    return read_table_with_range(in, &item_at(value)->table) && read_range(in, item_at(value));
}

typedef struct {
    LearnedFunction *networks, *tables;
    int network_count, table_count;
} FunctionsDocument;

bool read_functions(Reading in, Model *model) {
    static const Field KINDS[] = {
        {"functions", read_network, MAP_AT(FunctionsDocument, networks, network_count, MAX_FUNCTIONS)},
        {"tables", read_fitted_table, MAP_AT(FunctionsDocument, tables, table_count, MAX_TABLES)}};
    FunctionsDocument document = {0};
    if (!read_field(in, &KINDS[0], &document) || !read_field(in, &KINDS[1], &document))
        return false;
    model->functions = RESERVE(in.arena, LearnedFunction, document.network_count + document.table_count);
    for (int i = 0; i < document.network_count; i++)
        model->functions[model->function_count++] = document.networks[i];
    for (const LearnedFunction *table = document.tables;
         table && table < document.tables + document.table_count; table++) {
        if (model_function(model, table->name))
            return error_invalid(in.error, "tables", "'%.64s' is among the functions too", table->name);
        model->functions[model->function_count++] = *table;
    }
    return true;
}

static void write_network_weights(Text *out, const Network *network) {
    write_layers(out, network);
    if (network->linear)
        write_matrix(out, "linear", network->linear, 1, network->input_count);
}

static void write_range(Text *out, const LearnedFunction *function) {
    for (int side = 0; function->data && side < 2; side++) {
        json_begin_array(out, side ? "data_max" : "data_min");
        for (int i = 0; i < learned_arguments(function); i++)
            json_number(out, NULL, side ? function->data[i].max : function->data[i].min);
        json_end_array(out);
    }
}

static void write_whole(Text *out, const LearnedFunction *function) {
    const Network *network = &function->network;
    if (function->table) {
        TableSpec spec = table_grid(function->table);
        spec.values = learned_numbers(out->arena, function);
        write_table_members(out, &spec);
    } else {
        write_network_weights(out, network);
        write_vector(out, "input_offset", network->input_offset, network->input_count);
        write_vector(out, "input_scale", network->input_scale, network->input_count);
        write_vector(out, "output_offset", network->output_offset, 1);
        write_vector(out, "output_scale", network->output_scale, 1);
    }
    write_range(out, function);
}

static void write_in_shape(Text *out, const LearnedFunction *function, const double *weights) {
    if (function->table) {
        const TableSpec grid = table_grid(function->table);
        write_on_grid(out, "values", weights, grid.counts, grid.dimensions);
        return;
    }
    const LearnedFunction shaped = learned_with_numbers(out->arena, function, weights);
    write_network_weights(out, &shaped.network);
}

static void write_kind(Text *out, const Model *model, bool tables, const double *numbers) {
    int written = 0;
    for (int i = 0, first = 0; i < model->function_count;
         first += learned_number_count(&model->functions[i++])) {
        const LearnedFunction *function = &model->functions[i];
        if ((function->table != NULL) != tables)
            continue;
        if (written++ == 0)
            json_begin_object(out, tables ? "tables" : "functions");
        json_begin_object(out, function->name);
        if (numbers)
            write_in_shape(out, function, numbers + first);
        else
            write_whole(out, function);
        json_end_object(out);
    }
    if (written > 0)
        json_end_object(out);
}

void write_function_weights(Text *out, const Model *model, const double *numbers) {
    write_kind(out, model, false, numbers);
    write_kind(out, model, true, numbers);
}

void write_functions(Text *out, const Model *model) {
    write_function_weights(out, model, NULL);
}
