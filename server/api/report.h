/* The statistics of a fit, as members of a result. */
#pragma once

#include "common/text.h"
#include "report/report.h"

/* `fit_percent` and `report`, and `reason` if there is one. */
void write_report(Text *out, const FitReport *report);
void write_noise(Text *out, const NoiseLevels *levels, const FitReport *report);
/* A square matrix, with a row per name. */
void write_covariance(Text *out, Names names, const double *matrix);
