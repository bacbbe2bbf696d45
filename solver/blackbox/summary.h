/* How a black box was arrived at. */
#pragma once

#include <stdbool.h>

typedef struct {
    int trials;   /* networks that were trained to choose it */
    int members;  /* whose consensus it was fitted to; 0 for none */
    double ratio; /* of its recipe's held-back errors to the baseline's; NAN if unknown */
    bool linear;  /* no network beat the baseline, so that is the model, and its units have no effect */
} BlackBoxSummary;
