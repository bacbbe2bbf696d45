/* Shooting over segments of several steps each: only the states between segments are variables. One segment
 * is single shooting. The states' bounds must be rows. */
#pragma once

#include "derived/transcription.h"

Transcriber segments_transcribe;
