/* Gross outliers among the measurements: spikes that neither the forcing nor the model accounts for. */
#pragma once

#include "data/records.h"
#include "data/treatment.h"

typedef LIST(LoggedCell) LoggedCells;

/* These take records with all their values, and list cells in order of channel and then row. */

/* Those that show with no model, and so can be left out of its first fit. */
LoggedCells outliers_suspect(Arena *arena, const Records *records);

/* The spikes of controls and inputs that lie far outside their other values. Only a fit tells them from
 * pulses. */
LoggedCells outliers_suspect_forcing(Arena *arena, const Records *records);

/* Drops the suspects that a model explains, and adds the spikes that only its errors show. `predicted` is
 * laid out as the measurements are, with NAN where the model says nothing. */
LoggedCells outliers_confirm(Arena *arena, const Records *records, const double *predicted);

bool outliers_equal(LoggedCells a, LoggedCells b);

/* As a result lists them: rising, and each once. */
typedef struct {
    int *numbers, count;
} OutlierRows;

OutlierRows outliers_rows(Arena *arena, LoggedCells cells);
