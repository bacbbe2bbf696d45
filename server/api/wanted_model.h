/* A training's "model": the kind to train, and what of it. */
#pragma once

#include "format/fields.h"

FieldReader read_wanted_model; /* those members of a TrainRequest */
