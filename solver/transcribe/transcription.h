/* The other direct methods. Each lays the multiple-shooting program's problem out as a program of its own,
 * and reads the answer back, so that guesses, checks and explanations need know only the one layout. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

typedef struct Transcription {
    const Shooting *shooting;
    Program *program;
    int factor; /* steps per stage, or stages per step */
    /* From the shooting's states and controls to its own. */
    void (*pack)(const struct Transcription *self, const double *w, double *own);
    /* And back, with the multipliers. */
    void (*unpack)(Arena *arena, const struct Transcription *self, const NlpPoint *own, NlpPoint *point);
} Transcription;

/* `factor` is as above. */
typedef Transcription Transcriber(Arena *arena, const Shooting *shooting, int factor);

/* As nlp_solve(), on a transcription, or with NULL on the shooting's own program. The point is the
 * shooting's. */
NlpOutcome transcription_solve(Arena *arena, const Shooting *shooting, Transcriber *transcribe, int factor,
                               NlpSolver *solver, const NlpOptions *options, NlpPoint *point);

/* Copies every `from_stride`th of `count` values to every `to_stride`th place. */
void transcription_copy(const double *from, int from_stride, double *to, int to_stride, int count);
/* The same for the bounds of variables, from the shooting's program to the transcription's. */
void transcription_copy_bounds(const Transcription *self, int from, int from_stride, int to, int to_stride,
                               int count);
/* And for the bounds and penalties of one constraint of a term. */
void transcription_copy_limit(Arena *arena, const Transcription *self, int term, int from_row, int from_node,
                              int from_stride, int to_row, int to_stride, int count);
/* The end's map, for a program with other inputs: `arguments` are the shooting's inputs, as that program's.
 */
const Map *transcription_end(Arena *arena, const Shooting *shooting, MapShape shape, const int *arguments);
/* The end's bounds, and later its multipliers. */
void transcription_bound_end(Arena *arena, const Transcription *self);
void transcription_unpack_end(const Transcription *self, const NlpPoint *own, NlpPoint *point);
