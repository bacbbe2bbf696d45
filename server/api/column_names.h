/* Names for a log's columns, whose headers may be any text. Each that differs from its header is an alias. */
#pragma once

#include "data/table.h"
#include "model/model.h"

typedef struct {
    Arena *arena;
    DataSource *data;
    const Model *earlier;              /* start_from, or NULL */
    LIST(const char *) names, headers; /* that have a role */
} ColumnNamer;

/* Each item is a header, or a name that has an alias, and becomes the name. `initial` starts a name that
 * would have no first letter. */
bool name_columns(ColumnNamer *namer, const char **items, int count, char initial, Error *error);
/* Among the columns that are left. False if the log has no times. */
bool find_time_column(const ColumnNamer *namer);

/* Makes a model remember the request's aliases. */
void remember_columns(Arena *arena, const DataSource *data, Model *model);
/* Gives long-format logs a column for each of these names, or for its alias. The model may be NULL. */
bool spread_for_names(Arena *arena, const Model *model, Names names, DataSource *data, Error *error);
/* Does that for a system, and adds the aliases that the model remembers, where the data has those headers. */
bool prepare_columns(Arena *arena, const Model *model, const System *system, DataSource *data, Error *error);
