/* The result of a training by maximum likelihood. */
#pragma once

#include "common/json_write.h"
#include "train/train.h"

/* Adds its members to the open object. */
void write_training(Text *out, const TrainResult *training);
