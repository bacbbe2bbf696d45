/* The network that a training starts from. */
#pragma once

#include "learn/records.h"
#include "learn/train.h"

/* The request's layers, scaled to the data and with seeded random weights; or a copy of its start_from.
 * Without `numbers`, only the shape is filled in. */
Network first_network(Arena *arena, const TrainRequest *request, const Records *records, bool numbers);
