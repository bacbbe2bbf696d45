/* From the tables of a request to records. */
#pragma once

#include "data/records.h"

/* `model`, which may be NULL, gives the inputs that have no column. Errors' paths are the request's. */
bool records_read(Arena *arena, const System *system, const Model *model, const DataSource *data,
                  Records *records, Error *error);
