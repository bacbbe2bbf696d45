/* Policy documents, and asking one for a control. */
#pragma once

#include "api/library.h"
#include "indirect/policy.h"
#include "plan/plan.h"

bool policy_export(Arena *arena, const System *system, const PlanLaw *law, NewDocument *document,
                   Error *error);

/* Answers a question, {"state", "time"}, from a stored policy. */
bool policy_answer(Reading question, const cJSON *document, Text *reply);
