/* The members "scenarios" and "shared_steps" of plans and controllers. */
#pragma once

#include "api/library.h"
#include "scenarios/set.h"

#define SCENARIO_SET_FIELDS    \
    {.name = "scenarios"}, {   \
        .name = "shared_steps" \
    }

/* A request with no model, whose scenarios all have one, as if it had the first of those. */
Reading with_scenarios_model(Reading request);

/* After the rest of the request has been read into `stated`. The seed is for scenarios that are drawn. */
bool read_scenario_set(Reading request, const Library *library, const Scenario *stated, uint64_t seed,
                       ScenarioSet *set);

/* Writes the member "scenarios", whose value is being read, with the models that it names in full. */
bool detach_scenarios(Reading in, const Library *library, Text *out);
