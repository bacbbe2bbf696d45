/* A controller's step and its reply. */
#pragma once

#include "api/warnings.h"
#include "controller/controller.h"
#include "format/fields.h"

bool read_step(Reading in, const System *system, ControllerStep *step);
/* The members that every reply has, and any reason. */
void write_step_outcome(Text *out, const System *system, const ControllerReply *reply);
void write_step_reply(Text *out, const System *system, const ControllerReply *reply, Warnings warnings);
