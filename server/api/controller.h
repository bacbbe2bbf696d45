/* Controller documents. */
#pragma once

#include "api/library.h"
#include "controller/controller.h"

/* Into a ControllerSpec, and the changes that the document brings with it. */
bool read_controller(Reading in, const Library *library, ControllerSpec *spec, ControllerChanges *changes);

/* A request as a document that needs no other: its system and model are written out. The changes, an object
 * with that one member or none, come apart since they are stored apart. */
bool controller_detach(Reading in, const Library *library, const char **body, const char **changes);
/* What lists show. */
const char *controller_summary(Arena *arena, const ControllerSpec *spec, const Controller *controller);

/* The states, then the outputs. */
Names measurable_names(Arena *arena, const System *system);
/* The states, the controls, and then the parameters and inputs. */
Names disturbance_names(Arena *arena, const System *system);

FieldReader read_deadline; /* double, in milliseconds */
