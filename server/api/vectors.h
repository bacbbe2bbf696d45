/* Vectors as objects keyed by name, of which only some entries need be stated. The others are NAN. */
#pragma once

#include "common/text.h"
#include "format/fields.h"

/* A vector with no entry stated. */
double *unstated(Arena *arena, int count);
/* Like read_by_name(), into a new vector. Leaves `*values` alone if there is no such member. */
bool read_vector_by_name(Reading in, const Field *field, Names names, const char *what, double **values);
/* Reads an array of some of `names`, into a new flag for each of them. */
bool read_name_list(Reading in, Names names, const char *what, bool **listed);
void write_vector_by_name(Text *out, const char *name, Names names, const double *values);
