/* A training's parameters and starts, in its result. */
#pragma once

#include "common/json_write.h"
#include "train/train.h"

/* `starts`, and for a parametric model `parameters`, their `standard_errors`, and what the data left open. */
void write_findings(Text *out, const TrainResult *training);
