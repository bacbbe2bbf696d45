/* What a log needs, beyond being read as it stands. Rows go by their numbers; see Records. */
#pragma once

#include "model/model.h"

typedef struct {
    int number;
    int channel; /* or past the channels, a control or input */
} LoggedCell;

typedef struct Treatment {
    int *restarts; /* the rows that begin a further sitting, and so a trajectory */
    int restart_count;
    LoggedCell *outliers; /* read as if they were empty */
    int outlier_count;
    LogHolds holds;
} Treatment;
