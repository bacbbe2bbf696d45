#include "api/linear_model.h"

#include "api/matrix.h"
#include "base/numbers.h"
#include "base/rows.h"
#include "common/json_write.h"

/* A part of the network's one matrix, [A B; C D]. */
typedef struct {
    const char *name, *layout;
    int first_row, rows, first_column, columns;
} Quadrant;

enum { QUADRANTS = 4 };

static Quadrant quadrant_of(const Network *network, int index) {
    const int n = network->state_count, m = network_width(network) - n, p = network->output_count;
    const Quadrant all[QUADRANTS] = {{"A", "a row and a column per state", 0, n, 0, n},
                                     {"B", "a row per state, a column per control and input", 0, n, n, m},
                                     {"C", "a row per output, a column per state", n, p, 0, n},
                                     {"D", "a row per output, a column per control and input", n, p, n, m}};
    return all[index];
}

static bool take_quadrant(Quadrant quadrant, MatrixDocument matrix, const Network *network, Error *error) {
    if (!matrix.values)
        return quadrant.rows * quadrant.columns == 0 || *quadrant.name == 'D' ||
               error_invalid(error, quadrant.name, "%s is missing: it has %s", quadrant.name,
                             quadrant.layout);
    if (!check_matrix(matrix, quadrant.name, quadrant.rows, quadrant.columns, quadrant.layout, error))
        return false;
    for (size_t i = 0; i < (size_t)quadrant.rows; i++)
        row_copy(network->linear + (quadrant.first_row + i) * network_width(network) + quadrant.first_column,
                 matrix.values + i * quadrant.columns, quadrant.columns);
    return true;
}

static bool read_operating_point(Reading in, Network *network) {
    static const Field POINT = {"operating_point", read_number, .item_size = sizeof(double)};
    const int width = network_width(network);
    const char **names = NEW(in.arena, const char *, width);
    for (int i = 0; i < width; i++)
        names[i] = network_input_name(network, i);
    double *values = network->input_offset = NEW(in.arena, double, width + network->output_count);
    if (!read_by_name(
            in, &POINT,
            names_join(in.arena, NAMES(names, width), NAMES(network->outputs, network->output_count)),
            "state, control, input or output", values))
        return false;
    row_copy(network->output_offset + network->state_count, values + width, network->output_count);
    return true;
}

typedef struct {
    MatrixDocument quadrants[QUADRANTS], offset, data_min, data_max;
} LinearDocument;

bool read_linear_model(Reading in, Network *network) {
    static const Field LINEAR[] = {
        NETWORK_NAME_FIELDS,
        {"A", read_matrix, AT(LinearDocument, quadrants[0]), .required = true},
        {"B", read_matrix, AT(LinearDocument, quadrants[1])},
        {"C", read_matrix, AT(LinearDocument, quadrants[2])},
        {"D", read_matrix, AT(LinearDocument, quadrants[3])},
        {.name = "operating_point"},
        {"offset", read_numbers, AT(LinearDocument, offset)},
        {"data_min", read_numbers, AT(LinearDocument, data_min)},
        {"data_max", read_numbers, AT(LinearDocument, data_max)},
        MODEL_FIELDS,
    };
    static const char EACH_INPUT[] = "state, control and input";
    LinearDocument document = {0};
    network->linear = NEW(in.arena, double, (size_t)network_height(network) * network_width(network));
    network->output_offset = NEW(in.arena, double, network_height(network));
    double *offset;
    if (!read_fields(in, FIELDS(LINEAR), &document) ||
        !take_vector(document.data_min, "data_min", network_width(network), EACH_INPUT, &network->data_min,
                     in.error) ||
        !take_vector(document.data_max, "data_max", network_width(network), EACH_INPUT, &network->data_max,
                     in.error) ||
        !network_check(network, in.error) ||
        !take_vector(document.offset, "offset", network->state_count, "state", &offset, in.error))
        return false;
    if (offset)
        row_copy(network->output_offset, offset, network->state_count);
    for (int i = 0; i < QUADRANTS; i++)
        if (!take_quadrant(quadrant_of(network, i), document.quadrants[i], network, in.error))
            return false;
    return read_operating_point(in, network);
}

static void write_quadrant(Text *out, Quadrant quadrant, const Network *network) {
    json_begin_array(out, quadrant.name);
    for (int i = quadrant.first_row; i < quadrant.first_row + quadrant.rows; i++) {
        json_begin_array(out, NULL);
        for (int j = quadrant.first_column; j < quadrant.first_column + quadrant.columns; j++)
            json_number(out, NULL,
                        given_at(network->output_scale, i, 1) *
                            network->linear[i * network_width(network) + j] /
                            given_at(network->input_scale, j, 1));
        json_end_array(out);
    }
    json_end_array(out);
}

void write_state_space(Text *out, const Network *network) {
    for (int i = 0; i < QUADRANTS; i++) {
        const Quadrant quadrant = quadrant_of(network, i);
        if (quadrant.rows * quadrant.columns > 0)
            write_quadrant(out, quadrant, network);
    }
}

void write_linear_model(Text *out, const Network *network) {
    write_state_space(out, network);
    json_begin_object(out, "operating_point");
    for (int i = 0; i < network_width(network); i++)
        json_number(out, network_input_name(network, i), given_at(network->input_offset, i, 0));
    for (int i = 0; i < network->output_count; i++)
        json_number(out, network->outputs[i], given_at(network->output_offset, network->state_count + i, 0));
    json_end_object(out);
    write_vector(out, "offset", network->output_offset, network->state_count);
    write_vector(out, "data_min", network->data_min, network_width(network));
    write_vector(out, "data_max", network->data_max, network_width(network));
}
