/* Collocation by the shooting's integrator, which is implicit, with a stage per substep of each piece. A
 * stage's end state is among its own variables, the rule is its equality, and its transition only copies. */
#pragma once

#include "derived/transcription.h"

Transcriber collocation_transcribe;
