/* Telling a model that does not explain its data from noise, chaos and an unstable plant. */
#pragma once

#include "report/report.h"

/* The reason, or NULL if the fit is not poor. The rest of the report must be complete. */
const char *poor_fit_reason(Arena *arena, const Records *records, const FitReport *report, ModelKind kind);
