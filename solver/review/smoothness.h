/* What a logged control or input looks like, which says whether a ramp between its rows is worth a trial. */
#pragma once

#include "data/records.h"

typedef enum {
    LOOKS_STEPPED, /* it is constant, or jumps now and then */
    LOOKS_ROUGH,   /* it changes in most rows, with no regard to the change before */
    LOOKS_STAIRED, /* its occasional changes trace a curve, as when it is logged less often than the rest */
    LOOKS_SMOOTH
} Looks;

Looks smoothness_of(const Records *records, int index);

/* Whether a fit's errors move with an item of the forcing in the same row. Under a hold it has yet to act. */
bool smoothness_shows_in_errors(const Records *records, int index, const double *predicted);
