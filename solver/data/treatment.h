/* What a log needs, beyond being read as it stands. Rows go by their numbers; see Records. */
#pragma once

typedef struct {
    int number, channel;
} LoggedCell;

typedef struct Treatment {
    const char **ramps; /* the controls and inputs that go linearly from row to row, if `hold` is auto */
    int ramp_count;
    int *restarts; /* the rows that begin a further sitting, and so a trajectory */
    int restart_count;
    LoggedCell *outliers; /* read as if they were empty */
    int outlier_count;
} Treatment;
