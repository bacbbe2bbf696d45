/* /v1/batches. */
#pragma once

#include "http/exchange.h"

Handler list_batches, get_batch, post_batch, cancel_batch, delete_batch;
