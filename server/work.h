/* A remote worker: runs a daemon's jobs until a signal stops it. */
#pragma once

#include "options.h"

bool work(const Options *options, Error *error);
