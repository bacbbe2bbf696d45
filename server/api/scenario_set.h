/* The members "scenarios" and "shared_steps" of plans and controllers. */
#pragma once

#include "api/library.h"
#include "scenarios/set.h"

#define SCENARIO_SET_FIELDS    \
    {.name = "scenarios"}, {   \
        .name = "shared_steps" \
    }

typedef bool ScenarioReader(Reading request, const Library *library, Scenario *scenario);

/* What the request itself states. If it has no model and its scenarios all have one, it takes the first's. */
bool read_stated_scenario(Reading request, const Library *library, ScenarioReader *read, Scenario *stated);

/* After the rest of the request has been read into `stated`. The seed is for scenarios that are drawn. */
bool read_scenario_set(Reading request, const Library *library, const Scenario *stated, uint64_t seed,
                       ScenarioSet *set);

/* Writes the member "scenarios", whose value is being read, with the models that it names in full. */
bool detach_scenarios(Reading in, const Library *library, Text *out);
