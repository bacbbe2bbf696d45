/* The "bands" of a prediction or a simulation. */
#pragma once

#include "common/text.h"
#include "data/records.h"
#include "format/fields.h"
#include "posterior/bands.h"

/* Into BandOptions: true, false or an object. */
FieldReader read_band_options;
/* Whether the model, which may be NULL, can give those that are asked for. The error's path is the request's.
 */
bool check_bands(Reading request, BandOptions options, const System *system, const Model *model);

/* Some rows of each series, which has `length`. */
void write_band(Text *out, const char *name, const System *system, Band band, int length, Span rows);
