/* A training that has only a log: the system that is made for it, and that system's document. */
#pragma once

#include "api/library.h"
#include "api/warnings.h"
#include "learner/request.h"

/* Of the request, for its table. */
#define BARE_LOG_FIELDS                           \
    {.name = "controls"}, {.name = "measured"}, { \
        .name = "inputs"                          \
    }

/* The request has its model, start_from and data. This gives it a system, and aliases for the columns whose
 * headers are no names. */
bool read_bare_log(Reading in, TrainRequest *request);
/* Refuses those fields, for a request that has a system. */
bool refuse_bare_log(Reading in);

/* Adds "system", for the model that was trained, and any "columns". */
bool write_bare_system(Text *out, const TrainRequest *request, const Model *model, Warnings *warnings,
                       Error *error);
