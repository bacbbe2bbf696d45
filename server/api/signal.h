/* Values over time in JSON: a number, an array with a value per step, or {"time", "values", "hold"}. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "model/signal.h"

FieldReader read_signal;       /* Signal, in any of the three forms */
FieldReader read_step_signal;  /* Signal, where times of its own make no sense */
FieldReader read_rising_times; /* Signal, whose values they are */
FieldReader read_node_times;   /* the same, but a moment may come twice, as at a jump */

/* Reads the member `field`: a signal for any of `names`, which are each a `what`. */
bool read_signals(Reading request, const char *field, Names names, const char *what, Signal *signals);

void write_signal(Text *out, const char *name, Signal signal);
