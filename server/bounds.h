/* The daemon's fixed limits. The solver's are in base/capacity.h, and docs/limits.md lists both.
 * Unless a reason is given, each is a round number that bounds what one client can make the daemon spend. */
#pragma once

#include "common/protocol.h"

enum {
    MAX_HEADER_BYTES = 28 << 10, /* of libmicrohttpd's 32 kB, which leaves 4 for the reply's */
    MAX_RESULT_BYTES = 1 << 30,  /* from a remote worker */
    MAX_LABEL_BYTES = 256,       /* of the name of a data set, a column or a model */
    MAX_DESCRIPTION_BYTES = 10000,

    MAX_COLUMNS = 1000,
    MAX_CELLS = 5000000,
    MAX_PREAMBLE_ROWS = 1000, /* above the first row of data in a CSV file */
    MAX_DATASETS_PER_REQUEST = 256,
    MAX_RESULT_NUMBERS = 39000000, /* their text must fit in one value of SQLite's */

    MAX_CONTROLLERS = 1024, /* the most that --max-controllers can be */
    RECENT_STEPS = 100,     /* that a controller shows */
    MAX_CONTROLLER_MB = 1024,
    UNSHARED_CONTROLLER_MB = 256, /* what each may take, however much the others have */
    MAX_TRIAL_SECONDS = 10,       /* for the plan that a controller makes as it is built */
    MAX_DEADLINE_MS = 60000,

    MAX_RUNNING_REQUESTS = 64, /* to /v1/plan and /v1/simulate */
    MAX_BATCH_JOBS = 10000,
    MAX_JOB_STARTS = 10, /* then a job fails, since it may be what kills its process */
    MAX_WAIT_SECONDS = 600,
    SLOWEST_BYTES_PER_SECOND = 64 << 10, /* of a body or a reply */
    UNSHARED_REQUEST_BYTES = 1 << 20,    /* of each request's memory, which no other can deny it */
    MAX_KEY_BYTES = 255,                 /* of an Idempotency-Key */
    IDEMPOTENCY_DAYS = 7,                /* for which a key is remembered */
    MAX_PAGE_ITEMS = 1000,
};
