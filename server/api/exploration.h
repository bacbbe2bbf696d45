/* A training's "explore", and its part of the result. */
#pragma once

#include "api/library.h"
#include "experiment/explore.h"

FieldReader read_exploration; /* Exploration, but for its plant */

/* Reads the plant of the request's "explore", if it has one. By default that has the learner's system. */
bool read_explored_plant(Reading request, const Library *library, const System *learner,
                         Exploration *exploration);

/* Adds its fields to the open object. */
void write_exploration(Text *out, const ExploreResult *explored);
