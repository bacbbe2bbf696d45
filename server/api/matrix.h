/* Vectors and matrices in model documents. The solver's structs hold bare pointers, so their sizes are
 * checked here. */
#pragma once

#include "common/text.h"
#include "format/fields.h"

typedef struct {
    double *values; /* NULL when absent */
    int rows, columns;
} MatrixDocument;

/* Each into a MatrixDocument. A gap is a null, which becomes NAN. */
FieldReader read_numbers, read_numbers_with_gaps, read_matrix;

/* One that is absent passes. `each` and `layout` say what the numbers are for. */
bool take_vector(MatrixDocument vector, const char *name, int length, const char *each, double **values,
                 Error *error);
bool check_matrix(MatrixDocument matrix, const char *name, int rows, int columns, const char *layout,
                  Error *error);

/* Writes nothing if there are no values. */
void write_vector(Text *out, const char *name, const double *values, int count);
void write_matrix(Text *out, const char *name, const double *values, int rows, int columns);
