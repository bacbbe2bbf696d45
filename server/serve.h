/* The daemon: starts the store, the workers and the server, and stops them in turn on a signal. */
#pragma once

#include "options.h"

bool serve(const Options *options, Error *error);
