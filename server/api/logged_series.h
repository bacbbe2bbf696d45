/* Data as it was read for a system, in a result. */
#pragma once

#include "common/text.h"
#include "data/records.h"

/* An object with an array for each channel. The values are laid out as the records' measurements. */
void write_channels(Text *out, const char *name, const Records *records, const double *values, Span rows);
/* Adds "data" to the open object. `compared` is the same without outliers. */
void write_logged_data(Text *out, const Records *logged, const Records *compared, Span rows);
