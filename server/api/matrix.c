#include "api/matrix.h"

#include "base/capacity.h"
#include "common/json_write.h"

enum { MAX_NETWORK_INPUTS = MAX_STATES + MAX_CONTROLS + MAX_PARAMETERS };

static bool read_row(Reading in, FieldReader *read, MatrixDocument *row) {
    const Field items = {in.field->name, read, .item_size = sizeof(double), .max_items = MAX_NETWORK_INPUTS};
    row->rows = 1;
    return (row->values = read_items(in, &items, &row->columns)) != NULL;
}

bool read_numbers(Reading in, void *value) {
    return read_row(in, read_number, value);
}

bool read_numbers_with_gaps(Reading in, void *value) {
    return read_row(in, read_number_or_null, value);
}

bool read_matrix(Reading in, void *value) {
    MatrixDocument *matrix = value;
    const Field items = {in.field->name, read_numbers, .item_size = sizeof(MatrixDocument),
                         .max_items = MAX_LAYER_WIDTH};
    const MatrixDocument *rows = read_items(in, &items, &matrix->rows);
    if (!rows)
        return false;
    matrix->columns = matrix->rows ? rows[0].columns : 0;
    double *next = matrix->values = RESERVE(in.arena, double, matrix->rows * matrix->columns);
    for (int i = 0; i < matrix->rows; i++) {
        if (rows[i].columns != matrix->columns) {
            error_set(in.error, ERROR_INVALID,
                      "row %d of %s has %d numbers but row 0 has %d; make them equal", i, in.field->name,
                      rows[i].columns, matrix->columns);
            return error_in_item(in.error, i);
        }
        for (int k = 0; k < matrix->columns; k++)
            *next++ = rows[i].values[k];
    }
    return true;
}

bool take_vector(MatrixDocument vector, const char *name, int length, const char *each, double **values,
                 Error *error) {
    *values = vector.values;
    return !vector.values || vector.columns == length ||
           error_invalid(error, name, "%s has %d numbers but needs %d, one per %s", name, vector.columns,
                         length, each);
}

bool check_matrix(MatrixDocument matrix, const char *name, int rows, int columns, const char *layout,
                  Error *error) {
    return !matrix.values || (matrix.rows == rows && (rows == 0 || matrix.columns == columns)) ||
           error_invalid(error, name, "%s is %d by %d but must be %d by %d: %s", name, matrix.rows,
                         matrix.columns, rows, columns, layout);
}

void write_vector(Text *out, const char *name, const double *values, int count) {
    if (values)
        json_numbers(out, name, values, count);
}

void write_matrix(Text *out, const char *name, const double *values, int rows, int columns) {
    json_begin_array(out, name);
    for (int i = 0; i < rows; i++)
        json_numbers(out, NULL, values + (ptrdiff_t)i * columns, columns);
    json_end_array(out);
}
