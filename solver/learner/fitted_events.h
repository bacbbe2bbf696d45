/* Events in t whose times depend on the parameters being fitted. A fit's steps cannot follow them, so they
 * are not cut there; near a short pulse they are short enough to see it wherever it goes. */
#pragma once

#include "data/records.h"
#include "learner/request.h"

/* Lists the records' events for a parametric fit from its guess. Fails, naming the parameter, if one of them
 * moves a pulse that is too short for that. */
bool fitted_events_place(Arena *arena, const TrainRequest *request, Records *records, Error *error);
